# Where agent code runs unless the run or its domain names another image. Any image with python3 can serve.
FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends git procps python3 \
 && rm -rf /var/lib/apt/lists/*
USER 65533:65533
