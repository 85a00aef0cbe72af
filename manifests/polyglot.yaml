# Aider's polyglot benchmark in all six languages, with the paper's train lists and gate.
# On a cluster: kubectl create secret generic llm-keys --from-literal=anthropic=...
# Under `hyperagents run`: set ANTHROPIC_API_KEY, and give the sandbox-polyglot image, unpacked, as --rootfs.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: polyglot}
spec:
  generations: 10
  preflight: Strict
  parallelism: 2
  budget: {usd: 30}
  models:
    meta: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
    task: {name: anthropic/claude-haiku-4-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 8192}
  domains:
    - name: polyglot
      data:
        git: {url: "https://github.com/Aider-AI/polyglot-benchmark.git", ref: main}
      options: {languages: [cpp, go, java, javascript, python, rust], ruleset: strict}
