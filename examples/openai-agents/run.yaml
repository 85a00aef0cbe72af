# An agent of the OpenAI Agents SDK looks an order up, and decides what the customer gets.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: openai-agents}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 10}
  models:
    meta: {name: openai/gpt-6.2-sol, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
    task: {name: openai/gpt-6-luna, apiKeyFrom: {name: llm-keys, key: openai}}
  agent:
    source: {path: agent}
    requirements: [openai-agents]
    env: {OPENAI_AGENTS_DISABLE_TRACING: "1"}    # the sandbox cannot reach the server that takes traces
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - {name: complaints, type: labels, data: {path: tasks.csv}}
