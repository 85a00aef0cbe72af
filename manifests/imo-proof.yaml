# Prove olympiad problems from IMO-ProofBench, for a judge model's marks.
# On a cluster: kubectl create secret generic llm-keys --from-literal=anthropic=... --from-literal=openai=...
# Under `hyperagents run`: set ANTHROPIC_API_KEY and OPENAI_API_KEY.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: imo-proof}
spec:
  generations: 10
  preflight: Strict
  parallelism: 2
  budget: {usd: 60}
  models:
    meta: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
    task: {name: openai/gpt-6.1-terra, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 32768}
    judge: {name: openai/gpt-6.1-terra, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
  domains:
    - name: imo_proof
      data:
        git: {url: "https://github.com/google-deepmind/superhuman.git", ref: main}
        subPath: imobench/proofbench.csv
