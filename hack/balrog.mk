.PHONY: balrog-image pin-balrog test-balrog test-balrog-cluster

.venv-balrog/.ready: requirements/dev.txt pyproject.toml worker-images/balrog/requirements.txt
	hack/uv venv --quiet --allow-existing --python '>=3.11' .venv-balrog
	hack/uv pip install --quiet --python .venv-balrog --require-hashes \
	  --requirement requirements/dev.txt --requirement worker-images/balrog/requirements.txt
	hack/uv pip install --quiet --python .venv-balrog --no-deps --editable .
	@touch $@

balrog-image: ## Build the worker with the game simulators, for the current cluster
	$(CLUSTER) IMAGES="worker worker-balrog" hack/cluster images

pin-balrog: ## Pin the game simulators; run it after `make pin`
	$(PIN) worker-images/balrog/requirements.in --constraint requirements/dev.txt \
	  --output-file worker-images/balrog/requirements.txt

test-balrog: .venv-balrog/.ready ## Install the game simulators in .venv-balrog, and play the games
	.venv-balrog/bin/pytest tests/heavy/test_balrog_games.py

test-balrog-cluster: $(READY) balrog-image ## Evolve a player in the namespace default, after `make deploy`
	$(CLUSTER) $(BIN)/pytest -s tests/heavy/test_balrog_cluster.py
