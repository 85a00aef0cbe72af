# Coding, for 80 iterations.
# docs/search.md says how to repeat and compare these runs.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata:
  name: polyglot
  labels: {method: full}
spec:
  generations: 80
  preflight: Strict
  randomSeed: 0
  budget: {tokens: 120000000}
  models:
    meta:
      name: anthropic/claude-sonnet-4-6  # the paper used Claude 3.5 Sonnet
      apiKeyFrom: {name: llm-keys, key: anthropic}
      maxOutputTokens: 16384
      parameters: {temperature: 0}
    task:
      name: openai/gpt-5.4-mini  # the paper used o3-mini
      apiKeyFrom: {name: llm-keys, key: openai}
      maxOutputTokens: 16384
      parameters: {reasoning_effort: medium}
  domains:
    - name: polyglot
      data:
        git: {url: "https://github.com/Aider-AI/polyglot-benchmark.git", ref: main}
      options: {ruleset: paper}
