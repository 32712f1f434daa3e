PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: setup demo test lint

setup: .venv/.kernels

demo: setup
	$(BIN)/python bench/run.py -m dist=ndc_sq,l1 depth=median,expected

test: setup
	$(BIN)/python -m pytest

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

.venv/.tools: constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) scikit-build-core nanobind cmake ninja
	touch $@

# Without build isolation, a change in csrc/ recompiles only what it touches.
.venv/.kernels: .venv/.tools pyproject.toml CMakeLists.txt $(shell find csrc -type f)
	PATH="$(CURDIR)/$(BIN):$$PATH" $(PIP) --no-build-isolation --editable '.[dev]'
	touch $@
