# Grade solutions to olympiad problems, from IMO-GradingBench.
# On a cluster: kubectl create secret generic llm-keys --from-literal=anthropic=... --from-literal=openai=...
# Under `hyperagents run`: set ANTHROPIC_API_KEY and OPENAI_API_KEY.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: imo-grading}
spec:
  generations: 10
  preflight: Strict
  parallelism: 2
  budget: {usd: 60}
  models:
    meta: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
    task: {name: openai/gpt-6.1-terra, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - name: imo_grading
      data:
        git: {url: "https://github.com/google-deepmind/superhuman.git", ref: main}
        subPath: imobench/gradingbench.csv
