# Run with `promtool test rules alerts.test.yml`.
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - interval: 30s
    input_series:
      - { series: 'circuit_breaker_state{breaker="shedding",state="half_open"}', values: "1x20" }
      - { series: 'circuit_breaker_calls_total{breaker="shedding",outcome="rejected"}', values: "0+50x20" }
      - { series: 'circuit_breaker_state{breaker="idle",state="half_open"}', values: "1x20" }
      - { series: 'circuit_breaker_calls_total{breaker="idle",outcome="rejected"}', values: "9x20" }
      - { series: 'circuit_breaker_state{breaker="relapsing",state="half_open"}', values: "1x5 0 1x5 0 1x6" }
      - { series: 'circuit_breaker_state{breaker="relapsing",state="open"}', values: "0x5 1 0x5 1 0x6" }
      - { series: 'circuit_breaker_calls_total{breaker="relapsing",outcome="rejected"}', values: "0+50x20" }
      - { series: 'circuit_breaker_keys{breaker="hosts",state="half_open"}', values: "2x20" }
      - { series: 'circuit_breaker_calls_total{breaker="hosts",outcome="rejected"}', values: "0+50x20" }
    promql_expr_test:
      - expr: count by (breaker, alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{breaker="hosts",alertname="CircuitKeysShedding"}', value: 1 }
          - { labels: '{breaker="shedding",alertname="CircuitShedding"}', value: 1 }
          - { labels: '{breaker="relapsing",alertname="CircuitShedding"}', value: 1 }
