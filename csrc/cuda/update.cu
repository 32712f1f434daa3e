// Adam and the densification statistic. Neither changes anything once a step has overflowed its budget.
#include "cuda/stream.cuh"
#include "cuda/warp.cuh"

namespace surfel {
namespace {

__device__ bool held_back(const Budget::Status* status) { return status && status->overflow_step; }

__global__ void adam_kernel(AdamArrays arrays, const Budget::Status* status) {
  const uint32_t index = thread_index(), column = index % kShFloats;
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

void adam_step(const Runtime& runtime, const AdamArrays& arrays) {
  Stream(runtime).launch_over(adam_kernel, arrays.count, kThreads, arrays, runtime.budget.status);
}

void update_statistics(const Runtime& runtime, const float* screen_gradients, const int32_t* radii, float* statistics,
                       int count) {
  Stream(runtime).launch_over(statistics_kernel, count, kThreads, screen_gradients, radii, statistics, count,
                              runtime.budget.status);
}

}  // namespace surfel
