"""psqlODBC with UseDeclareFetch, which reads every result through a cursor."""

import os

import pyodbc

schema = os.environ["JOB_SCHEMA"]
settings = {"Server": "PGHOST", "Port": "PGPORT", "Database": "PGDATABASE", "Uid": "PGUSER", "Pwd": "PGPASSWORD", "SSLmode": "PGSSLMODE"}
# With that protocol the driver sets no savepoints, which DuckDB lacks.
connection = pyodbc.connect(
    "Driver={PostgreSQL Unicode};UseDeclareFetch=1;Fetch=2;Protocol=7.4-1;" + "".join(f"{key}={os.environ[name]};" for key, name in settings.items()),
    autocommit=True,
)


def inspect(stage: str) -> None:
    print("==", stage)
    for _ in range(int(os.environ["JOB_ROUNDS"])):
        print([row.table_name for row in connection.cursor().tables(schema=schema).fetchall()])
        columns = f"select column_name from information_schema.columns where table_schema = '{schema}' order by table_name, ordinal_position"
        print([row.column_name for row in connection.execute(columns).fetchall()])


connection.execute(f"create schema {schema}")
connection.execute(f"create table {schema}.orders (id bigint, customer text, total numeric(10, 2))")
for other in "abc":
    connection.execute(f"create table {schema}.{other} (id bigint)")
inspect("created")
connection.execute(f"alter table {schema}.orders add column discount int")
inspect("altered")
connection.execute(f"drop table {schema}.orders")
inspect("dropped")
connection.execute(f"drop schema {schema} cascade")
