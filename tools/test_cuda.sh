#!/usr/bin/env bash
# Checks the CUDA kernels without a GPU: compiles them and prints their registers and spills, then runs them on the
# emulator under AddressSanitizer. Arguments go to pytest. Needs Linux, GCC and nvcc.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PWD/.venv/bin:$PATH"

echo "Kernels for sm_90:"
printf '%s\n' csrc/cuda/*.cu |
  xargs -n 1 nvcc -std=c++17 -O3 --ftz=true -arch=sm_90 -Werror all-warnings -Xptxas -v -I csrc -cubin -o /dev/null 2>&1 |
  c++filt --no-params |
  awk '/error/ { print }
       /Function properties/ { name = $0; sub(/.*properties for /, "", name); gsub(/surfel::|\(anonymous namespace\)::/, "", name) }
       /stack frame/ { stack = $1; spills = $5 }
       /Used [0-9]+ registers/ && name !~ /cub::/ { printf "  %-32s %3d registers, %3d bytes of stack, %3d spilled\n", name, $5, stack, spills }'

cmake -S . -B build/emulator -G Ninja --log-level=WARNING -DSURFEL_EMULATOR=ON -DCMAKE_CXX_COMPILER=g++ \
  -DPython_EXECUTABLE="$(command -v python)" -Dnanobind_DIR="$(python -m nanobind --cmake_dir)"
cmake --build build/emulator -- --quiet

# Fresh memory is filled with NaNs, so that reading it shows. Python itself leaks.
ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:malloc_fill_byte=255:max_malloc_fill_size=1000000000 \
  LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
  PYTHONPATH=build/emulator/tests/cuda python -m pytest --backend emulated --capture=sys "$@"
