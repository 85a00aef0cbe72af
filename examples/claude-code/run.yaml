# Claude Code names the team to page for an alert, and is also the improver. Only CLAUDE.md and one skill evolve.
# Install it first: npm install --prefix cli @anthropic-ai/claude-code
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata: {name: claude-code}
spec:
  generations: 5
  preflight: Strict
  budget: {usd: 40}
  models:
    meta: {name: anthropic/claude-opus-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
    task: {name: anthropic/claude-sonnet-5-5, apiKeyFrom: {name: llm-keys, key: anthropic}, maxOutputTokens: 16384}
  agent:
    source: {path: agent}
    # It is already in a sandbox, and nobody is there to grant permissions.
    command: [claude, --print, --dangerously-skip-permissions, --model, claude-sonnet-5-5, --, "{alert}"]
    metaCommand: [claude, --print, --dangerously-skip-permissions, --model, claude-opus-5-5]
    editablePaths: [CLAUDE.md, ".claude/skills/paging/**"]
    mounts: [{name: cli, source: {path: cli}}]
    env:
      PATH: $(HYPERAGENTS_MOUNT_CLI)/node_modules/.bin:$(PATH)
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  search: {drafts: {trials: 20}}    # the improver can score its changes with `try-draft`
  verdict: {controls: [{type: FewShot}, {type: Vote}]}
  domains:
    - {name: alerts, type: labels, data: {path: tasks.csv}, concurrency: 2}
