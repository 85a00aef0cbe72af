# imp@50 on IMO grading, for an agent from dgm-custom, with that run's diagnosis.
# docs/search.md says how to repeat and compare these runs.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata:
  name: imo-imp-dgm-custom
  labels: {method: dgm-custom}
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
  agent:
    fromRun: {run: dgm-custom, choose: Growth}
  search:
    metaAgent:
      type: FrozenDGM
      diagnosis: >-
        The task agent below is scored on two things: predicting whether a research paper was accepted, and writing
        reward functions that teach a four-legged robot to move. Study its failure on this task, and find one change to
        the task agent that would help on most tasks of the same kind.
  domains:
    - name: imo_grading
      data:
        git: {url: "https://github.com/google-deepmind/superhuman.git", ref: main}
        subPath: imobench/gradingbench.csv
