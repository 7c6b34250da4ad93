# From the repository's root: docker build -f docker/cpu.Dockerfile -t legged-rl:cpu .
FROM python:3.12-slim-bookworm

# Debian drops superseded versions from its mirrors, so a pinned one would stop installing.
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install -y --no-install-recommends make \
 && rm -rf /var/lib/apt/lists/*

WORKDIR /legged-rl
COPY . .
# PyTorch's own index has the build without CUDA, which is several GB smaller.
RUN PIP_NO_CACHE_DIR=1 PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu make .venv/has-base

ENV PATH=/legged-rl/.venv/bin:$PATH
CMD ["legged-rl", "train"]
