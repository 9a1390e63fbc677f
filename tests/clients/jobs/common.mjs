// What the Node.js jobs share.
export const schema = process.env.JOB_SCHEMA;
export const database = process.env.PGDATABASE;
export const rounds = Number(process.env.JOB_ROUNDS);
export const onDuckgres = process.env.JOB_DIALECT === "duckgres";

// Unlike libpq, node-postgres checks the certificate under sslmode=require.
export const ssl = process.env.PGSSLMODE === "require" && { rejectUnauthorized: false };

export const orders = [
  { id: 1, customer: "Ada", total: "10.50" },
  { id: 2, customer: 'Zoë, "Z"', total: "20.25" },
  { id: 3, customer: null, total: "30.00" },
];
