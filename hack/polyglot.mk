.PHONY: polyglot-checkout check-polyglot benchmark-polyglot

POLYGLOT_IMAGE ?= $(REGISTRY)/sandbox-polyglot:check
IN_POLYGLOT_IMAGE = hack/polyglot-image $(POLYGLOT_IMAGE) sandbox-images/polyglot --

polyglot-checkout:
	@test -d "$(POLYGLOT_BENCHMARK)" || { echo "set POLYGLOT_BENCHMARK to a checkout of Aider-AI/polyglot-benchmark" >&2; exit 2; }

check-polyglot: $(READY) polyglot-checkout ## Grade the 225 references and stubs at POLYGLOT_BENCHMARK inside the polyglot image
	POLYGLOT_BENCHMARK="$(abspath $(POLYGLOT_BENCHMARK))" $(IN_POLYGLOT_IMAGE) \
	  sh -c 'POLYGLOT_ROOTFS=$$ROOTFS $(BIN)/pytest -s tests/heavy/test_polyglot_image.py $(ARGS)'

benchmark-polyglot: $(READY) polyglot-checkout ## Time polyglot grading against the stock test commands; needs GRADLE_HOME too
	@test -x "$(GRADLE_HOME)/bin/gradle" || { echo "set GRADLE_HOME to an unpacked Gradle 8" >&2; exit 2; }
	$(IN_POLYGLOT_IMAGE) true
	hack/polyglot-image $(POLYGLOT_IMAGE)-stock --file benchmarks/polyglot_stock.Dockerfile --build-arg SANDBOX=$(POLYGLOT_IMAGE) \
	  --build-context gradle="$(GRADLE_HOME)" --build-context benchmark="$(POLYGLOT_BENCHMARK)" benchmarks -- \
	  sh -c '$(BIN)/python benchmarks/polyglot_grading.py "$(POLYGLOT_BENCHMARK)" "$$ROOTFS" $(ARGS)'
