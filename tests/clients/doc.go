// Package clients runs real PostgreSQL clients directly and through catproxy,
// and requires the same output from both. The tests need the build tag clients
// and the programs that install.sh installs.
//
// A job, kept in jobs/, creates a schema, inspects it, loads it, alters it,
// inspects it again and drops it. It inspects twice each time, so that there is
// something to cache; one that BenchmarkCatalogTime also runs takes that number
// from JOB_ROUNDS. It finds its server in libpq's environment variables, its
// schema's name in JOB_SCHEMA, and duckgres or postgres in JOB_DIALECT. It prints
// "== stage" before each stage's results.
//
// dbt, dlt and SQLMesh skip unless Python environments with psycopg2 are in
// bin/tools/dbt, dlt and sqlmesh, or in the directory that CATPROXY_TEST_TOOLS names.
package clients
