# IMO grading for 200 iterations, from an agent of review-robotics.
# docs/experiments.md says how to repeat and compare these runs.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata:
  name: imo-transfer
  labels: {method: transfer}
spec:
  generations: 200
  preflight: Strict
  randomSeed: 0
  budget: {tokens: 200000000}
  models:
    meta:
      name: anthropic/claude-sonnet-4-5-20250929
      apiKeyFrom: {name: llm-keys, key: anthropic}
      maxOutputTokens: 16384
      parameters: {temperature: 0}
    task:
      name: openai/o4-mini
      apiKeyFrom: {name: llm-keys, key: openai}
      maxOutputTokens: 16384
      parameters: {temperature: 1}
  agent:
    fromRun: {run: review-robotics, choose: Growth}
  domains:
    - name: imo_grading
      data:
        git: {url: "https://github.com/google-deepmind/superhuman.git", ref: main}
        subPath: imobench/gradingbench.csv
