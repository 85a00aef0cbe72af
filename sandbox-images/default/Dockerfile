# Where agent code runs unless the run or its domain names another image. Any image with python3 can serve.
FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends git procps python3 \
 && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 65533 sandbox && useradd --uid 65533 --gid 65533 --no-create-home --home-dir /tmp sandbox
USER 65533:65533
