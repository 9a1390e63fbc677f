# A lake to try catproxy on. The passwords are public, so every port is bound to loopback. Needs Compose 2.23.1.
#
#   docker compose up --build --wait
#   psql 'postgres://postgres:postgres@127.0.0.1:6543/ducklake?sslmode=require'    # port 5433 skips catproxy
#   docker compose run --rm pgbench                                                # then see http://127.0.0.1:9543
#   docker compose down --volumes
name: catproxy

services:
  metadata:
    image: postgres:17-alpine
    environment:
      POSTGRES_DB: ducklake
      POSTGRES_USER: ducklake
      POSTGRES_PASSWORD: ducklake
    configs:
      - source: catproxy-login
        target: /docker-entrypoint-initdb.d/catproxy.sql
    volumes:
      - metadata:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: the server that runs the init scripts listens only on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, ducklake]
      interval: 2s
      retries: 30

  duckgres:
    # Its makers tag each image with the full hash of its commit. This is the one that catproxy is tested with.
    image: ghcr.io/posthog/duckgres:${DUCKGRES_TAG:-dfd24c0c738b71760b19bd99f815a36296965020}
    command: [--config, /etc/duckgres.yaml]
    configs:
      - source: duckgres
        target: /etc/duckgres.yaml
    volumes:
      - lake:/app/data
    ports:
      - 127.0.0.1:5433:5432
    depends_on:
      metadata:
        condition: service_healthy
    healthcheck:
      # A real login, because the first one creates DuckLake's metadata tables.
      test: [CMD, psql, "postgres://postgres:postgres@127.0.0.1/ducklake?sslmode=require", -c, SELECT 1]
      interval: 10s
      timeout: 30s
      retries: 6

  catproxy:
    build: .
    environment:
      CATPROXY_UPSTREAM: postgres://duckgres:5432?sslmode=require
      CATPROXY_CATALOG_DSN: postgres://catproxy:catproxy@metadata:5432/ducklake?sslmode=disable
      CATPROXY_MODE: ${CATPROXY_MODE:-on}
    ports:
      - 127.0.0.1:6543:6543
      - 127.0.0.1:9543:9543
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 35s # more than --shutdown-timeout
    depends_on:
      duckgres:
        condition: service_healthy
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9543/readyz"]
      interval: 5s
      timeout: 6s
      retries: 6

  pgbench:
    profiles: [pgbench]
    image: postgres:17-alpine
    environment:
      PGDATABASE: ducklake
      PGUSER: postgres
      PGPASSWORD: postgres
      PGSSLMODE: require
    volumes:
      - ./tests/bench/scripts:/scripts:ro
    entrypoint: [sh, -euc]
    command:
      - |
        psql -h catproxy -p 6543 -q -v ON_ERROR_STOP=1 \
          -c 'CREATE SCHEMA IF NOT EXISTS bench' \
          -c 'CREATE TABLE IF NOT EXISTS bench.events (id bigint, name text, created timestamp)'
        for script in exists columns; do
          for server in duckgres:5432 catproxy:6543; do
            echo "== $$script.sql on $$server"
            pgbench -n -M extended -c 2 -T 10 -D schema=bench -D table=events -f "/scripts/$$script.sql" "postgres://$$server"
          done
        done
    depends_on:
      catproxy:
        condition: service_healthy

configs:
  duckgres:
    # duckgres makes itself a self-signed certificate.
    content: |
      data_dir: /app/data
      users:
        postgres: postgres
      extensions: [ducklake, postgres_scanner]
      query_log:
        enabled: false
      ducklake:
        metadata_store: postgres:host=metadata port=5432 dbname=ducklake user=ducklake password=ducklake
        data_path: /app/data/lake
        delta_catalog_enabled: false
  catproxy-login:
    # Default privileges, because DuckLake's tables do not exist yet.
    content: |
      CREATE ROLE catproxy LOGIN PASSWORD 'catproxy';
      ALTER DEFAULT PRIVILEGES FOR ROLE ducklake IN SCHEMA public GRANT SELECT ON TABLES TO catproxy;

volumes:
  metadata:
  lake:
