.PHONY: polyglot-checkout check-polyglot

POLYGLOT_IMAGE ?= $(REGISTRY)/sandbox-polyglot:check
IN_POLYGLOT_IMAGE = hack/polyglot-image $(POLYGLOT_IMAGE) sandbox-images/polyglot --

polyglot-checkout:
	@test -d "$(POLYGLOT_BENCHMARK)" || { echo "set POLYGLOT_BENCHMARK to a checkout of Aider-AI/polyglot-benchmark" >&2; exit 2; }

check-polyglot: $(READY) polyglot-checkout ## Grade the 225 references and stubs at POLYGLOT_BENCHMARK inside the polyglot image
	POLYGLOT_BENCHMARK="$(abspath $(POLYGLOT_BENCHMARK))" $(IN_POLYGLOT_IMAGE) \
	  sh -c 'POLYGLOT_ROOTFS=$$ROOTFS $(BIN)/pytest -s tests/heavy/test_polyglot_image.py $(ARGS)'
