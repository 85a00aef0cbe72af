.PHONY: pin-robotics test-robotics test-robotics-cluster

ROBOTICS_IMAGE = $(REGISTRY)/sandbox-robotics:robotics

pin-robotics: ## Pin the Python packages of the robotics image
	cd sandbox-images/robotics && ../../hack/uv pip compile --quiet --generate-hashes --python-version 3.13 \
	  --no-header --no-annotate --excludes unused.txt requirements.in --output-file requirements.txt

# Without buildah, set ROBOTICS_ROOTFS to the unpacked image.
test-robotics: $(READY) ## Build the robotics image for a CPU with buildah, and train and measure in it
	set -e; if [[ -z $$ROBOTICS_ROOTFS ]]; then \
	  buildah build --isolation chroot --layers --format docker --build-arg TORCH=cpu --build-arg BASE_IMAGE \
	    --tag $(ROBOTICS_IMAGE) sandbox-images/robotics; \
	  container=$$(buildah from $(ROBOTICS_IMAGE)); trap "buildah rm $$container" EXIT; \
	  export ROBOTICS_ROOTFS=$$(buildah mount $$container); \
	fi; \
	$(BIN)/pytest -s tests/heavy/test_robotics.py

# Under a tag of its own, so that the CPU build does not replace the image that runs get by default.
test-robotics-cluster: $(READY) ## Evolve a reward writer in the namespace default, after `make deploy`
	$(CLUSTER) TAG=robotics IMAGES="worker sandbox-robotics" SANDBOX_BUILD_ARG=TORCH=cpu hack/cluster images
	$(CLUSTER) $(BIN)/pytest -s tests/heavy/test_robotics_cluster.py
