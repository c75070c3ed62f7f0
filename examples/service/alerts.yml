groups:
  - name: circuit-breakers
    rules:
      # Looking back a minute keeps a probe's moment of half-open from restarting `for`.
      - alert: CircuitOpen
        expr: max_over_time(circuit_breaker_state{state="open"}[1m]) > 0
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "Circuit {{ $labels.breaker }} has not recovered in 5 minutes"

      # A self-tuning breaker stays half-open while it shields an overloaded dependency.
      - alert: CircuitShedding
        expr: >
          max_over_time(circuit_breaker_state{state="half_open"}[1m]) > 0
          and ignoring(state, outcome)
          rate(circuit_breaker_calls_total{outcome="rejected"}[2m]) > 0
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "Circuit {{ $labels.breaker }} has been refusing some calls for 5 minutes"

      - alert: CircuitKeysOpen
        expr: max_over_time(circuit_breaker_keys{state="open"}[1m]) > 0
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $value }} keys of circuit {{ $labels.breaker }} are open"

      - alert: CircuitKeysShedding
        expr: >
          max_over_time(circuit_breaker_keys{state="half_open"}[1m]) > 0
          and ignoring(state, outcome)
          rate(circuit_breaker_calls_total{outcome="rejected"}[2m]) > 0
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: "{{ $value }} keys of circuit {{ $labels.breaker }} are half-open, and calls are refused"

      - alert: CircuitLeftInManualMode
        expr: circuit_breaker_mode{mode!="enforce"} > 0
        for: 1h
        labels:
          severity: ticket
        annotations:
          summary: "Circuit {{ $labels.breaker }} has been in mode {{ $labels.mode }} for an hour"
