"""Named cursors of psycopg 3 over the catalog, in a transaction and held outside of one."""

import os

import psycopg

schema = os.environ["JOB_SCHEMA"]
TABLES = f"select tablename, hasindexes from pg_tables where schemaname = '{schema}' order by 1"


def read(conn: psycopg.Connection, **options: bool) -> None:
    with conn.cursor("names", **options) as cursor:
        cursor.execute(TABLES)
        print([(column.name, column.type_code) for column in cursor.description or []])
        print(cursor.fetchone())
        cursor.scroll(1)
        print(list(cursor))


def inspect(conn: psycopg.Connection, stage: str) -> None:
    print("==", stage)
    for binary in (False, True):
        with conn.transaction():
            read(conn, binary=binary)
        read(conn, binary=binary, withhold=True)


with psycopg.connect(autocommit=True, prepare_threshold=None) as connection:
    connection.execute(f"create schema {schema}")
    for table in ("a", "b", "c", "orders"):
        connection.execute(f"create table {schema}.{table} (id bigint)")
    inspect(connection, "created")
    connection.execute(f"drop table {schema}.orders")
    inspect(connection, "dropped")
    connection.execute(f"drop schema {schema} cascade")
