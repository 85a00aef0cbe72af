.PHONY: test-agents test-agents-quick pin-agents

AGENT_TOOLS := .tools/agents
CODEX := @openai/codex@0.177.3
CLAUDE_CODE := @anthropic-ai/claude-code@2.1.358
NPM_INSTALL := npm install --silent --no-audit --no-fund --no-package-lock

# Each folder gets its mark last, so that an install that was cut short is done again.
$(AGENT_TOOLS)/codex/.ready: hack/agents.mk
	$(NPM_INSTALL) --prefix $(@D) $(CODEX)
	@touch $@

$(AGENT_TOOLS)/claude-code/.ready: hack/agents.mk
	$(NPM_INSTALL) --prefix $(@D) $(CLAUDE_CODE)
	@touch $@

$(AGENT_TOOLS)/node/.ready: examples/node/agent/package.json
	@command -v npm >/dev/null || { \
	  as_root=$$([[ $$EUID == 0 ]] || echo sudo -n); \
	  $$as_root apt-get update -qq && \
	  $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nodejs npm; \
	} >/dev/null || { echo "Node could not be installed; install it under /usr, where sandboxes see it" >&2; exit 1; }
	mkdir -p $(@D) && cp $< $(@D)
	$(NPM_INSTALL) --prefix $(@D)
	@touch $@

$(AGENT_TOOLS)/mcp/.ready: tests/agents/pins/langgraph-mcp.txt | $(READY)
	hack/uv pip install --quiet --python .venv --target $(@D) --constraint $< mcp
	@touch $@

# For the cluster's tests, whose Pods reach no package index. The images have Python 3.13.
$(AGENT_TOOLS)/wheels/%/.ready: tests/agents/pins/%.txt | $(READY)
	rm -rf $(@D)
	hack/uv tool run --quiet --python .venv pip download --quiet --no-deps --only-binary :all: --python-version 3.13 --dest $(@D) --requirement $<
	@touch $@

test-cluster: $(patsubst %,$(AGENT_TOOLS)/wheels/%/.ready,anthropic-sdk openai-agents)

test-agents: $(READY) $(patsubst %,$(AGENT_TOOLS)/%/.ready,node codex claude-code mcp) ## Evolve each agent in examples/ against a scripted provider; downloads about 1 GB
	$(BIN)/pytest tests/agents

test-agents-quick: $(READY) $(AGENT_TOOLS)/node/.ready ## The same for two cheap ones
	$(BIN)/pytest tests/agents -k 'node-Chat or openai-agents-Responses'

pin: pin-agents
pin-agents: $(READY)
	for pins in tests/agents/pins/*.txt; do \
	  sed -n 's/^ *requirements: \[\(.*\)\]$$/\1/p' "examples/$$(basename $$pins .txt)/run.yaml" | tr -d '" ' | tr , '\n' | \
	  hack/uv pip compile --quiet --python-version 3.11 --only-binary :all: --no-header --no-annotate - --output-file $$pins || exit; \
	done
