.PHONY: bench bench-rules bench-model

GEPA := .tools/gepa
INSPECT := .tools/inspect
BENCH := PYTHONPATH="$(CURDIR)/tests:$(CURDIR)/seed-agent:$(CURDIR)/$(GEPA)" $(BIN)/python -u

$(GEPA)/.ready: hack/bench.mk | $(READY)
	hack/uv pip install --quiet --python .venv --target $(@D) --no-deps gepa==0.1.4
	@touch $@

$(INSPECT)/.ready: hack/bench.mk | $(READY)
	hack/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	hack/uv pip install --quiet --python $(@D) inspect-ai==0.3.298 openai==3.76.1
	@touch $@

bench: $(READY) $(GEPA)/.ready $(INSPECT)/.ready ## Measure the figures in docs/performance.md; the cluster's only if one is up, with the images
	$(CLUSTER) $(BENCH) benchmarks/run.py $(ONLY)

NEEDS_TABLES = @test -d "$(BANKING77)" -a -d "$(CLINC150)" || { echo "set BANKING77 and CLINC150; benchmarks/README.md says to what" >&2; exit 2; }

bench-rules: $(READY) $(GEPA)/.ready ## Evolve keyword rules on real rows, beside GEPA; needs BANKING77 and CLINC150
	$(NEEDS_TABLES)
	$(BENCH) benchmarks/keyword_rules.py "$(BANKING77)" "$(CLINC150)" $(ARGS)

bench-model: $(READY) $(GEPA)/.ready ## Choose examples for a small real model, beside GEPA; needs BANKING77 and CLINC150, and takes hours
	$(NEEDS_TABLES)
	$(MAKE) small-model
	$(BENCH) benchmarks/real_model.py "$(BANKING77)" "$(CLINC150)"
