// Normal consistency: each pixel finds its term and what it owes its four neighbours, and then collects from them.
#include "cuda/stream.cuh"
#include "cuda/warp.cuh"

namespace surfel {
namespace {

__global__ void __launch_bounds__(kThreads)
    normal_kernel(NormalLossArrays arrays, Camera camera, NormalLossOptions options, Neighbours<float>* sent,
                  float* block_losses) {
  const int index = thread_index(), x = index % camera.width, y = index / camera.width;
  float loss = 0;
  if (y < camera.height) {
    const bool interior = x > 0 && x < camera.width - 1 && y > 0 && y < camera.height - 1;
    auto depth = [&](int step) {
      return interior ? surface_depth(options, arrays.depth[index + step], arrays.alpha[index + step]) : 0.f;
    };
    const NormalTerm<float> term = normal_term<float>(
        options, camera, x, y, interior, {depth(-1), depth(1), depth(-camera.width), depth(camera.width)},
        arrays.alpha[index], reinterpret_cast<const Vec3<float>*>(arrays.normal)[index]);
    reinterpret_cast<Vec3<float>*>(arrays.by_normal)[index] = term.by_normal;
    sent[index] = term.by_depth;
    loss = term.loss;
  }
  store_block_sum(loss, block_losses + blockIdx.x);
}

__global__ void collect_kernel(NormalLossArrays arrays, Camera camera, NormalLossOptions options,
                               const Neighbours<float>* sent) {
  const int index = thread_index(), x = index % camera.width, y = index / camera.width;
  if (y >= camera.height) return;
  const float received = (x + 1 < camera.width ? sent[index + 1].left : 0.f) + (x > 0 ? sent[index - 1].right : 0.f) +
                         (y + 1 < camera.height ? sent[index + camera.width].up : 0.f) +
                         (y > 0 ? sent[index - camera.width].down : 0.f);
  const DepthGradient<float> gradient =
      surface_depth_backward(options, received, arrays.depth[index], arrays.alpha[index]);
  arrays.by_depth[index] = gradient.depth;
  arrays.by_alpha[index] = gradient.alpha;
}

}  // namespace

void normal_loss(const Runtime& runtime, const NormalLossArrays& arrays, const Camera& camera,
                 const NormalLossOptions& options) {
  const Stream stream(runtime);
  const int pixels = camera.width * camera.height, blocks = divide_up(pixels, kThreads);
  auto* sent = runtime.allocate<Neighbours<float>>(pixels);
  float* block_losses = runtime.allocate<float>(blocks);
  stream.launch(normal_kernel, blocks, kThreads, arrays, camera, options, sent, block_losses);
  stream.launch(collect_kernel, blocks, kThreads, arrays, camera, options, sent);
  stream.sum(block_losses, blocks, arrays.loss);
}

}  // namespace surfel
