"""A SQLMesh project that is planned and applied three times: new, with one more column, and without its model."""

import os
import tempfile
from pathlib import Path

os.environ["SQLMESH__DISABLE_ANONYMIZED_ANALYTICS"] = "true"

from sqlmesh import Context
from sqlmesh.core.config import Config, GatewayConfig, ModelDefaultsConfig, PostgresConnectionConfig

import common

SALES = f"""
MODEL (name {common.SCHEMA}.sales, kind FULL);
SELECT id::int, customer::text, total::numeric(10, 2)
FROM (VALUES (1, 'Ada', 10.50), (2, 'Zoë, "Z"', 20.25), (3, NULL, 30.00)) AS sales (id, customer, total)
"""
ORDERS = f"MODEL (name {common.TABLE}, kind FULL); SELECT {{columns}} FROM {common.SCHEMA}.sales"

CONFIG = Config(
    gateways=GatewayConfig(
        connection=PostgresConnectionConfig(
            host=os.environ["PGHOST"],
            port=int(os.environ["PGPORT"]),
            user=os.environ["PGUSER"],
            password=os.environ["PGPASSWORD"],
            database=os.environ["PGDATABASE"],
            concurrent_tasks=1,
        ),
        state_schema=f"{common.SCHEMA}_state",
    ),
    model_defaults=ModelDefaultsConfig(dialect="postgres"),
    physical_schema_mapping={common.SCHEMA: f"{common.SCHEMA}_physical"},
)


def apply(project: Path, stage: str) -> Context:
    context = Context(paths=project, config=CONFIG)
    context.plan(auto_apply=True, no_prompts=True, skip_tests=True)
    print("==", stage)
    for _ in range(common.ROUNDS):
        adapter = context.engine_adapter
        print(sorted((found.name, found.type.value) for found in adapter.get_data_objects(common.SCHEMA)))
        if adapter.table_exists(common.TABLE):
            print(sorted((name, kind.sql()) for name, kind in adapter.columns(common.TABLE).items()))
    return context


def main(project: Path) -> None:
    models = project / "models"
    models.mkdir()
    (models / "sales.sql").write_text(SALES)
    (models / "orders.sql").write_text(ORDERS.format(columns="id, customer, total"))
    adapter = apply(project, "created").engine_adapter

    print("== loaded")
    print(adapter.fetchall(common.SELECT))
    print("sum", adapter.fetchall(common.SUM)[0][0])

    (models / "orders.sql").write_text(ORDERS.format(columns="id, customer, total, 0::int AS discount"))
    apply(project, "altered")

    (models / "orders.sql").unlink()
    apply(project, "dropped")
    for suffix in ("", "_physical", "_state"):
        adapter.drop_schema(common.SCHEMA + suffix, cascade=True)


with tempfile.TemporaryDirectory() as temporary:
    main(Path(temporary))
