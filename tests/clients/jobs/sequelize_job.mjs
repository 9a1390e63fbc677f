// An application that lets Sequelize keep its table in step with its model.
import { DataTypes, Sequelize } from "sequelize";

import { database, onDuckgres, orders, rounds, schema, ssl } from "./common.mjs";

const { PGHOST: host, PGPORT: port, PGUSER: username, PGPASSWORD: password } = process.env;
const db = new Sequelize({
  dialect: "postgres", host, port, username, password, database, dialectOptions: { ssl }, logging: false, pool: { max: 1 },
});
const queries = db.getQueryInterface();
const table = { schema, tableName: "orders" };

const columns = {
  id: { type: DataTypes.INTEGER, primaryKey: true },
  customer: DataTypes.TEXT,
  total: DataTypes.DECIMAL(10, 2),
};
const model = (attributes) => db.define("order", attributes, { ...table, timestamps: false });

async function inspect(stage) {
  console.log("==", stage);
  for (let i = 0; i < rounds; i++) {
    console.log("schema", (await queries.showAllSchemas()).includes(schema));
    const exists = await queries.tableExists(table);
    console.log("table", exists);
    if (!exists) continue;
    console.log(JSON.stringify(await queries.showIndex(table)));
    if (onDuckgres) {
      // It can run neither describeTable's query nor the one for foreign keys.
      const [, result] = await db.query(`SELECT * FROM ${schema}.orders LIMIT 0`);
      console.log(result.fields.map((field) => field.name).join());
    } else {
      console.log(JSON.stringify(await queries.describeTable(table)));
      console.log(JSON.stringify(await queries.getForeignKeyReferencesForTable(table)));
    }
  }
}

await db.createSchema(schema);
const Order = await model(columns).sync();
await inspect("created");

console.log("== loaded");
// DuckLake has no RETURNING.
await db.transaction((transaction) => Order.bulkCreate(orders, { transaction, returning: !onDuckgres }));
console.log(JSON.stringify(await Order.findAll({ order: ["id"] })));
console.log("sum", await Order.sum("total"));

if (onDuckgres) {
  await queries.addColumn(table, "discount", DataTypes.INTEGER); // Altering by sync needs describeTable.
} else {
  await model({ ...columns, discount: DataTypes.INTEGER }).sync({ alter: true });
}
await inspect("altered");

await Order.drop();
await inspect("dropped");
await db.dropSchema(schema);
await db.close();
