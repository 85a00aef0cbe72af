# What a company's own network has: an S3 service, an image registry and a proxy. STORE is the test node's store image.
ARG STORE
FROM $STORE
RUN apt-get update \
 && apt-get install -y --no-install-recommends apache2-utils docker-registry tinyproxy-bin \
 && rm -rf /var/lib/apt/lists/*
