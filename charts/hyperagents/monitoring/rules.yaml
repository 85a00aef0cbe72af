groups:
  - name: hyperagents
    rules:
      - alert: HyperAgentsOperatorDown
        expr: absent(hyperagents_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator leads, so no run goes on.
      - alert: HyperAgentsOperatorStuck
        expr: hyperagents_leader == 1 and hyperagents_reconciling == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The operator leads but reconciles nothing. Its log says why.
      - alert: HyperAgentsNamespaceNotServed
        expr: hyperagents_namespace_served == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }} is missing, forbidden or flooded. The operator's log says which."
      - alert: HyperAgentsReconcileFailing
        expr: rate(hyperagents_reconcile_errors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The operator keeps failing on {{ $labels.run }}. Its log says why."
      - alert: HyperAgentsRunFailed
        expr: hyperagents_run_phase{phase="Failed"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} has failed. `kubectl get evo -n {{ $labels.namespace }} -o wide` says why."
      - alert: HyperAgentsRunStalled
        expr: hyperagents_run_phase{phase="Stalled"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} is stalled. `kubectl get evo -n {{ $labels.namespace }} -o wide` says what to fix."
      - alert: HyperAgentsBudgetNearlySpent
        expr: >-
          hyperagents_run_spend / hyperagents_run_budget > 0.8
          and on (namespace, run) hyperagents_run_phase{phase="Running"} == 1
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.run }} has spent over 80% of budget.{{ $labels.unit }}, so its search will end soon."
      - alert: HyperAgentsNoProgress
        expr: >-
          time() - hyperagents_run_last_progress_timestamp_seconds > 3 * 3600
          and on (namespace, run) hyperagents_run_phase{phase=~"Pending|Running"} == 1
          unless on (namespace, run) max_over_time(hyperagents_run_queued[3h]) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} has finished no agent for three hours."
