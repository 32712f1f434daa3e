// The per-surfel stages: a thread to a surfel, and a warp to a block.
#include "cuda/stream.cuh"
#include "cuda/warp.cuh"

namespace surfel {
namespace {

// A surfel with more slots than the first is summed by its whole warp, and with more than the second by a block.
constexpr uint32_t kMaxSlotsAlone = 32, kMaxSlotsInWarp = 256;

// The warp's SH rows pass through shared memory, so that global memory is read and written in whole lines.
// The odd stride puts each lane's row in other banks.
using ShRows = float[kWarp][kShFloats + 1];

// Calls visit(row, column, index in the SH array) for this lane's share of the warp's rows.
template <class Visit>
__device__ void for_each_sh_value(Visit visit) {
  __syncwarp();
  SURFEL_UNROLL
  for (int turn = 0; turn < kShFloats; ++turn) {
    const int at = turn * kWarp + lane_index();
    visit(at / kShFloats, at % kShFloats, size_t(blockIdx.x) * kWarp * kShFloats + at);
  }
  __syncwarp();
}

__device__ void load_sh(const float* __restrict__ sh, int degree, bool wanted, ShRows& rows) {
  const unsigned lanes = __ballot_sync(kAllLanes, wanted);
  const int active = 3 * sh_coefficients(degree);
  for_each_sh_value([&](int row, int column, size_t index) {
    rows[row][column] = (lanes >> row & 1) && column < active ? sh[index] : 0.f;
  });
}

template <Primitive primitive>
__device__ Parameters<float> load_small(const SurfelArrays& arrays, size_t index) {
  Parameters<float> surfel;
  arrays.for_each_small<primitive>([&](const float* array, int width, int first) {
    for (int field = 0; field < width; ++field) fields(surfel)[first + field] = array[index * width + field];
  });
  return surfel;
}

template <Primitive primitive>
__global__ void __launch_bounds__(kWarp)
    project_kernel(SurfelArrays surfels, RenderOptions options, Frame frame, int32_t* radii, uint32_t* depth_keys) {
  __shared__ ShRows sh;
  const int index = thread_index();
  Parameters<float> surfel;
  Projected<float> projected;
  bool drawn = false;
  if (index < surfels.count) {
    surfel = load_small<primitive>(surfels, index);
    project<primitive>(surfel, options.camera, options.rules, projected);
    drawn = projected.footprint.right > 0.f;
    radii[index] = int32_t(projected.footprint.radius);
    depth_keys[index] = drawn ? __float_as_uint(projected.splat.depth) : kNotDrawn;
  }
  load_sh(surfels.sh, options.sh_degree, drawn, sh);
  if (!drawn) return;
  projected.splat.color = sh_color(options.sh_degree, sh[lane_index()], view_offset(surfel, options.camera));
  frame.projected[index] = projected;
}

// Adds every `stride`-th written slot of the range, from its `first`. Returns whether there was one.
__device__ bool add_slots(const Slots& slots, SlotRange range, int first, int stride, SplatGradient<float>& sums) {
  bool any = false;
  for (uint32_t slot = range.first + first; slot < range.first + range.count; slot += stride) {
    if (!(slots.written[slot] & Slots::kByTile)) continue;
    any = true;
    const SplatGradient<float> gradient = slots.gradients[slot];
    SURFEL_UNROLL
    for (int field = 0; field < kFieldCount<SplatGradient>; ++field) fields(sums)[field] += fields(gradient)[field];
  }
  return any;
}

// Gives each of the largest surfels a block, which leaves the sum of all its slots in the first.
__global__ void __launch_bounds__(kThreads) fold_slots(Frame frame, Slots slots, int count) {
  constexpr int kWarps = kThreads / kWarp;
  __shared__ unsigned votes[kWarps];
  __shared__ SplatGradient<float> warp_sums[kWarps];
  const bool largest = dealt_index() < count && frame.slot_ranges[dealt_index()].count > kMaxSlotsInWarp;
  const unsigned vote = __ballot_sync(kAllLanes, largest);
  if (lane_index() == 0) votes[threadIdx.x / kWarp] = vote;
  __syncthreads();
  for (int warp = 0; warp < kWarps; ++warp)
    for (unsigned lanes = votes[warp]; lanes; lanes &= lanes - 1) {
      const int owner = warp * kWarp + __ffs(lanes) - 1;
      const SlotRange range = frame.slot_ranges[size_t(owner) * gridDim.x + blockIdx.x];
      SplatGradient<float> share{};
      const bool any = __syncthreads_or(add_slots(slots, range, threadIdx.x, kThreads, share));
      if (!any) continue;
      const float sum = GradientSum::of(fields(share));
      if (GradientSum::index() >= 0) fields(warp_sums[threadIdx.x / kWarp])[GradientSum::index()] = sum;
      __syncthreads();
      if (threadIdx.x < kFieldCount<SplatGradient>) {
        float total = 0;
        for (const SplatGradient<float>& each : warp_sums) total += fields(each)[threadIdx.x];
        fields(slots.gradients[range.first])[threadIdx.x] = total;
      }
      if (threadIdx.x == 0) slots.written[range.first] |= Slots::kFolded;
    }
}

// `fold_slots` comes first.
__device__ bool sum_slots(const Slots& slots, SlotRange range, SplatGradient<float>& sums) {
  __shared__ SplatGradient<float> handed_over;
  const bool folded = range.count > kMaxSlotsInWarp, large = !folded && range.count > kMaxSlotsAlone;
  bool any = folded ? slots.written[range.first] & Slots::kFolded : !large && add_slots(slots, range, 0, 1, sums);
  if (folded && any) sums = slots.gradients[range.first];
  for_each_voter(large, [&](int owner) {
    const SlotRange shared{__shfl_sync(kAllLanes, range.first, owner), __shfl_sync(kAllLanes, range.count, owner)};
    SplatGradient<float> share{};
    if (!__any_sync(kAllLanes, add_slots(slots, shared, lane_index(), kWarp, share))) return;
    const float sum = GradientSum::of(fields(share));
    if (GradientSum::index() >= 0) fields(handed_over)[GradientSum::index()] = sum;
    __syncwarp();
    if (lane_index() == owner) sums = handed_over, any = true;
    __syncwarp();
  });
  return any;
}

template <Primitive primitive>
__global__ void SURFEL_WARP_KERNEL(SURFEL_PROJECT_BACKWARD_WARPS)
    project_backward_kernel(SurfelArrays surfels, RenderOptions options, Frame frame, Slots slots,
                            SurfelArrays gradients, float* screen_gradients) {
  __shared__ ShRows sh;
  const size_t index = thread_index(), count = surfels.count;
  SplatGradient<float> sums{};
  const bool counted = sum_slots(slots, index < count ? frame.slot_ranges[index] : SlotRange{}, sums);
  load_sh(surfels.sh, options.sh_degree, counted, sh);

  Parameters<float> gradient{};
  Vec2<float> screen{};
  if (counted)
    gradient = project_backward<primitive>(load_small<primitive>(surfels, index), sh[lane_index()], options.sh_degree,
                                           options.camera, options.rules, sums, screen);
  for_each_sh_value([&](int row, int column, size_t at) {
    if (at < count * kShFloats) gradients.sh[at] = sh[row][column];
  });
  if (index >= count) return;
  gradients.for_each_small<primitive>([&](float* array, int width, int first) {
    for (int field = 0; field < width; ++field) array[index * width + field] = fields(gradient)[first + field];
  });
  screen_gradients[2 * index] = screen.x;
  screen_gradients[2 * index + 1] = screen.y;
}

__global__ void __launch_bounds__(kWarp)
    sum_feature_slots_kernel(Frame frame, Slots slots, size_t count, FeatureArrays features, int first) {
  const size_t index = thread_index();
  SplatGradient<float> sums{};
  sum_slots(slots, index < count ? frame.slot_ranges[index] : SlotRange{}, sums);
  SURFEL_UNROLL
  for (int channel = 0; channel < kFeatureGroup; ++channel)
    if (index < count && first + channel < features.count)
      features.gradients[index * features.count + first + channel] = fields(sums)[channel];
}

}  // namespace

void project_surfels(const Stream& stream, const SurfelArrays& surfels, const RenderOptions& options,
                     const Frame& frame, int32_t* radii, uint32_t* depth_keys) {
  with_constant<Primitive::kGaussian>(options.primitive, [&](auto primitive) {
    stream.launch_over(project_kernel<decltype(primitive)::value>, surfels.count, kWarp, surfels, options, frame, radii,
                       depth_keys);
  });
}

void project_surfels_backward(const Stream& stream, const SurfelArrays& surfels, const RenderOptions& options,
                              const Frame& frame, const Slots& slots, const SurfelArrays& gradients,
                              float* screen_gradients) {
  stream.launch_over(fold_slots, surfels.count, kThreads, frame, slots, surfels.count);
  with_constant<Primitive::kGaussian>(options.primitive, [&](auto primitive) {
    stream.launch_over(project_backward_kernel<decltype(primitive)::value>, surfels.count, kWarp, surfels, options,
                       frame, slots, gradients, screen_gradients);
  });
}

void sum_feature_slots(const Stream& stream, const Frame& frame, const Slots& slots, int surfel_count,
                       const FeatureArrays& features, int first) {
  stream.launch_over(fold_slots, surfel_count, kThreads, frame, slots, surfel_count);
  stream.launch_over(sum_feature_slots_kernel, surfel_count, kWarp, frame, slots, size_t(surfel_count), features,
                     first);
}

}  // namespace surfel
