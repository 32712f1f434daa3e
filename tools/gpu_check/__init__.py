"""Checks and times the CUDA kernels on a GPU machine with no network. See docs/cuda.md."""
