# The full method, on paper review and reward design together.
# docs/search.md says how to repeat and compare these runs.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata:
  name: review-robotics
  labels: {method: full}
spec:
  generations: 100
  preflight: Strict
  randomSeed: 0
  budget: {tokens: 200000000}
  models:
    meta:
      name: anthropic/claude-sonnet-4-6  # the paper used Claude Sonnet 4.5
      apiKeyFrom: {name: llm-keys, key: anthropic}
      maxOutputTokens: 16384
      parameters: {temperature: 0}
    task:
      name: openai/gpt-5.4  # the paper used GPT-4o
      apiKeyFrom: {name: llm-keys, key: openai}
      maxOutputTokens: 16384
      parameters: {temperature: 0}
    rewards:
      name: anthropic/claude-sonnet-4-6  # the paper used Claude Sonnet 4.5
      apiKeyFrom: {name: llm-keys, key: anthropic}
      maxOutputTokens: 16384
      parameters: {temperature: 0}
  domains:
    - name: paper_review
      data:
        git: {url: "https://github.com/SakanaAI/AI-Scientist.git", ref: main}
        subPath: review_iclr_bench
    - name: robotics
      model: rewards
      options: {train: walk, test: hop}
      sandbox:
        resources:
          requests: {cpu: 2}
          limits: {nvidia.com/gpu: 1, memory: 16Gi}
        tolerations: [{key: nvidia.com/gpu, operator: Exists}]
