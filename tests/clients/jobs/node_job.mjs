// A service on node-postgres. The argument is unnamed or named, the kind of its statements.
import pg from "pg";

import { orders, rounds, schema, ssl } from "./common.mjs";

const table = `${schema}.orders`;
const named = process.argv[2] === "named";

const reads = {
  exists: "SELECT EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = $1 AND table_name = $2)",
  columns: `SELECT table_name, column_name, data_type, is_nullable FROM information_schema.columns
    WHERE table_schema = $1 AND table_name = $2 ORDER BY ordinal_position`,
};

const client = new pg.Client({ ssl });

async function inspect(stage) {
  console.log("==", stage);
  for (let i = 0; i < rounds; i++) {
    for (const [name, text] of Object.entries(reads)) {
      const result = await client.query({ name: named ? name : undefined, text, values: [schema, "orders"] });
      console.log(result.command, result.rowCount, JSON.stringify(result.fields), JSON.stringify(result.rows));
    }
  }
}

await client.connect();
await client.query(`CREATE SCHEMA ${schema}`);
await client.query(`CREATE TABLE ${table} (id integer NOT NULL, customer text, total numeric(10, 2))`);
await inspect("created");

console.log("== loaded");
await client.query("BEGIN");
for (const values of orders.map(Object.values)) {
  await client.query({ name: named ? "insert" : undefined, text: `INSERT INTO ${table} VALUES ($1, $2, $3)`, values });
}
await client.query("COMMIT");
console.log(JSON.stringify((await client.query(`SELECT * FROM ${table} ORDER BY id`)).rows));
console.log("sum", (await client.query(`SELECT sum(total) AS sum FROM ${table}`)).rows[0].sum);

await client.query(`ALTER TABLE ${table} ADD COLUMN discount integer`);
await inspect("altered");

await client.query(`DROP TABLE ${table}`);
await inspect("dropped");
await client.query(`DROP SCHEMA ${schema}`);
await client.end();
