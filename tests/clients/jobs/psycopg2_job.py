"""A loader on psycopg2 with its defaults, so that every statement is in a transaction."""

from contextlib import closing

import psycopg2
import psycopg2.extensions
import psycopg2.extras

import common


def inspect(cursor: psycopg2.extensions.cursor, stage: str) -> None:
    print("==", stage)
    for sql in (common.EXISTS, common.COLUMNS) * 2:
        cursor.execute(sql, common.NAME)
        print(cursor.statusmessage, cursor.description, cursor.fetchall())


def main() -> None:
    with closing(psycopg2.connect("")) as conn, conn.cursor() as cursor:
        for sql in common.CREATE:
            cursor.execute(sql)
        conn.commit()
        inspect(cursor, "created")

        print("== loaded")
        psycopg2.extras.execute_values(cursor, f"INSERT INTO {common.TABLE} VALUES %s", common.ORDERS)
        conn.commit()
        cursor.execute(common.SELECT)
        print(cursor.fetchall())
        cursor.execute(common.SUM)
        print("sum", *cursor.fetchone())

        cursor.execute(common.ALTER)
        inspect(cursor, "uncommitted")
        conn.rollback()
        inspect(cursor, "rolled back")

        cursor.execute(common.ALTER)
        conn.commit()
        inspect(cursor, "altered")

        cursor.execute(common.DROP_TABLE)
        conn.commit()
        inspect(cursor, "dropped")
        cursor.execute(common.DROP_SCHEMA)
        conn.commit()


main()
