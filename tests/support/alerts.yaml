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
      - {series: 'hyperagents_run_phase{namespace="n", run="in-line", phase="Pending"}', values: 1x300}
      - {series: 'hyperagents_run_last_progress_timestamp_seconds{namespace="n", run="in-line"}', values: 0x300}
      - {series: 'hyperagents_run_queued{namespace="n", run="in-line"}', values: 1x200 0x100}
      - {series: 'hyperagents_run_queued{namespace="n", run="slow"}', values: 0x300}
      - {series: 'hyperagents_run_phase{namespace="n", run="broken", phase="Failed"}', values: 1x300}
      - {series: 'hyperagents_run_phase{namespace="n", run="fine", phase="Failed"}', values: 0x300}
      - {series: 'hyperagents_reconcile_errors_total{namespace="n", run="erring"}', values: 0+20x300}
      - {series: 'hyperagents_reconcile_errors_total{namespace="n", run="fine"}', values: 0x237 1x62}
      - {series: 'hyperagents_namespace_served{namespace="n"}', values: 1x300}
      - {series: 'hyperagents_namespace_served{namespace="gone"}', values: 0x300}
      - {series: 'hyperagents_leader{pod="leader"}', values: 1x300}
      - {series: 'hyperagents_leader{pod="standby"}', values: 0x300}
      - {series: 'hyperagents_reconciling{pod="leader"}', values: 1x300}
      - {series: 'hyperagents_reconciling{pod="standby"}', values: 0x300}
    promql_expr_test:
      - eval_time: 4h
        expr: count by (alertname, run) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="HyperAgentsRunStalled", run="stuck"}', value: 1}
          - {labels: '{alertname="HyperAgentsBudgetNearlySpent", run="dear"}', value: 1}
          - {labels: '{alertname="HyperAgentsNoProgress", run="slow"}', value: 1}
          - {labels: '{alertname="HyperAgentsRunFailed", run="broken"}', value: 1}
          - {labels: '{alertname="HyperAgentsReconcileFailing", run="erring"}', value: 1}
          - {labels: '{alertname="HyperAgentsNamespaceNotServed"}', value: 1}
  # For half an hour each, the operator works, is stuck, only stands by, and is gone.
  - interval: 1m
    input_series:
      - {series: 'hyperagents_leader{pod="a"}', values: 1x59 0x29 stale}
      - {series: 'hyperagents_reconciling{pod="a"}', values: 1x29 0x59 stale}
    promql_expr_test:
      - {eval_time: 25m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}
      - {eval_time: 55m, expr: *firing, exp_samples: [{labels: '{alertname="HyperAgentsOperatorStuck"}', value: 1}]}
      - {eval_time: 85m, expr: *firing, exp_samples: [{labels: '{alertname="HyperAgentsOperatorDown"}', value: 1}]}
      - {eval_time: 2h, expr: *firing, exp_samples: [{labels: '{alertname="HyperAgentsOperatorDown"}', value: 1}]}
