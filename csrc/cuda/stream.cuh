// The host's side of a call: torch's device and stream, launches, and the few steps that all stages share.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "cuda/frame.h"

namespace surfel {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

// Makes the runtime's device the current one for as long as it lives.
class Stream {
 public:
  const Runtime& runtime;

  explicit Stream(const Runtime& runtime) : runtime(runtime), handle_(static_cast<cudaStream_t>(runtime.stream)) {
    check(cudaGetDevice(&previous_device_));
    check(cudaSetDevice(runtime.device));
  }
  Stream(const Stream&) = delete;
  ~Stream() {
    if (previous_device_ != runtime.device) cudaSetDevice(previous_device_);
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), dim3 grid, int threads, const Arguments&... arguments) const {
    if (grid.x == 0) return;
    cudaLaunchConfig_t config{};
    config.gridDim = grid;
    config.blockDim = dim3(threads);
    config.stream = handle_;
    check(cudaLaunchKernelEx(&config, kernel, arguments...));
  }

  // One thread for each of `count` items, which `thread_index` numbers.
  template <class Kernel, class... Arguments>
  void launch_over(Kernel kernel, int64_t count, int threads, const Arguments&... arguments) const {
    launch(kernel, dim3(divide_up(count, threads)), threads, arguments...);
  }

  void clear(void* memory, size_t bytes) const {
    if (bytes) check(cudaMemsetAsync(memory, 0, bytes, handle_));
  }

  // Returns 0 … count − 1 in the order of the low `bits` of `keys`, ties as they stand. Points `keys` at them, sorted.
  uint32_t* sort(uint32_t*& keys, int count, int bits, Lifetime lifetime) const;

  // Replaces each value by the sum of those before it.
  void scan(int64_t* values, int count) const;

  // The size for a buffer whose need is known only on the device. Without a budget this waits for it. With one it
  // does not: the size may then be too small, which the kernels must check, and which the budget's status records.
  int64_t capacity(Budget::Buffer buffer, const int64_t* need) const;

  // Adds up the blocks' partial sums, in a fixed order.
  void sum(const float* partial_sums, int count, float* total) const;

 private:
  cudaStream_t handle_;
  int previous_device_;
};

}  // namespace surfel
