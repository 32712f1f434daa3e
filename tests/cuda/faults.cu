// Kernels with one planted fault each, which the emulator must catch. The program's argument picks one.
#include <cuda_runtime.h>

#include <cstdio>
#include <string>

__global__ void reverse(int* values, char fault) {
  __shared__ int staged[64];
  if (fault == 'e' && threadIdx.x == 40) return;
  staged[threadIdx.x + (fault == 's')] = values[threadIdx.x + (fault == 'g')];
  if (fault == 'd' && threadIdx.x % 2) __shfl_sync(~0u, 0, 0);
  if (fault != 'r') __syncthreads();
  values[threadIdx.x] = __shfl_xor_sync(~0u, staged[63 - threadIdx.x], 1);
}

int main(int, char** arguments) {
  std::vector<int> values(64);
  std::iota(values.begin(), values.end(), 1);
  const cudaLaunchConfig_t config{1, 64, nullptr};
  const cudaError_t status = cudaLaunchKernelEx(&config, reverse, values.data(), arguments[1][0]);
  if (status != cudaSuccess) return std::fputs(cudaGetErrorString(status), stderr), 1;
  for (int index = 0; index < 64; ++index)
    if (values[index] != 64 - (index ^ 1)) return std::fputs("wrong result", stderr), 1;
}
