# A Pydantic AI agent checks an expense against its limit, and gives a typed decision.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: pydantic-ai}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 10}
  models:
    meta: {name: openai/gpt-6.2-sol, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
    task: {name: openai/gpt-6-luna, apiKeyFrom: {name: llm-keys, key: openai}}
  agent:
    source: {path: agent}
    requirements: ["pydantic-ai-slim[openai]"]
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - {name: expenses, type: labels, data: {path: tasks.csv}}
