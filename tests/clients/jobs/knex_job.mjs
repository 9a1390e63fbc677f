// Migrations written with knex's schema builder. The migrator keeps its own two tables in the job's schema.
import knex from "knex";

import { database, orders, rounds, schema, ssl } from "./common.mjs";

const db = knex({ client: "pg", connection: { database, ssl }, pool: { min: 1, max: 1 } });
const tables = (on) => on.schema.withSchema(schema);

const migrations = {
  create: (trx) =>
    tables(trx).createTable("orders", (table) => {
      table.integer("id").notNullable();
      table.text("customer");
      table.decimal("total", 10, 2);
    }),
  alter: (trx) => tables(trx).alterTable("orders", (table) => table.integer("discount")),
  drop: (trx) => tables(trx).dropTable("orders"),
};

async function migrate(name) {
  await db.migrate.up({
    name,
    schemaName: schema,
    migrationSource: {
      getMigrations: async () => Object.keys(migrations),
      getMigrationName: (key) => key,
      getMigration: async (key) => ({ up: migrations[key], down: async () => {} }),
    },
  });
}

async function inspect(stage) {
  console.log("==", stage);
  for (let i = 0; i < rounds; i++) {
    console.log("table", await tables(db).hasTable("orders"), "column", await tables(db).hasColumn("orders", "total"));
    // The query has no ORDER BY.
    const columns = Object.entries(await db("orders").withSchema(schema).columnInfo());
    console.log(JSON.stringify(columns.sort(([a], [b]) => a.localeCompare(b))));
  }
}

await db.schema.createSchema(schema);
await migrate("create");
await inspect("created");

console.log("== loaded");
await db.transaction((trx) => trx("orders").withSchema(schema).insert(orders));
console.log(JSON.stringify(await db("orders").withSchema(schema).orderBy("id")));
console.log("sum", (await db("orders").withSchema(schema).sum({ sum: "total" }))[0].sum);

await migrate("alter");
await inspect("altered");

await migrate("drop");
await inspect("dropped");
await db.schema.dropSchema(schema, true);
await db.destroy();
