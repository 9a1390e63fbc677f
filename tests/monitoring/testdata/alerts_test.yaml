# Tests of the alert rules, for promtool. In each, instance a is in trouble and the others are not.
rule_files: [../../../deploy/prometheus-alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a restart is no outage
    interval: 1m
    input_series:
      - series: 'up{job="catproxy", instance="a"}'
        values: 1 0 0 0 1
      - series: 'up{job="catproxy", instance="b"}'
        values: 1 1 1 0 1
    alert_rule_test:
      - alertname: CatproxyDown
        eval_time: 2m
        exp_alerts: []
      - alertname: CatproxyDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: catproxy, instance: a}
            exp_annotations:
              summary: "catproxy on a cannot be scraped."
              description: "If the process has stopped, its clients cannot connect. See its log."
      - alertname: CatproxyDown
        eval_time: 4m
        exp_alerts: []

  - name: one failed check is no outage
    interval: 1m
    input_series:
      - series: 'catproxy_upstream_up{job="catproxy", instance="a"}'
        values: 1 0 0 0 1
      - series: 'catproxy_upstream_up{job="catproxy", instance="b"}'
        values: 1 1 1 0 1
    alert_rule_test:
      - alertname: CatproxyUpstreamUnreachable
        eval_time: 2m
        exp_alerts: []
      - alertname: CatproxyUpstreamUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: catproxy, instance: a}
            exp_annotations:
              summary: "The upstream of a does not answer."
              description: "Clients cannot log in. The status page gives the cause."
      - alertname: CatproxyUpstreamUnreachable
        eval_time: 4m
        exp_alerts: []

  - name: one mismatch fires for an hour, and staleness does not
    interval: 1m
    input_series:
      - series: 'catproxy_comparisons_total{job="catproxy", instance="a", mode="verify", verdict="mismatch"}'
        values: 0 0 1x70
      - series: 'catproxy_comparisons_total{job="catproxy", instance="b", mode="verify", verdict="stale"}'
        values: 0+1x70
    alert_rule_test:
      - alertname: CatproxyMismatch
        eval_time: 1m
        exp_alerts: []
      - alertname: CatproxyMismatch
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: catproxy, instance: a}
            exp_annotations:
              summary: "An answer of a differed from the upstream's."
              description: "The log names the statement. Until the cause is known, add /* catproxy:bypass */ to it or use --mode off."
      - alertname: CatproxyMismatch
        eval_time: 65m
        exp_alerts: []

  - name: one panic fires for an hour
    interval: 1m
    input_series:
      - series: 'catproxy_panics_total{job="catproxy", instance="a"}'
        values: 0 0 1x70
      - series: 'catproxy_panics_total{job="catproxy", instance="b"}'
        values: 0x70
    alert_rule_test:
      - alertname: CatproxyPanic
        eval_time: 1m
        exp_alerts: []
      - alertname: CatproxyPanic
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: catproxy, instance: a}
            exp_annotations:
              summary: "A panic ended a connection of a."
              description: "It is a bug. The log has the stack."
      - alertname: CatproxyPanic
        eval_time: 65m
        exp_alerts: []

  - name: the metadata database may be away for a few minutes
    interval: 1m
    input_series:
      - series: 'catproxy_catalog_up{job="catproxy", instance="a"}'
        values: 1 0x10
      - series: 'catproxy_catalog_up{job="catproxy", instance="b"}'
        values: 1 1 1 0x10
    alert_rule_test:
      - alertname: CatproxyMetadataDatabaseDown
        eval_time: 5m
        exp_alerts: []
      - alertname: CatproxyMetadataDatabaseDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: catproxy, instance: a}
            exp_annotations:
              summary: "The database of --catalog-dsn does not answer a."
              description: "Answers stay right, but some reads are slower. The log says why."

  - name: the first refusal fires
    interval: 1m
    input_series:
      - series: 'catproxy_connections_refused_total{job="catproxy", instance="a", reason="too_many_connections"}'
        values: _ _ 1x20
      - series: 'catproxy_connections_refused_total{job="catproxy", instance="b", reason="plaintext"}'
        values: 0+1x20
    alert_rule_test:
      - alertname: CatproxyConnectionLimit
        eval_time: 1m
        exp_alerts: []
      - alertname: CatproxyConnectionLimit
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: catproxy, instance: a, reason: too_many_connections}
            exp_annotations:
              summary: "a has turned clients away."
              description: "Raise --max-connections, or find the client that leaves connections open."
      - alertname: CatproxyConnectionLimit
        eval_time: 15m
        exp_alerts: []

  - name: so does a later one
    interval: 1m
    input_series:
      - series: 'catproxy_connections_refused_total{job="catproxy", instance="a", reason="too_many_connections"}'
        values: 1x20 2x20
    alert_rule_test:
      - alertname: CatproxyConnectionLimit
        eval_time: 19m
        exp_alerts: []
      - alertname: CatproxyConnectionLimit
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, job: catproxy, instance: a, reason: too_many_connections}
            exp_annotations:
              summary: "a has turned clients away."
              description: "Raise --max-connections, or find the client that leaves connections open."

  - name: reads are slow for half an hour, and not for the sake of comparisons
    interval: 1m
    input_series:
      - series: 'catproxy_read_duration_seconds_count{job="catproxy", instance="a", outcome="hit"}'
        values: 0+60x40
      - series: 'catproxy_read_duration_seconds_sum{job="catproxy", instance="a", outcome="hit"}'
        values: 0+120x40
      - series: 'catproxy_comparison_seconds_total{job="catproxy", instance="a", outcome="hit"}'
        values: 0+0x40
      - series: 'catproxy_read_duration_seconds_count{job="catproxy", instance="b", outcome="hit"}'
        values: 0+60x40
      - series: 'catproxy_read_duration_seconds_sum{job="catproxy", instance="b", outcome="hit"}'
        values: 0+30x40
      - series: 'catproxy_comparison_seconds_total{job="catproxy", instance="b", outcome="hit"}'
        values: 0+0x40
      - series: 'catproxy_read_duration_seconds_count{job="catproxy", instance="shadow", outcome="hit"}'
        values: 0+60x40
      - series: 'catproxy_read_duration_seconds_sum{job="catproxy", instance="shadow", outcome="hit"}'
        values: 0+120x40
      - series: 'catproxy_comparison_seconds_total{job="catproxy", instance="shadow", outcome="hit"}'
        values: 0+119x40
    alert_rule_test:
      - alertname: CatproxySlowCatalogReads
        eval_time: 20m
        exp_alerts: []
      - alertname: CatproxySlowCatalogReads
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: catproxy, instance: a}
            exp_annotations:
              summary: "Catalog reads through a take over a second on average."
              description: "The status page lists the costliest statements, and what to do about each."
