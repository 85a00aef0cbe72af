# Accept or reject ICLR papers, from The AI Scientist's collection.
# On a cluster: kubectl create secret generic llm-keys --from-literal=anthropic=... --from-literal=openai=...
# Under `hyperagents run`: set ANTHROPIC_API_KEY and OPENAI_API_KEY.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: paper-review}
spec:
  generations: 10
  preflight: Strict
  parallelism: 2
  budget: {usd: 150}
  models:
    meta: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
    task: {name: openai/gpt-6.1-terra, apiKeyFrom: {name: llm-keys, key: openai}}
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - name: paper_review
      data:
        git: {url: "https://github.com/SakanaAI/AI-Scientist.git", ref: main}
        subPath: review_iclr_bench
