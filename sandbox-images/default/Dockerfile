# Where agent code runs unless the run or its domain names another image. Any image with python3 can serve.
ARG BASE_IMAGE=debian:trixie-slim@sha256:3a39a0592364683e6bab97937b72cad5a8fa6dcbbee90edb3bb48c7f8e94f258
FROM $BASE_IMAGE
RUN apt-get update \
 && apt-get install -y --no-install-recommends git procps python3 \
 && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 65533 sandbox && useradd --uid 65533 --gid 65533 --no-create-home --home-dir /tmp sandbox
USER 65533:65533
