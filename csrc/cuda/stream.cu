#include <cub/cub.cuh>

#include "cuda/stream.cuh"
#include "cuda/warp.cuh"

namespace surfel {
namespace {

__global__ void count_up(uint32_t* values, int count) {
  if (thread_index() < count) values[thread_index()] = thread_index();
}

__global__ void record_need(Budget budget, Budget::Buffer buffer, const int64_t* need) {
  Budget::Status& status = *budget.status;
  if (*need > status.needs[buffer]) status.needs[buffer] = *need;
  if (*need > budget.capacities[buffer] && !status.overflow_step) status.overflow_step = budget.step;
}

__global__ void sum_all(const float* values, int count, float* total) {
  float sum = 0;
  for (int index = threadIdx.x; index < count; index += kThreads) sum += values[index];
  store_block_sum(sum, total);
}

// CUB is called twice: to ask how much memory it needs, and with that memory.
template <class Call>
void run_cub(const Runtime& runtime, Call call) {
  size_t bytes = 0;
  check(call(nullptr, bytes));
  check(call(runtime.allocate<uint8_t>(bytes + 1, Lifetime::kCall), bytes));
}

}  // namespace

uint32_t* Stream::sort(uint32_t*& keys, int count, int bits, Lifetime lifetime) const {
  uint32_t* indices = runtime.allocate<uint32_t>(count, Lifetime::kCall);
  uint32_t* sorted_keys = runtime.allocate<uint32_t>(count, Lifetime::kCall);
  uint32_t* order = runtime.allocate<uint32_t>(count, lifetime);
  if (count == 0) return order;
  launch_over(count_up, count, kThreads, indices, count);
  run_cub(runtime, [&](void* memory, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, keys, sorted_keys, indices, order, count, 0, bits, handle_);
  });
  keys = sorted_keys;
  return order;
}

void Stream::scan(int64_t* values, int count) const {
  run_cub(runtime, [&](void* memory, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(memory, bytes, values, values, count, handle_);
  });
}

int64_t Stream::capacity(Budget::Buffer buffer, const int64_t* need) const {
  if (runtime.budget.status) {
    launch(record_need, 1, 1, runtime.budget, buffer, need);
    return runtime.budget.capacities[buffer];
  }
  int64_t exact;
  check(cudaMemcpyAsync(&exact, need, sizeof exact, cudaMemcpyDeviceToHost, handle_));
  check(cudaStreamSynchronize(handle_));
  return exact;
}

void Stream::sum(const float* partial_sums, int count, float* total) const {
  launch(sum_all, 1, kThreads, partial_sums, count, total);
}

}  // namespace surfel
