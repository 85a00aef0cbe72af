# Predict which of two search-backed chatbots a person preferred.
# On a cluster: kubectl create secret generic llm-keys --from-literal=anthropic=... --from-literal=openai=...
# Under `hyperagents run`: set ANTHROPIC_API_KEY and OPENAI_API_KEY.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: search-arena}
spec:
  generations: 10
  preflight: Strict
  parallelism: 2
  budget: {usd: 60}
  models:
    meta: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
    task: {name: openai/gpt-6.1-terra, apiKeyFrom: {name: llm-keys, key: openai}}
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - name: search_arena
      data:
        # Download the Parquet file of lmarena-ai/search-arena-v1-7k. On a cluster, use url or persistentVolumeClaim.
        path: search-arena.parquet
