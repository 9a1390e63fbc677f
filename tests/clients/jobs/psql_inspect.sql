\dt :schema.*
\dv :schema.*
\d :schema.large
-- duckgres fails these.
\if :duck
\else
\dn :schema
\d :schema.orders
\d+ :schema.orders
\endif
