# The worker with the simulators of BabyAI, MiniHack and NetHack. docs/domains/balrog.md shows how to add Baba Is AI.
ARG WORKER
FROM ${WORKER}
USER root
COPY requirements.txt /tmp/balrog-requirements.txt
RUN pip install --no-cache-dir --require-hashes -r /tmp/balrog-requirements.txt
USER 65532:65532
