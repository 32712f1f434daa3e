// Multi-view consistency: one kernel for each of its three passes, and one thread for each pixel.
#include "cuda/image_lanes.cuh"
#include "cuda/stream.cuh"
#include "cuda/warp.cuh"

namespace surfel {
namespace {

enum class Pass { kWarp, kCompare, kCollect };

template <Pass pass>
__global__ void __launch_bounds__(kThreads)
    multiview_kernel(MultiviewArrays arrays, MultiviewOptions options, MultiviewPlanes planes, float* block_losses) {
  const int index = thread_index();
  const MultiviewPixels<ThreadLane> pixel{arrays, options, planes, index % options.camera.width,
                                          index / options.camera.width};
  const bool inside = pixel.y < options.camera.height;
  if constexpr (pass == Pass::kCompare) store_block_sum(inside ? pixel.compare() : 0.f, block_losses + blockIdx.x);
  if (pass == Pass::kWarp && inside) pixel.warp();
  if (pass == Pass::kCollect && inside) pixel.collect();
}

}  // namespace

void multiview_loss(const Runtime& runtime, const MultiviewArrays& arrays, const MultiviewOptions& options) {
  const Stream stream(runtime);
  const int blocks = divide_up(options.camera.width * options.camera.height, kThreads);
  MultiviewPlanes planes = MultiviewPlanes::laid_out(options.camera);
  planes.values = runtime.allocate<float>(MultiviewPlanes::kCount * planes.size);
  stream.clear(planes.values, MultiviewPlanes::kCount * planes.size * sizeof(float));
  float* block_losses = runtime.allocate<float>(blocks);
  stream.launch(multiview_kernel<Pass::kWarp>, blocks, kThreads, arrays, options, planes, block_losses);
  stream.launch(multiview_kernel<Pass::kCompare>, blocks, kThreads, arrays, options, planes, block_losses);
  stream.launch(multiview_kernel<Pass::kCollect>, blocks, kThreads, arrays, options, planes, block_losses);
  stream.sum(block_losses, blocks, arrays.loss);
}

}  // namespace surfel
