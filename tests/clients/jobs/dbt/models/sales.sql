{{ config(materialized="table") }}

select id, customer, cast(total as numeric(10, 2)) as total
from (values (1, 'Ada', 10.50), (2, 'Zoë, "Z"', 20.25), (3, null, 30.00)) as sales (id, customer, total)
