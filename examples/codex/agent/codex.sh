# Runs Codex against the run's gateway. Codex takes a server's address only from its config.toml.
set -eu
CODEX_HOME=$(mktemp -d "$HOME/codex.XXXXXX")
export CODEX_HOME
cat >"$CODEX_HOME/config.toml" <<END
model_provider = "gateway"
web_search = "disabled"  # a hosted tool, which the gateway does not allow
analytics.enabled = false

[model_providers.gateway]
name = "gateway"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
END
# It is already in a sandbox, inside which its own cannot start.
exec "$HYPERAGENTS_MOUNT_CLI/node_modules/.bin/codex" exec --skip-git-repo-check --sandbox danger-full-access "$@"
