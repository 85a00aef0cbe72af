.PHONY: test-browser pin-browser

# Playwright is large and only these tests need it, so it is pinned apart from requirements/dev.txt.
test-browser: $(READY) ## Open the viewer and a saved report in Chromium; CHROMIUM names a browser that is not on PATH
	@command -v "$${CHROMIUM:-chromium}" >/dev/null || { \
	  as_root=$$([[ $$EUID == 0 ]] || echo sudo -n); \
	  $$as_root apt-get update -qq && \
	  $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-liberation; \
	} >/dev/null || { echo "Chromium could not be installed; install it, or name yours in CHROMIUM" >&2; exit 1; }
	hack/uv pip install --quiet --python .venv --no-deps --require-hashes --requirement requirements/browser.txt
	$(BIN)/pytest tests/browser

pin: pin-browser
pin-browser:
	$(PIN) --group browser --no-emit-package typing-extensions --output-file requirements/browser.txt
