// L1 with D-SSIM: one kernel for the value and SSIM's slopes, and one that blurs those into the gradient.
// A row is its 3 × width interleaved floats, and a block takes a patch of them.
#include "cuda/stream.cuh"
#include "cuda/warp.cuh"

namespace surfel {
namespace {

constexpr int kPatchWidth = 32, kPatchHeight = 16;
constexpr int kStagedWidth = kPatchWidth + 3 * 2 * kWindowRadius, kStagedHeight = kPatchHeight + 2 * kWindowRadius;

// Blurs the records that read(index) gives, and calls use(index, blurred record) for each value of the block's patch.
template <template <class> class Record, class Read, class Use>
__device__ void blur_patch(int width, int height, Read read, Use use) {
  constexpr int kFields = kFieldCount<Record>;
  __shared__ float staged[kFields][kStagedHeight][kStagedWidth], across[kFields][kStagedHeight][kPatchWidth];
  const int left = blockIdx.x * kPatchWidth, top = blockIdx.y * kPatchHeight;
  auto for_each_cell = [](int columns, int rows, auto visit) {
    for (int cell = threadIdx.x; cell < columns * rows; cell += kThreads) visit(cell % columns, cell / columns);
  };

  for_each_cell(kStagedWidth, kStagedHeight, [&](int column, int row) {
    const int x = left + column - 3 * kWindowRadius, y = top + row - kWindowRadius;
    const Record<float> record =
        x >= 0 && x < width && y >= 0 && y < height ? read(size_t(y) * width + x) : Record<float>{};
    for (int field = 0; field < kFields; ++field) staged[field][row][column] = fields(record)[field];
  });
  __syncthreads();
  for_each_cell(kPatchWidth, kStagedHeight, [&](int column, int row) {
    for (int field = 0; field < kFields; ++field)
      across[field][row][column] = blur<float>([&](int tap) { return staged[field][row][column + 3 * tap]; });
  });
  __syncthreads();
  for_each_cell(kPatchWidth, kPatchHeight, [&](int column, int row) {
    if (left + column >= width || top + row >= height) return;
    Record<float> record;
    SURFEL_UNROLL
    for (int field = 0; field < kFields; ++field)
      fields(record)[field] = blur<float>([&](int tap) { return across[field][row + tap][column]; });
    use(size_t(top + row) * width + left + column, record);
  });
}

__global__ void __launch_bounds__(kThreads)
    ssim_kernel(PhotometricArrays arrays, PhotometricWeights weights, SsimSlopes<float>* slopes, float* block_losses) {
  auto moments = [&](size_t index) {
    return moments_of(arrays.render[index], photo_value<float>(arrays.photo[index]));
  };
  float loss = 0;
  blur_patch<Moments>(3 * arrays.width, arrays.height, moments, [&](size_t index, const Moments<float>& means) {
    const Moments<float> own = moments(index);
    loss += photometric_loss(weights, own.render, own.photo, ssim(means, weights.c2, slopes[index]));
  });
  store_block_sum(loss, block_losses + blockIdx.y * gridDim.x + blockIdx.x);
}

__global__ void __launch_bounds__(kThreads)
    ssim_gradient_kernel(PhotometricArrays arrays, PhotometricWeights weights, const SsimSlopes<float>* slopes) {
  auto read = [&](size_t index) { return slopes[index]; };
  blur_patch<SsimSlopes>(3 * arrays.width, arrays.height, read, [&](size_t index, const SsimSlopes<float>& blurred) {
    const float photo = photo_value<float>(arrays.photo[index]);
    arrays.gradient[index] = photometric_gradient(weights, arrays.render[index], photo, blurred);
  });
}

}  // namespace

void image_loss(const Runtime& runtime, const PhotometricArrays& arrays, const PhotometricWeights& weights) {
  const Stream stream(runtime);
  const dim3 grid(divide_up(3 * arrays.width, kPatchWidth), divide_up(arrays.height, kPatchHeight));
  auto* slopes = runtime.allocate<SsimSlopes<float>>(size_t(3) * arrays.width * arrays.height);
  float* block_losses = runtime.allocate<float>(grid.x * grid.y);
  stream.launch(ssim_kernel, grid, kThreads, arrays, weights, slopes, block_losses);
  stream.launch(ssim_gradient_kernel, grid, kThreads, arrays, weights, slopes);
  stream.sum(block_losses, grid.x * grid.y, arrays.loss);
}

}  // namespace surfel
