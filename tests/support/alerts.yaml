# For `promtool test rules`. Each run is in trouble in one way, but for `fine` and `done`.
rule_files: [../../charts/hyperagents/monitoring/rules.yaml]
evaluation_interval: 5m
tests:
  - interval: 1m
    input_series:
      - {series: 'hyperagents_run_phase{namespace="n", run="stuck", phase="Stalled"}', values: 1x300}
      - {series: 'hyperagents_run_phase{namespace="n", run="fine", phase="Stalled"}', values: 0x300}
      - {series: 'hyperagents_run_phase{namespace="n", run="fine", phase="Running"}', values: 1x300}
      - {series: 'hyperagents_run_phase{namespace="n", run="dear", phase="Running"}', values: 1x300}
      - {series: 'hyperagents_run_phase{namespace="n", run="slow", phase="Running"}', values: 1x300}
      - {series: 'hyperagents_run_phase{namespace="n", run="done", phase="Running"}', values: 0x300}
      - {series: 'hyperagents_run_budget{namespace="n", run="fine", unit="usd"}', values: 10x300}
      - {series: 'hyperagents_run_budget{namespace="n", run="dear", unit="usd"}', values: 10x300}
      - {series: 'hyperagents_run_budget{namespace="n", run="done", unit="usd"}', values: 10x300}
      - {series: 'hyperagents_run_spend{namespace="n", run="fine", unit="usd"}', values: 7x300}
      - {series: 'hyperagents_run_spend{namespace="n", run="dear", unit="usd"}', values: 9x300}
      - {series: 'hyperagents_run_spend{namespace="n", run="done", unit="usd"}', values: 9x300}
      - {series: 'hyperagents_run_last_progress_timestamp_seconds{namespace="n", run="fine"}', values: 0+60x300}
      - {series: 'hyperagents_run_last_progress_timestamp_seconds{namespace="n", run="slow"}', values: 0x300}
      - {series: 'hyperagents_run_last_progress_timestamp_seconds{namespace="n", run="done"}', values: 0x300}
    promql_expr_test:
      - eval_time: 4h
        expr: count by (alertname, run) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="HyperAgentsRunStalled", run="stuck"}', value: 1}
          - {labels: '{alertname="HyperAgentsBudgetNearlySpent", run="dear"}', value: 1}
          - {labels: '{alertname="HyperAgentsNoProgress", run="slow"}', value: 1}
