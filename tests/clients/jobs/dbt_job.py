"""A dbt project of a table, an incremental model and a view, built and then built again with one more column.

With the argument "run" the job is a single `dbt run`, which leaves its models in place.
"""

import sys
import tempfile
from contextlib import closing

import psycopg2
from dbt.cli.main import dbtRunner

import common


def dbt(directory: str, *args: str) -> object:
    result = dbtRunner().invoke([
        *args,
        *("--project-dir", "dbt", "--profiles-dir", "dbt", "--target-path", directory, "--log-path", directory),
        *("--no-send-anonymous-usage-stats", "--no-version-check", "--quiet"),
    ])
    if not result.success:
        sys.exit(f"dbt {args[0]} failed: {result.exception or result.result}")
    return result.result


def run(directory: str, *args: str) -> None:
    for result in dbt(directory, "run", *args):
        print(result.node.name, result.status, result.message)


def inspect(directory: str, stage: str) -> None:
    print("==", stage)
    for _ in range(common.ROUNDS):
        catalog = dbt(directory, "docs", "generate", "--no-compile")
        for _, node in sorted(catalog.nodes.items()):
            print(node.metadata.name, node.metadata.type, [(column.name, column.type) for column in node.columns.values()])


def execute(sql: str) -> list[tuple[object, ...]]:
    with closing(psycopg2.connect("")) as conn, conn, conn.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else []


def main(directory: str) -> None:
    run(directory)
    if sys.argv[1:] == ["run"]:
        return
    inspect(directory, "created")

    print("== loaded")
    print(execute(common.SELECT))
    print("sum", execute(f"SELECT total FROM {common.SCHEMA}.revenue")[0][0])

    run(directory, "--vars", "{discount: true}")
    if common.ON_DUCKGRES:
        # dbt looks for new columns in a temporary table, which duckgres leaves out of information_schema.
        run(directory, "--vars", "{discount: true}", "--full-refresh")
    inspect(directory, "altered")

    execute(f"{common.DROP_SCHEMA} CASCADE")
    inspect(directory, "dropped")


if __name__ == "__main__":  # dbt starts processes that import this file.
    with tempfile.TemporaryDirectory() as temporary:
        main(temporary)
