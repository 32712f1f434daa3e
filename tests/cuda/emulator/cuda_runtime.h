// Stands in for CUDA's header, so that the real .cu files compile as C++ and run on one CPU thread.
//
// Blocks run one after another, and each of a block's threads is a fiber that runs until it meets a barrier, a vote or
// a shuffle. One that not all its named lanes reach, at the same line, fails the launch. Blocks and threads run in
// a shuffled order, so that a missing barrier gives wrong or unrepeatable results.
#pragma once

#include <cuda.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1) : x(x), y(y), z(1) {}
};
inline dim3 threadIdx, blockIdx, blockDim, gridDim;

enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration, cudaErrorLaunchFailure };
enum cudaMemcpyKind { cudaMemcpyDeviceToHost };
constexpr int cudaEnableDefault = 0;
using cudaStream_t = void*;
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

namespace emulator {

constexpr unsigned kWholeBlock = 0;  // in place of a mask of lanes
constexpr size_t kStackBytes = 256 << 10;

struct Fiber {
  void* resume[5];
  enum { kNew, kReady, kWaiting, kDone } state;
  unsigned lanes;
  int line;
  uint32_t offered;
};

inline Fiber fibers[1024];
inline uint32_t exchanged[1024];
inline void* scheduler[5];
inline std::function<void()> kernel_call;
inline std::mt19937 random;
extern "C" {
__attribute__((visibility("default"), used)) inline int emulator_synchronisations = 0;
}

// swapcontext makes a system call, and under AddressSanitizer clears a whole stack's shadow: a thousand times the cost.
__attribute__((noinline, no_sanitize_address)) inline void jump(void** to) { __builtin_longjmp(to, 1); }
__attribute__((noinline, no_sanitize_address)) inline void switch_to(void** from, void** to) {
  if (!__builtin_setjmp(from)) jump(to);
}

inline void run_thread() {
  for (Fiber& fiber = fibers[threadIdx.x];; switch_to(fiber.resume, scheduler)) {
    kernel_call();
    fiber.state = Fiber::kDone;
  }
}

__attribute__((noinline, no_sanitize_address)) inline void start_thread() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0,
                      kStackBytes};
  makecontext(&context, run_thread, 0);
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

// Waits for `lanes`, and returns what the lanes of this thread's warp offered.
inline const uint32_t* meet(unsigned lanes, uint32_t offered, int line) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = Fiber::kWaiting, fiber.lanes = lanes, fiber.line = line, fiber.offered = offered;
  switch_to(fiber.resume, scheduler);
  return exchanged + threadIdx.x / 32 * 32;
}

// Frees the group that `thread` waits for, if all of it has come.
inline bool release(unsigned thread) {
  const Fiber waiter = fibers[thread];
  const bool block = waiter.lanes == kWholeBlock;
  const unsigned begin = block ? 0 : thread / 32 * 32, end = block ? blockDim.x : begin + 32;
  auto named = [&](unsigned other) { return block || waiter.lanes >> other % 32 & 1; };
  for (unsigned other = begin; other < end; ++other) {
    const Fiber& fiber = fibers[other];
    const bool arrived = fiber.state == Fiber::kWaiting && fiber.lanes == waiter.lanes && fiber.line == waiter.line;
    if (named(other) ? !arrived : other == thread) return false;
  }
  for (unsigned other = begin; other < end; ++other)
    if (named(other)) fibers[other].state = Fiber::kReady, exchanged[other] = fibers[other].offered;
  return true;
}

inline std::vector<unsigned> shuffled(unsigned count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  return order;
}

inline bool run_block(const std::vector<unsigned>& threads) {
  for (unsigned thread : threads)
    if (fibers[thread].state == Fiber::kDone) fibers[thread].state = Fiber::kReady;
  for (bool progress = true; progress;) {
    for (unsigned thread : threads) {
      threadIdx.x = thread;
      if (fibers[thread].state == Fiber::kNew)
        start_thread();
      else if (fibers[thread].state == Fiber::kReady)
        switch_to(scheduler, fibers[thread].resume);
    }
    progress = false;
    for (unsigned thread : threads) progress |= fibers[thread].state == Fiber::kWaiting && release(thread);
  }
  bool finished = true;
  for (unsigned thread : threads)
    if (fibers[thread].state == Fiber::kWaiting) fibers[thread].state = Fiber::kNew, finished = false;
  return finished;
}

}  // namespace emulator

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  gridDim = config->gridDim, blockDim = config->blockDim;
  if (!gridDim.x || !gridDim.y || gridDim.y > 65535 || !blockDim.x || blockDim.x > 1024)
    return cudaErrorInvalidConfiguration;
  emulator::kernel_call = [&] { kernel(arguments...); };
  const std::vector<unsigned> threads = emulator::shuffled(blockDim.x);
  for (unsigned block : emulator::shuffled(gridDim.x * gridDim.y)) {
    blockIdx = dim3(block % gridDim.x, block / gridDim.x);
    if (!emulator::run_block(threads)) return cudaErrorLaunchFailure;
  }
  return cudaSuccess;
}

inline const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorLaunchFailure ? "not all named lanes reached a barrier or shuffle" : "invalid launch";
}
inline cudaError_t cudaSetDevice(int device) { return cuCtxSetCurrent(&emulator::contexts[device]), cudaSuccess; }
inline cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, int) {
  if (!std::strcmp(name, "cuCtxGetCurrent")) *function = reinterpret_cast<void*>(cuCtxGetCurrent);
  if (!std::strcmp(name, "cuCtxSetCurrent")) *function = reinterpret_cast<void*>(cuCtxSetCurrent);
  return cudaSuccess;
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return ++emulator::emulator_synchronisations, cudaSuccess; }
inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t count, cudaStream_t) {
  return std::memset(to, byte, count), cudaSuccess;
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t count, cudaMemcpyKind, cudaStream_t) {
  return std::memcpy(to, from, count), cudaSuccess;
}

inline void __syncthreads(int line = __builtin_LINE()) { emulator::meet(emulator::kWholeBlock, 0, line); }
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  emulator::meet(emulator::kWholeBlock, vote, line);
  return std::any_of(emulator::exchanged, emulator::exchanged + blockDim.x, [](uint32_t each) { return each; });
}
inline void __syncwarp(unsigned lanes = ~0u, int line = __builtin_LINE()) { emulator::meet(lanes, 0, line); }

template <class T>
T __shfl_sync(unsigned lanes, T value, int source, int line = __builtin_LINE()) {
  uint32_t words[sizeof(T) / 4];  // as on a GPU, a wide value takes a shuffle for each word
  std::memcpy(words, &value, sizeof value);
  for (uint32_t& word : words) word = emulator::meet(lanes, word, line)[source % 32];
  return __builtin_bit_cast(T, words);
}
template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int distance, int line = __builtin_LINE()) {
  return __shfl_sync(lanes, value, threadIdx.x ^ distance, line);
}
inline unsigned __ballot_sync(unsigned lanes, int vote, int line = __builtin_LINE()) {
  const uint32_t* votes = emulator::meet(lanes, vote != 0, line);
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; ++lane) ballot |= (votes[lane] & 1) << lane;
  return ballot & lanes;
}
inline int __any_sync(unsigned lanes, int vote, int line = __builtin_LINE()) {
  return __ballot_sync(lanes, vote, line) != 0;
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
