-- A pipeline's results cannot be kept, so the first read is outside it.
SELECT count(*) AS width FROM information_schema.columns WHERE table_schema = :schema AND table_name = 'seen' \gset
\startpipeline
SELECT 1 FROM information_schema.tables WHERE table_schema = :schema AND table_name = 'seen';
INSERT INTO ${JOB_SCHEMA}.seen (client, width) VALUES (:client_id, :width);
SELECT 1 FROM information_schema.tables WHERE table_schema = :schema AND table_name = 'seen';
\endpipeline
