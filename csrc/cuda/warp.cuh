// What the lanes of a warp, or the threads of a block, do together. All of them must make each call.
#pragma once

#include <cuda_runtime.h>

#include "cuda/frame.h"

namespace surfel {

constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kThreads = 256;  // in the kernels that are not one warp to a block

__device__ inline int64_t thread_index() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline int lane_index() { return threadIdx.x % kWarp; }

// Another numbering of the threads, in which neighbours fall to different blocks. Large surfels come in crowds, by
// depth and by age, and this keeps one warp from getting a whole crowd.
__device__ inline int64_t dealt_index() { return int64_t(threadIdx.x) * gridDim.x + blockIdx.x; }

// Calls visit(lane) for each lane that voted yes, lowest first.
template <class Visit>
__device__ void for_each_voter(bool vote, Visit visit) {
  for (unsigned lanes = __ballot_sync(kAllLanes, vote); lanes; lanes &= lanes - 1) visit(__ffs(lanes) - 1);
}

template <class Combine>
__device__ float warp_reduce(float value, Combine combine) {
  SURFEL_UNROLL
  for (int distance = kWarp / 2; distance; distance /= 2)
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  return value;
}

__device__ inline float warp_sum(float value) {
  return warp_reduce(value, [](float a, float b) { return a + b; });
}

// Sums each of `count` values over the warp, and leaves each sum with one lane. At each stage a lane hands half its
// values to a partner, so 20 sums take 21 shuffles where plain reductions would take 100.
template <int count, int distance = kWarp / 2>
struct TransposingSum {
  static constexpr int kHalf = (count + 1) / 2;
  using Rest = TransposingSum<kHalf, distance / 2>;

  // Which sum this lane gets, or -1.
  __device__ static int index() {
    const int rest = Rest::index(), own = rest + (lane_index() & distance ? kHalf : 0);
    return rest >= 0 && own < count ? own : -1;
  }

  // Overwrites `values`.
  __device__ static float of(float* values) {
    const bool upper = lane_index() & distance;
    SURFEL_UNROLL
    for (int at = 0; at < kHalf; ++at) {
      const float low = values[at], high = at + kHalf < count ? values[at + kHalf] : 0.f;
      values[at] = (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, distance);
    }
    return Rest::of(values);
  }
};

template <>
struct TransposingSum<1, 0> {
  __device__ static int index() { return 0; }
  __device__ static float of(float* values) { return values[0]; }
};

using GradientSum = TransposingSum<kFieldCount<SplatGradient>>;

// For a block of kThreads, once in a kernel.
__device__ inline void store_block_sum(float value, float* total) {
  __shared__ float warp_sums[kThreads / kWarp];
  value = warp_sum(value);
  if (lane_index() == 0) warp_sums[threadIdx.x / kWarp] = value;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int warp = 1; warp < kThreads / kWarp; ++warp) value += warp_sums[warp];
  *total = value;
}

}  // namespace surfel
