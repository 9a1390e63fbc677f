"""The statements that the Python jobs share."""

import os
from decimal import Decimal

SCHEMA = os.environ["JOB_SCHEMA"]
ON_DUCKGRES = os.environ["JOB_DIALECT"] == "duckgres"
ROUNDS = int(os.environ["JOB_ROUNDS"])
TABLE = f"{SCHEMA}.orders"

CREATE = [
    f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}",
    f"CREATE TABLE IF NOT EXISTS {TABLE} (id integer NOT NULL, customer text, total numeric(10, 2))",
]
ORDERS = [(1, "Ada", Decimal("10.50")), (2, 'Zoë, "Z"', Decimal("20.25")), (3, None, Decimal("30.00"))]
INSERT = f"INSERT INTO {TABLE} (id, customer, total) VALUES (%s, %s, %s)"
SELECT = f"SELECT id, customer, total FROM {TABLE} ORDER BY id"
SUM = f"SELECT sum(total) FROM {TABLE}"
ALTER = f"ALTER TABLE {TABLE} ADD COLUMN discount integer"
DROP_TABLE = f"DROP TABLE {TABLE}"
DROP_SCHEMA = f"DROP SCHEMA {SCHEMA}"

NAME = (SCHEMA, "orders")
EXISTS = "SELECT 1 FROM information_schema.tables WHERE table_schema = %s AND table_name = %s LIMIT 1"
COLUMNS = (
    "SELECT table_name, column_name, data_type, is_nullable FROM information_schema.columns"
    " WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position"
)
