# Codex CLI answers questions about a ledger, and is also the improver. Only its AGENTS.md evolves.
# Install it first: npm install --prefix cli @openai/codex
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: codex}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 20}
  models:
    meta: {name: openai/gpt-6.2-sol, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
    task: {name: openai/gpt-6-luna, apiKeyFrom: {name: llm-keys, key: openai}, maxOutputTokens: 16384}
  agent:
    source: {path: agent}
    command: [sh, codex.sh, --model, gpt-6-luna, --, "{question}"]
    metaCommand: [sh, codex.sh, --model, gpt-6.2-sol]    # it reads its instructions from standard input
    editablePaths: [AGENTS.md]
    mounts: [{name: cli, source: {path: cli}}]
  search: {drafts: {trials: 20}}    # the improver can score its changes with `try-draft`
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - {name: ledger, type: labels, data: {path: tasks.csv}, concurrency: 2}
