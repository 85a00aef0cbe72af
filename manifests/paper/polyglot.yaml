# Coding, for 80 iterations. The paper's meta model was Claude 3.5 Sonnet.
# docs/experiments.md says how to repeat and compare these runs.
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
      name: anthropic/claude-sonnet-4-5-20250929
      apiKeyFrom: {name: llm-keys, key: anthropic}
      maxOutputTokens: 16384
      parameters: {temperature: 0}
    task:
      name: openai/o3-mini
      apiKeyFrom: {name: llm-keys, key: openai}
      maxOutputTokens: 16384
      parameters: {temperature: 1}
  domains:
    - name: polyglot
      data:
        git: {url: "https://github.com/Aider-AI/polyglot-benchmark.git", ref: main}
      options: {ruleset: paper}
