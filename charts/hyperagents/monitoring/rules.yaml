groups:
  - name: hyperagents
    rules:
      - alert: HyperAgentsRunStalled
        expr: hyperagents_run_phase{phase="Stalled"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} is stalled. `kubectl get evo -n {{ $labels.namespace }} -o wide` says what to mend."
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
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} has finished no agent for three hours."
