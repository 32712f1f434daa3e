// The costs of planes, with one thread for each pixel.
#include "cuda/image_lanes.cuh"
#include "cuda/stream.cuh"
#include "cuda/warp.cuh"

namespace surfel {
namespace {

__global__ void __launch_bounds__(kThreads) plane_costs_kernel(StereoArrays arrays, StereoOptions options) {
  const int index = thread_index(), width = options.camera.width;
  if (index / width < options.camera.height)
    StereoPixels<ThreadLane>{arrays, options, index % width, index / width}.score();
}

}  // namespace

void plane_costs(const Runtime& runtime, const StereoArrays& arrays, const StereoOptions& options) {
  const int blocks = divide_up(options.camera.width * options.camera.height, kThreads);
  Stream(runtime).launch(plane_costs_kernel, blocks, kThreads, arrays, options);
}

}  // namespace surfel
