# Alert rules for catproxy. Name this file under rule_files, and scrape the admin port as job "catproxy".
groups:
  - name: catproxy
    rules:
      - alert: CatproxyDown
        expr: up{job="catproxy"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "catproxy on {{ $labels.instance }} cannot be scraped."
          description: "If the process has stopped, its clients cannot connect. See its log."

      - alert: CatproxyUpstreamUnreachable
        expr: catproxy_upstream_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The upstream of {{ $labels.instance }} does not answer."
          description: "Clients cannot log in. The status page gives the cause."

      - alert: CatproxyMismatch
        expr: sum without (mode, verdict) (increase(catproxy_comparisons_total{verdict="mismatch"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "An answer of {{ $labels.instance }} differed from the upstream's."
          description: "The log names the statement. Until the cause is known, add /* catproxy:bypass */ to it or use --mode off."

      - alert: CatproxyPanic
        expr: increase(catproxy_panics_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A panic ended a connection of {{ $labels.instance }}."
          description: "It is a bug. The log has the stack."

      - alert: CatproxyMetadataDatabaseDown
        expr: catproxy_catalog_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The database of --catalog-dsn does not answer {{ $labels.instance }}."
          description: "Answers stay right, but some reads are slower. The log says why."

      # A reason has no series before its first refusal, and increase() cannot see the step from
      # none to one. The second half finds series that are new.
      - alert: CatproxyConnectionLimit
        expr: >-
          increase(catproxy_connections_refused_total{reason="too_many_connections"}[10m]) > 0
          or (catproxy_connections_refused_total{reason="too_many_connections"}
          unless catproxy_connections_refused_total{reason="too_many_connections"} offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has turned clients away."
          description: "Raise --max-connections, or find the client that leaves connections open."

      # Shadow mode and --verify make reads wait for the upstream on purpose, so that wait is taken off.
      - alert: CatproxySlowCatalogReads
        expr: >-
          (sum without (outcome) (rate(catproxy_read_duration_seconds_sum[15m]))
          - sum without (outcome) (rate(catproxy_comparison_seconds_total[15m])))
          / sum without (outcome) (rate(catproxy_read_duration_seconds_count[15m])) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Catalog reads through {{ $labels.instance }} take over a second on average."
          description: "The status page lists the costliest statements, and what to do about each."
