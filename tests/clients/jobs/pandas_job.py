"""A notebook that writes and reads data frames with pandas, over SQLAlchemy and psycopg2.

On duckgres SQLAlchemy cannot reflect a table, which pandas does to read one by name and to replace one.
"""

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.engine import Engine

import common

TYPES = {"id": sa.Integer, "customer": sa.Text, "total": sa.Numeric(10, 2)}


def execute(engine: Engine, sql: str) -> None:
    with engine.begin() as conn:
        conn.execute(sa.text(sql))


def write(engine: Engine, frame: pd.DataFrame, if_exists: str) -> None:
    frame.to_sql("orders", engine, schema=common.SCHEMA, if_exists=if_exists, index=False, dtype=TYPES)


def inspect(engine: Engine, stage: str) -> None:
    print("==", stage)
    for _ in range(common.ROUNDS):
        exists = pd.io.sql.has_table("orders", engine, schema=common.SCHEMA)
        print("table", str(exists).lower())
        if exists and common.ON_DUCKGRES:
            print(pd.read_sql_query(f"SELECT * FROM {common.TABLE} LIMIT 0", engine).columns.to_list())
        elif exists:
            print(pd.read_sql_table("orders", engine, schema=common.SCHEMA).dtypes.to_dict())


def main() -> None:
    engine = sa.create_engine("postgresql+psycopg2://")
    orders = pd.DataFrame(common.ORDERS, columns=list(TYPES))
    execute(engine, f"CREATE SCHEMA {common.SCHEMA}")
    write(engine, orders.head(0), "fail")
    inspect(engine, "created")

    print("== loaded")
    for row in range(len(orders)):
        write(engine, orders.iloc[[row]], "append")
    loaded = pd.read_sql_query(common.SELECT, engine)
    print(loaded.to_dict("records"))
    print("sum", loaded["total"].sum())

    if common.ON_DUCKGRES:
        execute(engine, common.DROP_TABLE)
    write(engine, orders.assign(discount=0), "replace")
    inspect(engine, "altered")

    execute(engine, common.DROP_TABLE)
    inspect(engine, "dropped")
    execute(engine, common.DROP_SCHEMA)


main()
