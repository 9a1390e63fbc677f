#!/bin/sh
# Installs whichever of the clients under test are missing: Debian's packages, the Node.js clients from npm, and ADBC
# and Ibis from conda-forge if micromamba is on PATH. It leaves dbt, dlt and SQLMesh to you: see doc.go.
set -eu
cd "$(dirname "$0")"
../../scripts/need-packages postgresql postgresql-client python3-psycopg python3-psycopg2 python3-sqlalchemy \
	python3-asyncpg python3-pandas python3-pyodbc odbc-postgresql default-jdk-headless libpostgresql-jdbc-java nodejs npm
(cd jobs && { npm ls --all >/dev/null 2>&1 || npm ci --ignore-scripts --no-audit --no-fund; })

arrow=${CATPROXY_TEST_TOOLS:-$PWD/../../bin/tools}/arrow
if [ -x "$arrow/bin/python" ]; then
	exit 0
elif ! command -v micromamba >/dev/null; then
	echo "Without micromamba, ADBC and Ibis are not installed; their tests skip unless python3 has them."
	exit 0
fi
echo "Installing ADBC and Ibis in $arrow"
micromamba create --yes --quiet --no-pyc --prefix "$arrow" --override-channels --channel conda-forge \
	adbc-driver-postgresql=0.11 importlib_resources ibis-framework-core=12 psycopg
# This compiles only the modules that the jobs import, which takes a fraction of compiling all.
"$arrow/bin/python" -c 'import adbc_driver_postgresql.dbapi, ibis.backends.postgres, ibis.formats.pandas, pyarrow.dataset'
