// The per-surfel stages. Lanes are surfels, so rows of memory are transposed on the way in and out.
#include "cpu/frame.h"

namespace surfel {
namespace {

constexpr int kChunk = 1024;
constexpr int kSumFloats = kFieldCount<SplatGradient>;

// The surfels that share a pack. Spare lanes repeat the last one, and so store the same values to the same place.
struct Batch {
  size_t surfels[kLanes];

  template <Primitive primitive>
  Parameters<Pack> load_small(const SurfelArrays& arrays) const {
    Parameters<Pack> surfel;
    arrays.for_each_small<primitive>([&](const float* array, int width, int first) {
      for (int field = 0; field < width; ++field)
        fields(surfel)[first + field] = make_pack([&](int row) { return array[surfels[row] * width + field]; });
    });
    return surfel;
  }

  void store_columns(float* array, int width, const Pack* columns) const {
    for (int row = 0; row < kLanes; ++row)
      for (int field = 0; field < width; ++field) array[surfels[row] * width + field] = lane(columns[field], row);
  }

  auto sh_rows(float* sh) const {
    return [this, sh](int row) { return sh + surfels[row] * kShFloats; };
  }
};

template <Primitive primitive>
__attribute__((flatten)) void project_batch(const Batch& batch, const SurfelArrays& surfels,
                                            const RenderOptions& options, const Frame& frame, int32_t* radii) {
  const Parameters<Pack> surfel = batch.load_small<primitive>(surfels);
  Projected<Pack> projected;
  project<primitive>(surfel, options.camera, options.rules, projected);
  for (int row = 0; row < kLanes; ++row) radii[batch.surfels[row]] = int32_t(lane(projected.footprint.radius, row));
  if (!bits(projected.footprint.right > 0.f)) {
    for (size_t index : batch.surfels) frame.ranges[index] = {};
    return;
  }

  Pack sh[kShFloats];
  load_rows(3 * sh_coefficients(options.sh_degree), batch.sh_rows(surfels.sh), sh);
  projected.splat.color = sh_color(options.sh_degree, sh, view_offset(surfel, options.camera));
  static_assert(kFieldCount<Projected> % kLanes == 0);
  store_rows(
      kFieldCount<Projected>, [&](int row) { return fields(frame.projected[batch.surfels[row]]); }, fields(projected));
  const Footprint<Pack>& box = projected.footprint;
  for (int row = 0; row < kLanes; ++row) {
    frame.ranges[batch.surfels[row]] = tile_range(lane(box.left, row), lane(box.top, row), lane(box.right, row),
                                                  lane(box.bottom, row), kTileWidth, kTileHeight);
    const float depth = lane(projected.splat.depth, row);
    std::memcpy(&frame.depth_bits[batch.surfels[row]], &depth, sizeof depth);
  }
}

using SumRow = float[whole_packs(kSumFloats)];

template <Primitive primitive>
__attribute__((flatten)) void project_batch_backward(const Batch& batch, const SumRow* sum_rows,
                                                     const SurfelArrays& surfels, const RenderOptions& options,
                                                     const SurfelArrays& gradients, float* screen_gradients) {
  Pack columns[whole_packs(kSumFloats)];
  load_rows(kSumFloats, [&](int row) { return sum_rows[row]; }, columns);
  SplatGradient<Pack> sums;
  std::copy_n(columns, kSumFloats, fields(sums));

  const int active = 3 * sh_coefficients(options.sh_degree);
  Pack sh[kShFloats];
  load_rows(active, batch.sh_rows(surfels.sh), sh);
  Vec2<Pack> screen;
  const Parameters<Pack> gradient = project_backward<primitive>(
      batch.load_small<primitive>(surfels), sh, options.sh_degree, options.camera, options.rules, sums, screen);
  std::fill(sh + active, sh + kShFloats, 0.f);
  store_rows(kShFloats, batch.sh_rows(gradients.sh), sh);
  gradients.for_each_small<primitive>(
      [&](float* array, int width, int first) { batch.store_columns(array, width, fields(gradient) + first); });
  batch.store_columns(screen_gradients, 2, fields(screen));
}

// Returns whether any tile wrote a gradient for the surfel.
bool sum_slots(const Frame& frame, const Slots& slots, size_t surfel, SumRow& sums) {
  bool any = false;
  SumRow total{};
  for (uint32_t slot = frame.first_slots[surfel]; slot < frame.first_slots[surfel + 1]; ++slot) {
    if (!slots.written[slot]) continue;
    any = true;
    SURFEL_UNROLL
    for (int field = 0; field < kSumFloats; ++field) total[field] += fields(slots.gradients[slot])[field];
  }
  std::memcpy(sums, total, sizeof total);
  return any;
}

template <Primitive primitive>
void project_all(const SurfelArrays& surfels, const RenderOptions& options, const Frame& frame, int32_t* radii) {
  parallel_chunks(surfels.count, kChunk, [&](size_t begin, size_t end) {
    for (size_t first = begin; first < end; first += kLanes) {
      Batch batch;
      for (int row = 0; row < kLanes; ++row) batch.surfels[row] = std::min(first + row, end - 1);
      for (size_t next = first + kLanes; next < std::min(first + 2 * kLanes, end); ++next) {
        prefetch(surfels.sh + next * kShFloats, 3 * sh_coefficients(options.sh_degree));
        prefetch(fields(frame.projected[next]), kFieldCount<Projected>);
      }
      project_batch<primitive>(batch, surfels, options, frame, radii);
    }
  });
}

template <Primitive primitive>
void project_all_backward(const SurfelArrays& surfels, const RenderOptions& options, const Frame& frame,
                          const Slots& slots, const SurfelArrays& gradients, float* screen_gradients) {
  parallel_chunks(surfels.count, kChunk, [&](size_t begin, size_t end) {
    auto clear = [&](float* array, int width, int = 0) { std::fill(array + begin * width, array + end * width, 0.f); };
    gradients.for_each_small<primitive>(clear);
    clear(screen_gradients, 2);

    // Many surfels are hidden, so those with a gradient are gathered into full packs.
    Batch batch;
    SumRow sums[kLanes];
    int filled = 0;
    auto flush = [&] {
      for (int row = filled; row < kLanes; ++row) {
        batch.surfels[row] = batch.surfels[filled - 1];
        std::memcpy(sums[row], sums[filled - 1], sizeof(SumRow));
      }
      project_batch_backward<primitive>(batch, sums, surfels, options, gradients, screen_gradients);
      filled = 0;
    };
    for (size_t surfel = begin; surfel < end; ++surfel) {
      if (!sum_slots(frame, slots, surfel, sums[filled])) {
        for (int column = 0; column < kShFloats; column += kLanes)
          store(gradients.sh + surfel * kShFloats + column, 0.f);
        continue;
      }
      prefetch(surfels.sh + surfel * kShFloats, 3 * sh_coefficients(options.sh_degree));
      prefetch(gradients.sh + surfel * kShFloats, kShFloats);
      surfels.for_each_small<primitive>(
          [&](const float* array, int width, int) { prefetch(array + surfel * width, 1); });
      batch.surfels[filled] = surfel;
      if (++filled == kLanes) flush();
    }
    if (filled) flush();
  });
}

}  // namespace

void project_surfels(const SurfelArrays& surfels, const RenderOptions& options, const Frame& frame, int32_t* radii) {
  with_constant<Primitive::kGaussian>(options.primitive, [&](auto primitive) {
    project_all<decltype(primitive)::value>(surfels, options, frame, radii);
  });
}

void project_surfels_backward(const SurfelArrays& surfels, const RenderOptions& options, const Frame& frame,
                              const Slots& slots, const SurfelArrays& gradients, float* screen_gradients) {
  with_constant<Primitive::kGaussian>(options.primitive, [&](auto primitive) {
    project_all_backward<decltype(primitive)::value>(surfels, options, frame, slots, gradients, screen_gradients);
  });
}

}  // namespace surfel
