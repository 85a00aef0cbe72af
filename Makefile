SHELL := bash
BIN := .venv/bin
READY := .venv/.ready
# kubectl, helm and the kubeconfig of the cluster that `make cluster-up` started, unless KUBECONFIG names another.
CLUSTER := eval "$$(hack/cluster env)" &&
REGISTRY ?= localhost/hyperagents
export REGISTRY
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test test-slow lint format generate pin cluster-up cluster-down images basic-images deploy test-cluster test-chaos test-upgrade ablations publish

include $(wildcard hack/*.mk)
.DEFAULT_GOAL := help

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(READY): requirements/dev.txt requirements/swebench.txt pyproject.toml
	@hack/setup
	@touch $@

demo: $(READY) ## Evolve an agent on this machine, with no cluster or key
	@$(BIN)/hyperagents demo

PYTEST := $(BIN)/pytest -n auto --maxprocesses 4
SLOW_NAMES := any_fault check continue conversation_runs conversing_agents domain_requirements drafts editor_turns editors_shown editors_view eval_code_editors images installed judges misbehaving polyglot recorded_traces registry_limits released_files reuse shipping successors three_weeks traces_runs whose_fault workflows
SLOW_TESTS := $(SLOW_NAMES:%=tests/embedded/test_%.py)

test: $(READY) ## Run the tests that need no cluster, but for the slowest
	$(PYTEST) tests/unit tests/embedded $(SLOW_TESTS:%=--ignore=%)

test-slow: $(READY) ## Run those: long whole runs, and fresh installs
	$(PYTEST) $(SLOW_TESTS)

lint: $(READY) ## Check style, types and imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY) ## Format the code
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

generate: $(READY) ## Write the CRDs, the API reference and the quick start from the models
	HYPERAGENTS_DESCRIBE_FIELDS=1 $(BIN)/python hack/generate.py

LOGINS := --extra azure --extra bedrock --extra vertex
PIN := hack/uv pip compile --quiet --universal --generate-hashes --python-version 3.11 --no-header --no-annotate
# No Pod draws a plot, and these take 90 MB.
NO_PLOTS := $(addprefix --no-emit-package ,altair narwhals vl-convert-python)
pin: ## Pin the dependencies in requirements/
	$(PIN) pyproject.toml $(LOGINS) --group dev --output-file requirements/dev.txt
	$(PIN) pyproject.toml $(LOGINS) --constraint requirements/dev.txt $(NO_PLOTS) --output-file requirements/worker.txt
	$(PIN) --group operator --constraint requirements/dev.txt --output-file requirements/operator.txt
	$(PIN) --group build --output-file requirements/build.txt
	$(PIN) --group swebench --no-deps --output-file requirements/swebench.txt

cluster-up: ## Start a test cluster: kind, or without Docker the node in hack/testbed
	hack/cluster up

cluster-down: ## Stop and erase it
	hack/cluster down

images: ## Build the images for the current cluster
	$(CLUSTER) hack/cluster images

basic-images: ## Build only those that the quick start needs
	$(CLUSTER) IMAGES="operator worker sandbox-default store" hack/cluster images

deploy: basic-images ## Build those, and install the chart to serve the current namespace
	$(CLUSTER) hack/deploy

publish: ## Push and sign every image and the chart to REGISTRY
	hack/publish

test-chaos: $(READY) ## Put a 30-child run through every fault, on five seeds; needs the images
	$(CLUSTER) $(BIN)/pytest -s tests/chaos

test-upgrade: $(READY) ## Upgrade the last release to this checkout while a run is under way; erases the test cluster's runs
	$(CLUSTER) hack/test-upgrade

test-cluster: $(READY) ## Build the images, install the chart in namespaces of its own on the current cluster, and test it
	$(CLUSTER) hack/test-cluster

ablations: $(READY) ## Compare the method with its ablations, over five seeds of the quick start
	$(BIN)/python benchmarks/ablations.py runs/ablations
