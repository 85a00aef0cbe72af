# A DSPy program rates the severity of a bug report.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: dspy}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 10}
  models:
    meta: {name: openai/gpt-6.2-sol, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
    task: {name: openai/gpt-6-luna, apiKeyFrom: {name: llm-keys, key: openai}}
  agent:
    source: {path: agent}
    requirements: [dspy]
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - {name: reports, type: labels, data: {path: tasks.csv}}
