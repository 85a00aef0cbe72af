# Continues last week's run on today's data, and opens a pull request if the gain is convincing.
# Copy it to .github/workflows/, fill in `env`, and allow Actions to create pull requests in the repository's settings.
name: improve the agent

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: # a second run waits for the first, and then continues it
  group: hyperagents-weekly
  cancel-in-progress: false

env:
  # HyperAgents is on no package index. Give the address of your copy: git+https://HOST/OWNER/REPO@TAG, or a wheel.
  HYPERAGENTS_PACKAGE: ""
  MANIFEST: run.yaml # for the first week. Later weeks take their models and budget from the week before
  DATA: traces.jsonl
  # An archive holds held-out rows and people's data, and must outlast a week, so neither a cache nor an artifact will do.
  # Each week's is a release of this private OWNER/REPO. It needs one commit, and the secret ARCHIVE_TOKEN must be able to
  # write its contents. Name it in check.yaml too.
  ARCHIVE_REPO: ""

defaults:
  run:
    shell: bash

jobs:
  improve:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install HyperAgents
        run: pipx install "${HYPERAGENTS_PACKAGE:?set it at the top of this workflow}"
      - name: Install the sandbox # an agent with code needs it, and a prompt does not
        run: |
          sudo apt-get update -q
          sudo apt-get install -q -y bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # If the data is not in the repository, fetch it here.
      - name: Fetch last week's run
        env:
          GH_TOKEN: ${{ secrets.ARCHIVE_TOKEN }}
        run: |
          visibility=$(gh repo view "${ARCHIVE_REPO:?set it at the top of this workflow}" --json visibility --jq .visibility)
          if [ "$visibility" != PRIVATE ]; then
            echo "ARCHIVE_REPO must be a private repository." >&2
            exit 1
          fi
          releases=$(gh release list --repo "$ARCHIVE_REPO" --exclude-drafts --limit 1 --json tagName --jq length)
          if [ "$releases" != 0 ]; then
            mkdir "$RUNNER_TEMP/agent"
            gh release download --repo "$ARCHIVE_REPO" --pattern run.tar.gz --output - | tar -xzf - -C "$RUNNER_TEMP/agent"
          fi
      - name: Search
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          if [ -d "$RUNNER_TEMP/agent" ]; then
            hyperagents continue "$RUNNER_TEMP/agent" --newest --data "$DATA" || test $? = 4 # nothing is new
            if [ -d "$RUNNER_TEMP/agent-2" ]; then mv "$RUNNER_TEMP/agent-2" "$RUNNER_TEMP/run"; fi
          else
            hyperagents run "$MANIFEST" --out "$RUNNER_TEMP/run"
          fi
      - name: Keep this week's run # before shipping, so that its look at the test split counts even if that fails
        env:
          GH_TOKEN: ${{ secrets.ARCHIVE_TOKEN }}
        run: |
          [ -d "$RUNNER_TEMP/run" ] || exit 0
          tar -czf "$RUNNER_TEMP/run.tar.gz" -C "$RUNNER_TEMP/run" .
          gh release create "run-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" "$RUNNER_TEMP/run.tar.gz" --repo "$ARCHIVE_REPO" --latest --notes ""
          hyperagents report "$RUNNER_TEMP/run" --out "$RUNNER_TEMP/summary.md"
          cat "$RUNNER_TEMP/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - name: Ship it if it is convincing
        env:
          GH_TOKEN: ${{ github.token }} # for other workflows to run on the pull request by themselves, use a token of your own
        run: |
          [ -d "$RUNNER_TEMP/run" ] || exit 0
          gh auth setup-git
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          code=0
          hyperagents ship "$RUNNER_TEMP/run" --repo . --pr || code=$?
          [ "$code" -le 1 ] || exit "$code" # 1 is a week without a convincing gain
