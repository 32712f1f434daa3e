// Adam and the densification statistic. Neither changes anything once a step has overflowed its budget.
#include "cuda/stream.cuh"
#include "cuda/warp.cuh"

namespace surfel {
namespace {

__device__ bool held_back(const Budget::Status* status) { return status && status->overflow_step; }

// The tensors of one launch. Each has whole blocks, which end before its `ends`.
struct AdamBatch {
  static constexpr int kCount = 8;

  AdamArrays tensors[kCount];
  uint32_t ends[kCount];
};

__global__ void adam_kernel(AdamBatch batch, const Budget::Status* status) {
  // Constant indices keep the batch out of local memory.
  AdamArrays arrays = batch.tensors[0];
  uint32_t first_block = 0;
  SURFEL_UNROLL
  for (int tensor = 1; tensor < AdamBatch::kCount; ++tensor)
    if (blockIdx.x >= batch.ends[tensor - 1]) arrays = batch.tensors[tensor], first_block = batch.ends[tensor - 1];
  const int64_t index = int64_t(blockIdx.x - first_block) * kThreads + threadIdx.x;
  const uint32_t column = uint32_t(index) % kShFloats;
  if (index >= arrays.count || int(column) >= arrays.active) return;
  float value = arrays.values[index], mean = arrays.means[index], variance = arrays.variances[index];
  adam_update(arrays.bias, arrays.rate_at(column), arrays.gradients[index], value, mean, variance);
  if (held_back(status)) return;
  arrays.values[index] = value, arrays.means[index] = mean, arrays.variances[index] = variance;
}

__global__ void statistics_kernel(const float* screen_gradients, const int32_t* radii, float* statistics, int count,
                                  const Budget::Status* status) {
  const int64_t surfel = thread_index();
  if (surfel < count && !held_back(status))
    add_to_statistic(screen_gradients + 2 * surfel, radii[surfel], statistics + 2 * surfel);
}

}  // namespace

void adam_step(const Runtime& runtime, const std::vector<AdamArrays>& tensors) {
  const Stream stream(runtime);
  for (size_t first = 0; first < tensors.size(); first += AdamBatch::kCount) {
    AdamBatch batch{};
    uint32_t blocks = 0;
    for (size_t at = 0; at < AdamBatch::kCount; ++at) {
      if (first + at < tensors.size()) batch.tensors[at] = tensors[first + at];
      batch.ends[at] = blocks += divide_up(batch.tensors[at].count, kThreads);
    }
    stream.launch(adam_kernel, blocks, kThreads, batch, runtime.budget.status);
  }
}

void update_statistics(const Runtime& runtime, const float* screen_gradients, const int32_t* radii, float* statistics,
                       int count) {
  Stream(runtime).launch_over(statistics_kernel, count, kThreads, screen_gradients, radii, statistics, count,
                              runtime.budget.status);
}

}  // namespace surfel
