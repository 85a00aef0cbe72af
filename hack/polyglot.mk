.PHONY: check-polyglot

POLYGLOT_IMAGE ?= $(REGISTRY)/sandbox-polyglot:check

check-polyglot: $(READY) ## Grade all 225 reference solutions of the checkout at POLYGLOT_BENCHMARK inside the polyglot image
	@test -d "$(POLYGLOT_BENCHMARK)" || { echo "set POLYGLOT_BENCHMARK to a checkout of Aider-AI/polyglot-benchmark" >&2; exit 2; }
	@set -euo pipefail; \
	if docker info &>/dev/null; then \
	  docker build --tag $(POLYGLOT_IMAGE) sandbox-images/polyglot; \
	  container=$$(docker create $(POLYGLOT_IMAGE)); root=$$(mktemp -d); \
	  trap 'docker rm $$container >/dev/null; rm -rf "$$root"' EXIT; \
	  docker export $$container | tar -x -C "$$root" --exclude 'dev/*'; \
	else \
	  buildah build --isolation chroot --layers --format docker --tag $(POLYGLOT_IMAGE) sandbox-images/polyglot; \
	  container=$$(buildah from $(POLYGLOT_IMAGE)); \
	  trap 'buildah rm $$container >/dev/null' EXIT; \
	  root=$$(buildah mount $$container); \
	fi; \
	POLYGLOT_BENCHMARK="$(abspath $(POLYGLOT_BENCHMARK))" POLYGLOT_ROOTFS="$$root" \
	  $(BIN)/pytest -s tests/heavy/test_polyglot_image.py $(if $(ONLY),-k '$(ONLY)')
