.PHONY: test-platform test-kueue

test-platform: $(READY) basic-images ## Share the current cluster among teams, under quotas and faults
	$(CLUSTER) $(BIN)/pytest -s tests/shared_cluster

test-kueue: $(READY) basic-images ## Build Kueue with Go, and have it queue and preempt a GPU Job on the test cluster
	$(CLUSTER) hack/kueue .tools/kueue && KUEUE_MANIFESTS=$$PWD/.tools/kueue/manifests.yaml $(BIN)/pytest tests/shared_cluster/test_kueue.py
