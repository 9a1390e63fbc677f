"""A service on asyncpg."""

import asyncio

import asyncpg

import common

EXISTS = common.EXISTS % ("$1", "$2")
COLUMNS = common.COLUMNS % ("$1", "$2")


async def inspect(conn: asyncpg.Connection, stage: str) -> None:
    print("==", stage)
    for _ in range(2):
        # fetchval and fetchrow execute with a row limit of one, which leaves the portal suspended.
        # duckgres then hangs on anything but a statement that is already prepared, until one has
        # run to its end. Hence the fetch calls before and after.
        print(await conn.fetch(EXISTS, *common.NAME))
        print(await conn.fetch(COLUMNS, *common.NAME))
        print(await conn.fetchval("SELECT 'alive'"))
        print(await conn.fetchval(EXISTS, *common.NAME))
        print(await conn.fetchrow(COLUMNS, *common.NAME))
        print(await conn.fetch(COLUMNS, *common.NAME))


async def main() -> None:
    conn = await asyncpg.connect()
    for sql in common.CREATE:
        await conn.execute(sql)
    await inspect(conn, "created")

    print("== loaded")
    orders: list[tuple[object, ...]] = list(common.ORDERS)
    if common.ON_DUCKGRES:  # It describes every parameter as text.
        orders = [(str(key), customer, str(total)) for key, customer, total in common.ORDERS]
    async with conn.transaction():
        await conn.executemany(common.INSERT % ("$1", "$2", "$3"), orders)
    print(await conn.fetch(common.SELECT))
    print("sum", *(await conn.fetch(common.SUM))[0])

    await conn.execute(common.ALTER)
    await inspect(conn, "altered")

    await conn.execute(common.DROP_TABLE)
    await inspect(conn, "dropped")
    await conn.execute(common.DROP_SCHEMA)
    await conn.close()


asyncio.run(main())
