# The robotics domain's sandbox: Genesis and torch in /opt/robotics, and the simulator's compiled kernels.
ARG BASE_IMAGE=debian:trixie-slim@sha256:3a39a0592364683e6bab97937b72cad5a8fa6dcbbee90edb3bb48c7f8e94f258
FROM $BASE_IMAGE
# Genesis loads the graphics libraries even with no display.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git procps python3 python3-venv \
      libegl-mesa0 libegl1 libgl1 libgl1-mesa-dri libopengl0 libxrender1 \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/installers \
 && /opt/installers/bin/pip install --no-cache-dir uv==0.13.15 py-rattler==0.30.0

# `cuda` runs with or without an NVIDIA GPU. `cpu` is smaller.
ARG TORCH=cuda
COPY install_cpu_torch.py /opt/installers/
RUN case $TORCH in \
      cuda) python3 -m venv --without-pip /opt/robotics \
         && /opt/installers/bin/uv pip install --no-cache --python /opt/robotics/bin/python torch==2.14.1 ;; \
      cpu) /opt/installers/bin/python /opt/installers/install_cpu_torch.py /opt/robotics 2.14.1 \
        && rm -rf /root/.cache /opt/robotics/include ;; \
      *) echo "TORCH must be cuda or cpu" >&2; exit 2 ;; \
    esac

COPY requirements.txt /opt/installers/
RUN /opt/installers/bin/uv pip install --no-cache --no-deps --require-hashes --python /opt/robotics/bin/python \
      --requirement /opt/installers/requirements.txt

# Compiling the kernels takes minutes. The build cache keeps them when go2_simulator.py changes.
# KERNELS=cuda needs a GPU during the build.
ARG KERNELS=cpu
COPY go2_simulator.py /opt/robotics/lib/python3.13/site-packages/
RUN --mount=type=cache,target=/var/cache/robotics \
    XDG_CACHE_HOME=/var/cache/robotics /opt/robotics/bin/python -m go2_simulator "$KERNELS" \
 && cp -r /var/cache/robotics /opt/robotics/cache \
 && chmod -R a+rX /opt/robotics/cache
RUN groupadd --gid 65533 sandbox && useradd --uid 65533 --gid 65533 --no-create-home --home-dir /tmp sandbox
USER 65533:65533
