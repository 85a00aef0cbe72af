# The two trusted images, chosen with --build-arg PART:
#   operator   holds cluster credentials, so it has neither litellm nor git
#   worker     runs the Jobs' main container, the gateways, and `hyperagents continue` on a schedule
ARG BASE_IMAGE=debian:trixie-slim@sha256:3a39a0592364683e6bab97937b72cad5a8fa6dcbbee90edb3bb48c7f8e94f258
FROM $BASE_IMAGE AS python
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/hyperagents
ENV PATH=/opt/hyperagents/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1

FROM python AS wheel
COPY requirements/build.txt /tmp/requirements.txt
RUN pip install --no-cache-dir --require-hashes -r /tmp/requirements.txt
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --no-build-isolation --wheel-dir /wheel /source

FROM python
ARG PART=operator
RUN if [ "$PART" = worker ]; then \
      apt-get update && apt-get install -y --no-install-recommends git openssh-client && rm -rf /var/lib/apt/lists/*; \
    fi \
 && useradd --uid 65532 --no-create-home --home-dir /tmp hyperagents
COPY requirements/$PART.txt /tmp/requirements.txt
# Pods cannot keep bytecode, so it is made here. Of the large folders left out, importing compiles the little that is used.
RUN pip install --no-cache-dir --no-compile --require-hashes --only-binary :all: -r /tmp/requirements.txt \
 && python3 -m compileall -q -j 0 -x '/(tests|kubernetes|litellm/proxy)/' /opt/hyperagents/lib \
 && if [ "$PART" = worker ]; then LITELLM_LOCAL_MODEL_COST_MAP=True python3 -c 'import litellm'; \
    else python3 -c 'import kopf, kubernetes.aio.client, kubernetes.aio.config, kubernetes.aio.utils'; fi
# skopeo looks up the digests of tasks' images, and a schedule's `hyperagents continue` needs kubectl.
# Of swebench only the grading is used, which needs none of its dependencies.
COPY requirements/swebench.txt /tmp/swebench.txt
RUN if [ "$PART" = worker ]; then \
      apt-get update && apt-get install -y --no-install-recommends kubectl skopeo && rm -rf /var/lib/apt/lists/* \
      && pip install --no-cache-dir --no-deps --require-hashes --only-binary :all: -r /tmp/swebench.txt; \
    fi
COPY --from=wheel /wheel /wheel
RUN pip install --no-cache-dir --no-deps --no-index /wheel/*.whl
USER 65532:65532
