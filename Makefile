PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip
INSTALL := $(PIP) install --quiet --constraint constraints.txt

.PHONY: setup demo test lint test-cuda gpu-wheels gpu-check

setup: .venv/.kernels

demo: setup
	$(BIN)/python bench/run.py -m dist=ndc_sq,l1 depth=median,expected

test: setup
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	find csrc tests/cuda -name "*.h" -o -name "*.c[pu]*" | xargs $(BIN)/clang-format --dry-run --Werror

test-cuda: setup
	tools/test_cuda.sh

# For a GPU machine with no network, whose Python is GPU_PYTHON_VERSION. antlr is published only as source.
GPU_PYTHON_VERSION ?= 3.12
gpu-wheels: .venv/.tools
	$(PIP) wheel --quiet --constraint constraints.txt --wheel-dir wheels --no-deps antlr4-python3-runtime gsplat==1.5.3
	$(PIP) download --quiet --constraint constraints.txt --dest wheels --find-links wheels --only-binary :all: \
		--python-version $(GPU_PYTHON_VERSION) hydra-core pydantic tabulate jaxtyping rich

# Runs in the machine's own Python, which must have a CUDA build of torch.
gpu-check:
	$(PYTHON) tools/gpu_check.py $(STAGES)

.venv/.tools: constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) scikit-build-core nanobind cmake ninja
	touch $@

# Without build isolation, a change in csrc/ recompiles only what it touches.
.venv/.kernels: .venv/.tools pyproject.toml CMakeLists.txt $(shell find csrc -type f)
	PATH="$(CURDIR)/$(BIN):$$PATH" $(INSTALL) --no-build-isolation --editable '.[dev]'
	touch $@
