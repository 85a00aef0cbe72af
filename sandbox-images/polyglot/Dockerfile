# The polyglot domain's sandbox: the toolchain that attempts and grades its exercises, with no network.
FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends git procps python3 python3-pytest \
 && rm -rf /var/lib/apt/lists/*
USER 65533:65533
