# The SWE-bench experiment of the Darwin Gödel Machine (arXiv 2505.22954), in outline: a coding agent with a shell and an
# editor, a fixed diagnosis of one failed task, 80 iterations, and stages of 10, 60 and 200 tasks. The paper chose its own
# tasks. Here they are drawn by repository, and the other 300 are held out.
# Save the rows of SWE-bench/SWE-bench_Verified beside this file as verified.parquet, and see docs/domains/swebench.md.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: swebench}
spec:
  generations: 80
  parallelism: 2
  maxJobs: 32
  preflight: Strict
  budget: {usd: 10000}
  models:
    meta: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
    task: {name: anthropic/claude-haiku-4-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 8192}
  search:
    metaAgent: {type: DGM}
  domains:
    - name: swe
      type: swebench
      data: {path: verified.parquet}
      options:
        sizes: {train: 200, validation: 0}
      stages: [{tasks: 10, scoreAbove: 0}, {tasks: 60, minScore: 0.4}, {}]
      taskLimits: {usd: 3}
