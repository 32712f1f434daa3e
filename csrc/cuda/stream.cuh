// The host's side of a call: torch's device and stream, launches, and the few steps that all stages share.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "cuda/frame.h"

namespace surfel {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

// Makes a device the current one for as long as it lives. It then puts back the thread's context, not its device: a
// thread that has none counts as being on GPU 0, and going back to that would make a context there.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device) {
    static const auto get_current = from_driver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
    static const auto set_current = from_driver<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
    set_current_ = set_current;
    if (get_current(&previous_) != CUDA_SUCCESS) previous_ = nullptr;
    check(cudaSetDevice(device));
  }
  DeviceGuard(const DeviceGuard&) = delete;
  ~DeviceGuard() { set_current_(previous_); }

 private:
  // Found at run time, so that the module also loads where there is no driver.
  template <class Function>
  static Function* from_driver(const char* name) {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
#else
    check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
#endif
    if (!function) throw std::runtime_error(std::string("CUDA: the driver has no ") + name);
    return reinterpret_cast<Function*>(function);
  }

  decltype(cuCtxSetCurrent)* set_current_;
  CUcontext previous_;
};

class Stream {
 public:
  const Runtime& runtime;

  explicit Stream(const Runtime& runtime)
      : runtime(runtime), handle_(static_cast<cudaStream_t>(runtime.stream)), guard_(runtime.device) {}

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
  DeviceGuard guard_;
};

}  // namespace surfel
