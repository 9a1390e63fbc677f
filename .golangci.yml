version: "2"

run:
  build-tags: [clients]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        parser:
          files: ["$all", "!**/internal/planner/*.go", "!**/tests/**"]
          deny:
            - pkg: github.com/pganalyze/pg_query_go
              desc: only the planner parses SQL
        product:
          files: ["$all", "!$test", "!**/tests/**"]
          deny:
            - pkg: github.com/duckdb
              desc: DuckDB is for tests only
            - pkg: github.com/jackc/pgproto3/v2
              desc: it is past its end of life; use pgx/v5/pgproto3
            - pkg: github.com/catproxy/catproxy/tests
              desc: the product does not depend on its tests
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    rules:
      - path: ^tests/
        linters: [lll]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
