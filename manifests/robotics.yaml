# Reward design for a Go2 quadruped at the paper's sizes. It needs a node with an NVIDIA GPU, and has not been run on one.
# kubectl create secret generic llm-keys --from-literal=anthropic=...
# robotics-cpu.yaml is a small setting for a CPU.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: robotics}
spec:
  generations: 10
  preflight: Strict
  budget: {usd: 30}
  models:
    meta: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
    task: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 8192}
  domains:
    - name: robotics
      options: {train: walk, test: hop}
      sandbox:  # for this domain's evaluations alone, so edits hold no GPU
        resources:
          requests: {cpu: 2}
          limits: {nvidia.com/gpu: 1, memory: 16Gi}
        tolerations: [{key: nvidia.com/gpu, operator: Exists}]
