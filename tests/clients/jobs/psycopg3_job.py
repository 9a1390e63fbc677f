"""A sink on psycopg 3. The argument is plain, binary, prepare or pipeline."""

import sys
from typing import Any

import psycopg

import common

MODE = sys.argv[1]
# psycopg prepares a statement by itself at its sixth run.
REPEATS = 8 if MODE == "prepare" else 2


def inspect(conn: psycopg.Connection[Any], stage: str) -> None:
    print("==", stage)
    if MODE == "pipeline":
        # Entering a nested pipeline sends Sync. Until then PostgreSQL has not committed the DDL.
        with conn.pipeline():
            pass
    # In a pipeline all of these are sent before the first reply is read.
    cursors = [
        conn.execute(sql, common.NAME, binary=MODE == "binary")
        for _ in range(REPEATS)
        for sql in (common.EXISTS, common.COLUMNS)
    ]
    for cursor in cursors:
        rows = cursor.fetchall()
        print(cursor.statusmessage, [column.type_code for column in cursor.description or []], rows)


def undo(conn: psycopg.Connection[Any], sql: str) -> None:
    """Runs a ROLLBACK or DROP.

    psycopg follows these with DEALLOCATE ALL once it has prepared anything, and duckgres rejects
    that. It does not look at a statement while preparing is off.
    """
    threshold = conn.prepare_threshold
    if common.ON_DUCKGRES:
        conn.prepare_threshold = None
    conn.execute(sql)
    conn.prepare_threshold = threshold


def job(conn: psycopg.Connection[Any]) -> None:
    for sql in common.CREATE:
        conn.execute(sql)
    inspect(conn, "created")

    print("== loaded")
    with conn.transaction():
        print(conn.execute(common.COLUMNS, common.NAME).fetchall())
        conn.cursor().executemany(common.INSERT, common.ORDERS)
    print(conn.execute(common.SELECT).fetchall())
    print("sum", *conn.execute(common.SUM).fetchall()[0])

    conn.execute("BEGIN")
    conn.execute(common.ALTER)
    inspect(conn, "uncommitted")
    undo(conn, "ROLLBACK")
    inspect(conn, "rolled back")

    conn.execute(common.ALTER)
    inspect(conn, "altered")

    undo(conn, common.DROP_TABLE)
    inspect(conn, "dropped")
    undo(conn, common.DROP_SCHEMA)


def main() -> None:
    with psycopg.connect(autocommit=True) as conn:
        if MODE == "pipeline":
            with conn.pipeline():
                job(conn)
        else:
            job(conn)


main()
