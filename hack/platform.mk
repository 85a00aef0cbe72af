.PHONY: test-platform

test-platform: $(READY) basic-images ## Share the current cluster among teams, under quotas and faults
	$(CLUSTER) $(BIN)/pytest -s tests/shared_cluster
