"""A dlt pipeline that loads orders, and then orders with one more field."""

import os
import tempfile
from typing import Any

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt

import common

CREDENTIALS = "postgresql://{PGUSER}:{PGPASSWORD}@{PGHOST}:{PGPORT}/{PGDATABASE}".format_map(os.environ)


def load(pipeline: dlt.Pipeline, rows: list[dict[str, Any]], disposition: str) -> None:
    total = {"data_type": "decimal", "precision": 10, "scale": 2}
    pipeline.run(rows, table_name="orders", write_disposition=disposition, primary_key="id", columns={"total": total})


def inspect(pipeline: dlt.Pipeline, stage: str) -> None:
    print("==", stage)
    with pipeline.destination_client() as client:
        for _ in range(common.ROUNDS):
            print(client.is_storage_initialized(), client.get_storage_table("orders")[1])


def create_bookkeeping(pipeline: dlt.Pipeline) -> None:
    """Spare dlt its reads of tables that are absent, as it cannot tell a control plane's XX000 for those from a fault."""
    pipeline.config.restore_from_destination = False
    with pipeline.sql_client() as client:
        for schema in (common.SCHEMA, f"{common.SCHEMA}_staging"):
            client.execute_sql(f"CREATE SCHEMA {schema}")
            client.execute_sql(
                f"CREATE TABLE {schema}._dlt_version (version bigint, engine_version bigint, inserted_at timestamptz,"
                " schema_name text, version_hash text, schema text)"
            )


def main(directory: str) -> None:
    pipeline = dlt.pipeline("shop", directory, destination=dlt.destinations.postgres(CREDENTIALS), dataset_name=common.SCHEMA)
    if common.ON_DUCKGRES and os.environ.get("CATPROXY_TEST_MODE") == "control-plane":
        create_bookkeeping(pipeline)
    orders = [dict(zip(("id", "customer", "total"), order)) for order in common.ORDERS]
    load(pipeline, orders[:1], "append")
    inspect(pipeline, "created")

    print("== loaded")
    load(pipeline, orders, "merge")
    with pipeline.sql_client() as client:
        print(client.execute_sql(common.SELECT))
        print("sum", client.execute_sql(common.SUM)[0][0])

    load(pipeline, [orders[0] | {"discount": 5}], "merge")
    inspect(pipeline, "altered")

    with pipeline.sql_client() as client:
        client.drop_dataset()
        with client.with_staging_dataset():
            client.drop_dataset()
    inspect(pipeline, "dropped")


with tempfile.TemporaryDirectory() as temporary:
    os.environ["DLT_DATA_DIR"] = temporary
    main(temporary)
