// Exposure compensation: warps sum the brightness, one more warp sums their sums, and each pixel takes the gains.
#include "cuda/stream.cuh"
#include "cuda/warp.cuh"

namespace surfel {
namespace {

constexpr int kPixelsPerWarp = 32 * kWarp;

__device__ Brightness sum_over_warp(Brightness sums) {
  for (int distance = kWarp / 2; distance; distance /= 2) {
    SURFEL_UNROLL
    for (int channel = 0; channel < 3; ++channel) {
      sums.render[channel] += __shfl_xor_sync(kAllLanes, sums.render[channel], distance);
      sums.photo[channel] += __shfl_xor_sync(kAllLanes, sums.photo[channel], distance);
    }
  }
  return sums;
}

__global__ void brightness_kernel(ExposureArrays arrays, Brightness* parts) {
  const int64_t begin = int64_t(blockIdx.x) * kPixelsPerWarp;
  Brightness sums{};
  for (int64_t pixel = begin + threadIdx.x; pixel < begin + kPixelsPerWarp && pixel < arrays.pixels; pixel += kWarp)
    arrays.measure(pixel, sums);
  sums = sum_over_warp(sums);
  if (threadIdx.x == 0) parts[blockIdx.x] = sums;
}

__global__ void gains_kernel(const Brightness* parts, int count, float* gains) {
  Brightness sums{};
  for (int part = threadIdx.x; part < count; part += kWarp) sums.add(parts[part]);
  sums = sum_over_warp(sums);
  if (threadIdx.x > 0) return;
  SURFEL_UNROLL
  for (int channel = 0; channel < 3; ++channel) gains[channel] = sums.gain(channel);
}

__global__ void expose_kernel(ExposureArrays arrays) {
  if (thread_index() < arrays.pixels) arrays.expose(thread_index());
}

__global__ void expose_backward_kernel(ExposureGradients arrays) {
  if (thread_index() < arrays.pixels) arrays.pass_back(thread_index());
}

}  // namespace

void expose(const Runtime& runtime, const ExposureArrays& arrays) {
  const Stream stream(runtime);
  const int count = divide_up(arrays.pixels, kPixelsPerWarp);
  Brightness* parts = runtime.allocate<Brightness>(count);
  stream.launch(brightness_kernel, count, kWarp, arrays, parts);
  stream.launch(gains_kernel, 1, kWarp, parts, count, arrays.gains);
  stream.launch_over(expose_kernel, arrays.pixels, kThreads, arrays);
}

void expose_backward(const Runtime& runtime, const ExposureGradients& arrays) {
  Stream(runtime).launch_over(expose_backward_kernel, arrays.pixels, kThreads, arrays);
}

}  // namespace surfel
