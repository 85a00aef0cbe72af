.PHONY: small-model test-model

LLAMA_CPP := .tools/llama.cpp
SMALL_MODEL := SmolLM2-360M-Instruct
SMALL_MODEL_FILE := .tools/models/$(SMALL_MODEL)-Q8_0.gguf

$(LLAMA_CPP)/bin/llama-server:
	@command -v micromamba >/dev/null || { echo "llama.cpp is installed with micromamba; install that first" >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(LLAMA_CPP)" --channel conda-forge 'llama.cpp=*=cpu*'

# The file gets its name last, so that one cut short is never taken for the model.
$(SMALL_MODEL_FILE): hack/make_gguf.py | $(LLAMA_CPP)/bin/llama-server
	mkdir -p $(@D)
	HF_HUB_DISABLE_TELEMETRY=1 hack/uv run --quiet --script hack/make_gguf.py HuggingFaceTB/$(SMALL_MODEL) $@.bf16
	$(LLAMA_CPP)/bin/llama-quantize $@.bf16 $@.part Q8_0 >$@.log 2>&1 || { cat $@.log >&2; exit 1; }
	rm $@.bf16 $@.log
	mv $@.part $@

small-model: $(LLAMA_CPP)/bin/llama-server $(SMALL_MODEL_FILE)

# Without the data the test skips, so nothing is downloaded for it.
test-model: $(READY) $(if $(BANKING77),small-model) ## Evolve an agent on the data in BANKING77 with a small real model; downloads about 1 GB
	$(BIN)/pytest -s tests/model
