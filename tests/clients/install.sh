#!/bin/sh
# Installs whichever of the clients under test are missing: Debian's packages, and node-postgres from npm.
set -eu
cd "$(dirname "$0")/jobs"
../../../scripts/need-packages postgresql postgresql-client python3-psycopg python3-psycopg2 python3-sqlalchemy \
	python3-asyncpg default-jdk-headless libpostgresql-jdbc-java nodejs npm
npm ls --all >/dev/null 2>&1 || npm ci --ignore-scripts --no-audit --no-fund
