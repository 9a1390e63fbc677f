"""A loader of Arrow tables on ADBC's PostgreSQL driver.

The driver learns its types from pg_type.typreceive, which is NULL on duckgres. So there it can neither ingest nor
read rows, and the job keeps to the catalog and to statements without a result.
"""

import adbc_driver_postgresql.dbapi as adbc
import pyarrow as pa

import common


def execute(conn: adbc.Connection, sql: str) -> None:
    with conn.cursor() as cursor:
        cursor.execute(sql)
    conn.commit()


def inspect(conn: adbc.Connection, stage: str) -> None:
    print("==", stage)
    for _ in range(common.ROUNDS):
        catalogs = conn.adbc_get_objects(db_schema_filter=common.SCHEMA).read_all().to_pylist()
        schemas = [schema for catalog in catalogs for schema in catalog["catalog_db_schemas"] or []]
        for table in (table for schema in schemas for table in schema["db_schema_tables"]):
            columns = sorted((column["ordinal_position"], column["column_name"]) for column in table["table_columns"])
            print(table["table_name"], table["table_type"], columns, table["table_constraints"])
            if not common.ON_DUCKGRES:  # It cannot cast a parameter to regclass.
                print(conn.adbc_get_table_schema(table["table_name"], db_schema_filter=common.SCHEMA))
        conn.commit()


def load(conn: adbc.Connection) -> None:
    print("== loaded")
    ids, customers, totals = zip(*common.ORDERS)
    orders = pa.table({"id": pa.array(ids, pa.int32()), "customer": customers, "total": [float(total) for total in totals]})
    with conn.cursor() as cursor:
        cursor.adbc_ingest("orders", orders, mode="append", db_schema_name=common.SCHEMA)
        conn.commit()
        cursor.execute(common.SELECT)
        print(cursor.fetch_arrow_table().to_pylist())
        cursor.execute(common.SUM)
        print("sum", cursor.fetchone()[0])


def main() -> None:
    with adbc.connect("postgresql://") as conn:
        execute(conn, f"CREATE SCHEMA {common.SCHEMA}")
        # The driver lists only the tables on the search path, and encodes some decimals wrongly.
        if not common.ON_DUCKGRES:
            execute(conn, f"SET search_path = {common.SCHEMA}")
        execute(conn, f"CREATE TABLE {common.TABLE} (id integer NOT NULL, customer text, total double precision)")
        inspect(conn, "created")

        if not common.ON_DUCKGRES:
            load(conn)

        execute(conn, common.ALTER)
        inspect(conn, "altered")

        execute(conn, common.DROP_TABLE)
        inspect(conn, "dropped")
        execute(conn, common.DROP_SCHEMA)


main()
