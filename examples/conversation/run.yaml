# An agent of the OpenAI Agents SDK talks to a simulated customer, and reaches the shop's two tools over MCP.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: conversation}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 10}
  models:
    meta: {name: openai/gpt-6.2-sol, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
    task: {name: openai/gpt-6-luna, apiKeyFrom: {name: llm-keys, key: openai}}
    user: {name: openai/gpt-5.4-mini, apiKeyFrom: {name: llm-keys, key: openai}}
  agent:
    source: {path: agent}
    requirements: [openai-agents]
    env: {OPENAI_AGENTS_DISABLE_TRACING: "1"}    # the sandbox cannot reach the server that takes traces
  domains:
    - {name: refunds, code: {path: refunds.py}, data: {path: tasks.csv}}
