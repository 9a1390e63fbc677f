SELECT count(*) AS width FROM information_schema.columns WHERE table_schema = :schema AND table_name = 'seen' \gset
INSERT INTO ${JOB_SCHEMA}.seen (client, width) VALUES (:client_id, :width);
