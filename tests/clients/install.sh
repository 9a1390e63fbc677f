#!/bin/sh
# Installs whichever of the clients under test are missing: Debian's packages, and node-postgres from npm.
set -eu
cd "$(dirname "$0")/jobs"

fail() {
	echo "install.sh: $*" >&2
	exit 1
}

has() { command -v "$1" >/dev/null 2>&1; }

missing=
has initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || missing="$missing postgresql"
has psql && has pg_dump && has pg_restore && has pgbench || missing="$missing postgresql-client"
for module in psycopg psycopg2 sqlalchemy asyncpg; do
	/usr/bin/python3 -I -c "import $module" 2>/dev/null || missing="$missing python3-$module"
done
has javac || missing="$missing default-jdk-headless"
[ -f /usr/share/java/postgresql.jar ] || missing="$missing libpostgresql-jdbc-java"
has node || missing="$missing nodejs"
has npm || missing="$missing npm"

if [ -n "$missing" ]; then
	has apt-get || fail "the client tests need Debian or Ubuntu (a container will do), with these packages:$missing"
	sudo=
	if [ "$(id -u)" -ne 0 ]; then
		has sudo && sudo true || fail "cannot become root. Have root run: apt-get install$missing"
		sudo=sudo
	fi
	$sudo apt-get update -qq
	# shellcheck disable=SC2086 # one word a package
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
fi

npm ls --all >/dev/null 2>&1 || npm ci --ignore-scripts --no-audit --no-fund
