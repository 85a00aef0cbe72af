# The polyglot domain's sandbox: the toolchains that attempt and grade its exercises, with no network.
# Nothing relies on ENV, which `--rootfs` does not apply.
ARG BASE_IMAGE=debian:trixie-slim@sha256:3a39a0592364683e6bab97937b72cad5a8fa6dcbbee90edb3bb48c7f8e94f258
FROM $BASE_IMAGE AS toolchains
COPY unused.cfg /etc/dpkg/dpkg.cfg.d/unused
RUN apt-get update \
 && apt-get install -y --no-install-recommends git procps python3 python3-pytest \
      g++ libboost-dev libcatch2-dev libtbb-dev golang-go openjdk-21-jdk-headless nodejs cargo \
 && rm -rf /var/lib/apt/lists/*

# This stage gathers libraries and warm caches under /out. The clients that download them stay out of the image.
FROM toolchains AS libraries
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates ivy npm
COPY . /warm
RUN sh /warm/warm.sh

FROM toolchains
COPY --from=libraries /out /
RUN groupadd --gid 65533 sandbox && useradd --uid 65533 --gid 65533 --no-create-home --home-dir /tmp sandbox
USER 65533:65533
