{{ config(materialized="view") }}

select sum(total) as total from {{ ref("orders") }}
