// The two calls of CUB that the kernels make, as its documentation defines them.
#pragma once

#include <cuda_runtime.h>

namespace cub {

struct DeviceRadixSort {
  static cudaError_t SortPairs(void* memory, size_t& bytes, const uint32_t* keys, uint32_t* sorted_keys,
                               const uint32_t* values, uint32_t* sorted_values, int count, int begin_bit, int end_bit,
                               cudaStream_t) {
    if (!memory) return bytes = count * sizeof(int), cudaSuccess;
    auto digits = [&](int index) { return keys[index] << (32 - end_bit) >> (32 - end_bit + begin_bit); };
    int* order = static_cast<int*>(memory);
    std::iota(order, order + count, 0);
    std::stable_sort(order, order + count, [&](int a, int b) { return digits(a) < digits(b); });
    for (int at = 0; at < count; ++at) sorted_keys[at] = keys[order[at]], sorted_values[at] = values[order[at]];
    return cudaSuccess;
  }
};

struct DeviceScan {
  static cudaError_t ExclusiveSum(void* memory, size_t& bytes, const int64_t* values, int64_t* sums, int count,
                                  cudaStream_t) {
    if (!memory) return bytes = 1, cudaSuccess;
    int64_t sum = 0;
    for (int at = 0; at < count; ++at) {
      const int64_t value = values[at];
      sums[at] = sum, sum += value;
    }
    return cudaSuccess;
  }
};

}  // namespace cub
