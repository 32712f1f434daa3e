// Adam and the densification statistic: single passes, bound by memory.
#include "cpu/parallel.h"
#include "kernels.h"

namespace surfel {
namespace {

void update_tensor(const AdamArrays& shared) {
  float rates[kShFloats];
  for (int column = 0; column < kShFloats; ++column) rates[column] = shared.rate_at(column);

  parallel_chunks(shared.count, 1024 * kShFloats, [&](int64_t begin, int64_t end) {
    const AdamArrays arrays = shared;
    int64_t row = begin;
    for (; row + kShFloats <= end; row += kShFloats) {
      for (int column = 0; column < arrays.active; column += kLanes) {
        const int64_t at = row + column;
        Pack value = load(arrays.values + at), mean = load(arrays.means + at), variance = load(arrays.variances + at);
        adam_update(arrays.bias, load(rates + column), load(arrays.gradients + at), value, mean, variance);
        store(arrays.values + at, value), store(arrays.means + at, mean), store(arrays.variances + at, variance);
      }
    }
    for (int64_t at = row; at < end; ++at)
      adam_update(arrays.bias, rates[at - row], arrays.gradients[at], arrays.values[at], arrays.means[at],
                  arrays.variances[at]);
  });
}

}  // namespace

void adam_step(const Runtime&, const std::vector<AdamArrays>& tensors) {
  for (const AdamArrays& arrays : tensors) update_tensor(arrays);
}

void update_statistics(const Runtime&, const float* screen_gradients, const int32_t* radii, float* statistics,
                       int count) {
  parallel_chunks(count, 16384, [&](int64_t begin, int64_t end) {
    for (int64_t surfel = begin; surfel < end; ++surfel)
      add_to_statistic(screen_gradients + 2 * surfel, radii[surfel], statistics + 2 * surfel);
  });
}

}  // namespace surfel
