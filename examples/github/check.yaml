# Fails a pull request that makes the agent worse. Copy it to .github/workflows/, and fill in `env`.
# The log and the summary quote validation tasks, and anyone who can read the repository can read them.
name: check the agent

# Never pull_request_target: a manifest can run code and name any address, so a fork must not get your key.
on: pull_request

permissions:
  contents: read

concurrency:
  group: hyperagents-check-${{ github.ref }}
  cancel-in-progress: true

env:
  # HyperAgents is on no package index. Give the address of your copy: git+https://HOST/OWNER/REPO@TAG, or a wheel.
  HYPERAGENTS_PACKAGE: ""
  MANIFEST: run.yaml
  # If you use weekly.yaml, give the same OWNER/REPO. Rows then keep the splits of its latest run, so that no test row is
  # scored or printed here as the data grows. The secret ARCHIVE_READ_TOKEN must be able to read its contents.
  ARCHIVE_REPO: ""

defaults:
  run:
    shell: bash # with pipefail

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with:
          fetch-depth: 2 # the pull request's merge commit, whose first parent is the base branch
          persist-credentials: false
      - name: Install HyperAgents
        run: pipx install "${HYPERAGENTS_PACKAGE:?set it at the top of this workflow}"
      - name: Install the sandbox # an agent with code needs it, and a prompt does not
        run: |
          sudo apt-get update -q
          sudo apt-get install -q -y bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # If the manifest's data is not in the repository, fetch it here.
      - name: Fetch the latest run
        env:
          GH_TOKEN: ${{ secrets.ARCHIVE_READ_TOKEN }}
          IS_FORK: ${{ github.event.pull_request.head.repo.full_name != github.repository }}
        run: |
          # A fork has no model key either, so it scores nothing.
          if [ -z "$ARCHIVE_REPO" ] || [ "$IS_FORK" = true ]; then exit 0; fi
          : "${GH_TOKEN:?set the secret ARCHIVE_READ_TOKEN}"
          releases=$(gh release list --repo "$ARCHIVE_REPO" --exclude-drafts --limit 1 --json tagName --jq length)
          if [ "$releases" != 0 ]; then
            mkdir "$RUNNER_TEMP/earlier"
            gh release download --repo "$ARCHIVE_REPO" --pattern run.tar.gz --output - | tar -xzf - -C "$RUNNER_TEMP/earlier"
          fi
      - name: Compare the agent with the base branch's
        env:
          # A fork gets no secrets. It passes if it leaves the agent alone, and otherwise has no result.
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          code=0 flags=(--baseline HEAD^1 --format markdown)
          if [ -d "$RUNNER_TEMP/earlier" ]; then flags+=(--continues "$RUNNER_TEMP/earlier"); fi
          hyperagents check "$MANIFEST" "${flags[@]}" | tee -a "$GITHUB_STEP_SUMMARY" || code=$?
          if [ "$code" -gt 1 ]; then
            echo "No result, and the log says why. To check a fork's agent, read it and push it to a branch here." >> "$GITHUB_STEP_SUMMARY"
          fi
          exit "$code"
