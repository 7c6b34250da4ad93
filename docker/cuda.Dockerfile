# From the repository's root: docker build -f docker/cuda.Dockerfile -t legged-rl:cuda .
# torch brings its own CUDA libraries, so the base image is enough.
FROM nvidia/cuda:13.0.1-base-ubuntu24.04

# Genesis needs OpenGL and Xrender even when it draws nothing.
# Ubuntu drops superseded versions from its mirrors, so a pinned one would stop installing.
# hadolint ignore=DL3008
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    make python3 python3-venv libgl1 libegl1 libegl-mesa0 libxrender1 libglib2.0-0t64 \
 && rm -rf /var/lib/apt/lists/*

WORKDIR /legged-rl
COPY . .
RUN PIP_NO_CACHE_DIR=1 make install

ENV PATH=/legged-rl/.venv/bin:$PATH NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics
CMD ["legged-rl", "train"]
