"""An analysis with Ibis's PostgreSQL backend, over psycopg.

duckgres cannot run the query for a table's schema, which Ibis needs to open a table by name and to insert.
"""

import os

import ibis
from ibis.backends.postgres import Backend

import common

COLUMNS = {"id": "!int32", "customer": "string", "total": "decimal(10, 2)"}


def inspect(conn: Backend, stage: str) -> None:
    print("==", stage)
    for _ in range(common.ROUNDS):
        print(conn.list_databases(like=common.SCHEMA))
        for name in conn.list_tables(database=common.SCHEMA):
            if common.ON_DUCKGRES:
                with conn.raw_sql(f"SELECT * FROM {common.SCHEMA}.{name} LIMIT 0") as cursor:
                    print(name, [column.name for column in cursor.description])
            else:
                print(name, conn.table(name, database=common.SCHEMA).schema())


def main() -> None:
    # duckgres rejects the DEALLOCATE ALL that psycopg sends once it has prepared a statement.
    options = {"prepare_threshold": None} if common.ON_DUCKGRES else {}
    conn = ibis.postgres.connect(port=int(os.environ["PGPORT"]), **options)
    conn.create_database(common.SCHEMA)
    orders = conn.create_table("orders", schema=ibis.schema(COLUMNS), database=common.SCHEMA)
    inspect(conn, "created")

    print("== loaded")
    rows = ibis.memtable(common.ORDERS, schema=COLUMNS)
    if common.ON_DUCKGRES:
        conn.create_table("orders", rows, database=common.SCHEMA, overwrite=True)
    else:
        conn.insert("orders", rows, database=common.SCHEMA)
    print(orders.order_by("id").execute().to_dict("records"))
    print("sum", orders.total.sum().execute())

    conn.create_table("orders", orders.mutate(discount=0), database=common.SCHEMA, overwrite=True)
    inspect(conn, "altered")

    conn.drop_table("orders", database=common.SCHEMA)
    inspect(conn, "dropped")
    conn.drop_database(common.SCHEMA)


main()
