# Adds Baba Is AI, which has no package, to a worker. The build context is your checkout of nacloos/baba-is-ai.
ARG WORKER
FROM ${WORKER}
USER root
# Its own list of dependencies asks for an OpenCV that needs a display's libraries.
RUN pip install --no-cache-dir gym==0.25.0 matplotlib opencv-python-headless
COPY . /tmp/baba-is-ai
RUN pip install --no-cache-dir --no-deps /tmp/baba-is-ai && rm -rf /tmp/baba-is-ai
USER 65532:65532
