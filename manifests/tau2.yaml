# Evolves a prompt for tau2-bench's retail domain. See docs/domains/tau2.md.
# Under `hyperagents run`: install hyperagents under Python 3.12 or 3.13, and set ANTHROPIC_API_KEY.
# On a cluster: kubectl create secret generic llm-keys --from-literal=anthropic=...
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: tau2}
spec:
  generations: 10
  budget: {usd: 300, verdictShare: 0.3}
  models:
    meta: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}}
    task: {name: anthropic/claude-haiku-4-5, apiKeyFrom: {name: llm-keys, key: anthropic}}
    user: {name: anthropic/claude-haiku-4-5, apiKeyFrom: {name: llm-keys, key: anthropic}}
    judge: {name: anthropic/claude-haiku-4-5, apiKeyFrom: {name: llm-keys, key: anthropic}}
  agent:
    source: {configMap: {name: tau2-agent}}
  search:
    metaAgent: {method: Reflection}
  verdict: {repeats: 4}
  domains:
    - name: retail
      type: tau2
      requirements: ["tau2 @ git+https://github.com/sierra-research/tau2-bench.git@a2c024725189473d2d7cea3a5cfdbcc67478e41f"]
      data:
        git: {url: "https://github.com/sierra-research/tau2-bench.git", ref: a2c024725189473d2d7cea3a5cfdbcc67478e41f}
        subPath: data/tau2
      options: {domain: retail}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: tau2-agent}
data:
  prompt.md: |
    You work in customer service. Help the customer, use the tools, and keep to this policy:

    {policy}
