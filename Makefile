PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip
INSTALL := $(PIP) install --quiet --constraint constraints.txt

# The kernels to build. A checkout keeps its last choice, and the tests add all of the CPU's.
comma := ,
BUILT := $(shell cat .venv/.kernels 2> /dev/null)
CHOSEN := $(subst $(comma), ,$(or $(SURFEL_BUILD_KERNELS),$(BUILT),auto))
KERNELS := $(sort $(CHOSEN) $(if $(filter test,$(MAKECMDGOALS)),cpu))
ifneq ($(KERNELS),$(BUILT))
.PHONY: .venv/.kernels
endif

# The developers' tools are installed once a target needs them, and stay.
EXTRAS := $(if $(filter test lint test-cuda,$(MAKECMDGOALS))$(wildcard .venv/.dev),dev,user)
dev_PACKAGE := .[dev]
user_PACKAGE := .[heic,poses,view,wandb]

.PHONY: setup demo test lint test-cuda gpu-files gpu-rehearsal

setup: .venv/.kernels

demo: setup
	$(BIN)/python bench/run.py -m dist=ndc_sq,l1 depth=median,expected

# The workers already take all the cores.
test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	find csrc tests/cuda -name "*.h" -o -name "*.c[pu]*" | xargs $(BIN)/clang-format --dry-run --Werror

test-cuda: setup
	tools/test_cuda.sh

# Stages what `python3 tools/gpu_check` needs on a GPU machine with no network, whose Python is GPU_PYTHON_VERSION.
GPU_PYTHON_VERSION ?= 3.12
gpu-files: .venv/.tools
	$(BIN)/python tools/gpu_check files --python $(GPU_PYTHON_VERSION)

gpu-rehearsal: setup
	$(BIN)/python tools/gpu_check rehearse

.venv/.tools: constraints.txt
	test -x $(BIN)/pip || { $(PYTHON) tools/check_machine.py && $(PYTHON) -m venv .venv; }
	$(INSTALL) scikit-build-core nanobind cmake ninja
	touch $@

# The dependencies come first, with nothing compiled: those that are published only as source need build isolation.
.venv/.user .venv/.dev: .venv/.tools pyproject.toml tools/open3d_requirement.py
	SKBUILD_WHEEL_CMAKE=false $(INSTALL) --editable '$($(EXTRAS)_PACKAGE)'
	touch $@

# Without build isolation, a change in csrc/ recompiles only what it touches.
.venv/.kernels: .venv/.$(EXTRAS) CMakeLists.txt tools/choose_kernels.cmake $(shell find csrc)
	PATH="$(CURDIR)/$(BIN):$$PATH" SURFEL_BUILD_KERNELS="$(KERNELS)" $(INSTALL) --no-build-isolation --no-deps --editable .
	echo "$(KERNELS)" > $@
