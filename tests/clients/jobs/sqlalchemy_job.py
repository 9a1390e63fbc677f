"""An application that reflects its tables with SQLAlchemy, over psycopg2."""

import sqlalchemy as sa
from sqlalchemy.engine import Engine

import common


def inspect(engine: Engine, stage: str) -> None:
    print("==", stage)
    for _ in range(common.ROUNDS):
        inspector = sa.inspect(engine)  # A new one, as each remembers its answers.
        print(common.SCHEMA in inspector.get_schema_names())
        print(inspector.has_table("orders", common.SCHEMA))
        print(sorted(inspector.get_table_names(common.SCHEMA)), inspector.get_view_names(common.SCHEMA))
        for name in sorted(inspector.get_table_names(common.SCHEMA)):
            print(inspector.get_columns(name, common.SCHEMA))
            print(inspector.get_foreign_keys(name, common.SCHEMA))
            print(inspector.get_table_comment(name, common.SCHEMA))
        if not common.ON_DUCKGRES:  # It cannot run the query for indexes.
            metadata = sa.MetaData(schema=common.SCHEMA)
            metadata.reflect(engine)
            for table in metadata.sorted_tables:
                print(sa.schema.CreateTable(table).compile(engine), sorted(index.name for index in table.indexes))


def main() -> None:
    engine = sa.create_engine("postgresql+psycopg2://")
    metadata = sa.MetaData(schema=common.SCHEMA)
    customers = sa.Table("customers", metadata, sa.Column("name", sa.Text, primary_key=True))
    orders = sa.Table(
        "orders",
        metadata,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("customer", sa.Text, sa.ForeignKey("customers.name"), index=True),
        sa.Column("total", sa.Numeric(10, 2), comment="With tax"),
    )
    with engine.begin() as conn:
        conn.execute(sa.schema.CreateSchema(common.SCHEMA))
        metadata.create_all(conn)
    inspect(engine, "created")

    print("== loaded")
    with engine.begin() as conn:
        conn.execute(customers.insert(), [{"name": name} for _, name, _ in common.ORDERS if name])
        conn.execute(orders.insert().values(common.ORDERS))
        print("sum", conn.scalar(sa.select(sa.func.sum(orders.c.total))))

    with engine.begin() as conn:
        conn.execute(sa.text(common.ALTER))
    inspect(engine, "altered")

    metadata.drop_all(engine)
    inspect(engine, "dropped")
    with engine.begin() as conn:
        conn.execute(sa.schema.DropSchema(common.SCHEMA))


main()
