-- Something of each common kind for pg_dump to find.
CREATE SCHEMA :schema;
SET search_path = :schema;

CREATE TYPE state AS ENUM ('open', 'paid');
CREATE TABLE orders (id serial PRIMARY KEY, customer text, total numeric(10, 2) CHECK (total > 0), state state DEFAULT 'open');
CREATE TABLE lines (order_id integer REFERENCES orders, item jsonb);
CREATE INDEX ON orders (lower(customer));
CREATE VIEW large AS SELECT id FROM orders WHERE total > 10;
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;
CREATE TRIGGER keep BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION keep();
COMMENT ON TABLE orders IS 'One row a sale';

\copy orders (id, customer, total) FROM 'orders.csv' WITH (FORMAT csv, HEADER)
INSERT INTO lines SELECT n % 3 + 1, jsonb_build_object('n', n) FROM generate_series(1, 5000) n;

-- pg_dump and pg_restore move a large object with the protocol's function calls.
SELECT lo_from_bytea(4242, 'a scanned receipt');
