# Every target sets up what it needs in .venv. Pass settings as: make train ARGS="seed=1 minutes=5"
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
WORKERS := --numprocesses auto --maxprocesses 8

.PHONY: train test test-all lint install gpu-check

train: .venv/has-base
	$(BIN)/legged-rl train $(ARGS)

test: .venv/has-dev
	$(BIN)/python -m pytest $(WORKERS) --dist worksteal -m "not (genesis or slow or long)" $(ARGS)

test-all: install
	$(BIN)/python scripts/check_packages.py
	$(BIN)/python -m pytest $(WORKERS) --dist loadgroup $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint docker/*.Dockerfile

gpu-check: .venv/has-base
	$(BIN)/python scripts/gpu_check.py

install: .venv/has-dev .venv/has-genesis .venv/has-bench

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/has-dev .venv/has-genesis .venv/has-bench: .venv/has-%: .venv/has-base
	$(INSTALL) ".[$*]"
	@touch $@
