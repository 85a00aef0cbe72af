# mini-swe-agent, as its own command, answers questions about a server's log. Only its configuration evolves.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: mini-swe-agent}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 10}
  models:
    meta: {name: openai/gpt-6.2-sol, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
    task: {name: openai/gpt-5.4-mini, apiKeyFrom: {name: llm-keys, key: openai}}
  agent:
    source: {path: agent}
    requirements: [mini-swe-agent]
    command: [mini, --yolo, --exit-immediately, -c, mini.yaml, -c, logs.yaml, --task, "{question}"]
    editablePaths: [logs.yaml]
    env: {MSWEA_CONFIGURED: "true"}    # so that it asks no questions at its first start
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - {name: logs, type: labels, data: {path: tasks.csv}, concurrency: 2}
