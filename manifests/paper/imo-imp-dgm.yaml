# imp@50 on IMO grading, for the seed under the DGM baseline.
# docs/search.md says how to repeat and compare these runs.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata:
  name: imo-imp-dgm
  labels: {method: dgm}
spec:
  generations: 50
  preflight: Strict
  randomSeed: 0
  budget: {tokens: 60000000}
  models:
    meta:
      name: anthropic/claude-sonnet-4-6  # the paper used Claude Sonnet 4.5
      apiKeyFrom: {name: llm-keys, key: anthropic}
      maxOutputTokens: 16384
      parameters: {temperature: 0}
    task:
      name: openai/gpt-5.4-mini  # the paper used o4-mini
      apiKeyFrom: {name: llm-keys, key: openai}
      maxOutputTokens: 16384
      parameters: {reasoning_effort: medium}
  search:
    metaAgent: {type: FrozenDGM}
  domains:
    - name: imo_grading
      data:
        git: {url: "https://github.com/google-deepmind/superhuman.git", ref: main}
        subPath: imobench/gradingbench.csv
