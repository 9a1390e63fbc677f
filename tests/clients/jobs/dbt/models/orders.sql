{{ config(materialized="incremental", unique_key="id", on_schema_change="append_new_columns") }}

select id, customer, total {% if var("discount", false) %}, 0 as discount {% endif %}
from {{ ref("sales") }}
