// The per-surfel stages. Lanes are surfels, so rows of memory are transposed on the way in and out.
#include "cpu/frame.h"

namespace surfel {
namespace {

constexpr int kLookAhead = 16;
constexpr int kSumFloats = kFieldCount<SplatGradient>;

// The surfels that share a pack. Spare lanes repeat the last one, and so store the same values to the same place.
struct Batch {
  size_t surfels[kLanes];

  template <Primitive primitive>
  Parameters<Pack> load_small(const SurfelArrays& arrays) const {
    Parameters<Pack> surfel;
    arrays.for_each_small<primitive>(
        [&](const float* array, int width, int first) { load_columns(array, width, fields(surfel) + first); });
    return surfel;
  }

  SURFEL_INLINE void load_columns(const float* array, int width, Pack* columns) const {
    for (int field = 0; field < width; ++field)
      columns[field] = make_pack([&](int row) { return array[surfels[row] * width + field]; });
  }

  void store_columns(float* array, int width, const Pack* columns) const {
    for (int row = 0; row < kLanes; ++row)
      for (int field = 0; field < width; ++field) array[surfels[row] * width + field] = lane(columns[field], row);
  }

  auto sh_rows(float* sh) const {
    return [this, sh](int row) { return sh + surfels[row] * kShFloats; };
  }
};

// Projects the first `count` of the batch, without their colours. The drawn ones get the places from `place` on, and
// the next free one is returned.
template <Primitive primitive>
__attribute__((flatten)) size_t project_batch(const Batch& batch, int count, size_t place, const SurfelArrays& surfels,
                                              const RenderOptions& options, const Frame& frame, int32_t* radii) {
  Projected<Pack> projected;
  project<primitive>(batch.load_small<primitive>(surfels), options.camera, options.rules, projected);
  const Footprint<Pack>& box = projected.footprint;
  for (int row = 0; row < kLanes; ++row) radii[batch.surfels[row]] = int32_t(lane(box.radius, row));
  const uint32_t drawn = bits(box.right > 0.f) & ((1u << count) - 1);
  if (!drawn) return place;

  static_assert(kFieldCount<Projected> % kLanes == 0);
  Projected<float> unused, *records[kLanes];
  for (int row = 0; row < kLanes; ++row) {
    records[row] = drawn >> row & 1 ? frame.projected + place : &unused;
    if (row < count) frame.drawn[place].surfel = batch.surfels[row];
    place += drawn >> row & 1;
  }
  projected.splat.color = {0.f, 0.f, 0.f};
  store_rows(kFieldCount<Projected>, [&](int row) { return fields(*records[row]); }, fields(projected));
  return place;
}

// Gives the splats at `count` places from `first` their colours, and what binning needs.
__attribute__((flatten)) void finish_batch(size_t first, int count, const SurfelArrays& surfels,
                                           const RenderOptions& options, const Frame& frame) {
  Batch batch;
  for (int row = 0; row < kLanes; ++row) batch.surfels[row] = frame.drawn[first + std::min(row, count - 1)].surfel;
  Parameters<Pack> surfel;
  batch.load_columns(surfels.means, 3, fields(surfel.mean));
  Pack sh[kShFloats];
  load_rows(3 * sh_coefficients(options.sh_degree), batch.sh_rows(surfels.sh), sh);
  const Vec3<Pack> color = sh_color(options.sh_degree, sh, view_offset(surfel, options.camera));
  for (int row = 0; row < count; ++row) {
    auto& [splat, box] = frame.projected[first + row];
    splat.color = {lane(color.x, row), lane(color.y, row), lane(color.z, row)};
    frame.drawn[first + row].depth_bits = __builtin_bit_cast(uint32_t, splat.depth);
    frame.drawn[first + row].range = tile_range(box.left, box.top, box.right, box.bottom, kTileWidth, kTileHeight);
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
  std::fill(sh + active, sh + whole_packs(active), 0.f);
  store_rows(active, batch.sh_rows(gradients.sh), sh);
  gradients.for_each_small<primitive>(
      [&](float* array, int width, int first) { batch.store_columns(array, width, fields(gradient) + first); });
  batch.store_columns(screen_gradients, 2, fields(screen));
}

// Returns whether any tile wrote a gradient for the surfel.
bool sum_slots(const Slots& slots, const Drawn& splat, SumRow& sums) {
  bool any = false;
  SumRow total{};
  slots.for_each_written(splat, [&](size_t slot) {
    any = true;
    SURFEL_UNROLL
    for (int field = 0; field < kSumFloats; ++field) total[field] += fields(slots.gradients[slot])[field];
  });
  std::memcpy(sums, total, sizeof total);
  return any;
}

template <Primitive primitive>
void project_all(const SurfelArrays& surfels, const RenderOptions& options, const Frame& frame, int32_t* radii) {
  parallel_chunks(surfels.count, kChunk, [&](size_t begin, size_t end) {
    size_t free = begin;
    for (size_t first = begin; first < end; first += kLanes) {
      Batch batch;
      for (int row = 0; row < kLanes; ++row) batch.surfels[row] = std::min(first + row, end - 1);
      free = project_batch<primitive>(batch, std::min<int>(kLanes, end - first), free, surfels, options, frame, radii);
    }
    frame.drawn_counts[begin / kChunk] = free - begin;

    // The SH are most of a surfel's bytes, so they are read for the drawn ones alone.
    for (size_t first = begin, fetched = begin; first < free; first += kLanes) {
      for (; fetched < std::min(first + kLanes + kLookAhead, free); ++fetched)
        prefetch(surfels.sh + size_t(frame.drawn[fetched].surfel) * kShFloats, 3 * sh_coefficients(options.sh_degree));
      finish_batch(first, std::min<int>(kLanes, free - first), surfels, options, frame);
    }
  });
}

template <Primitive primitive>
void project_all_backward(const SurfelArrays& surfels, const RenderOptions& options, const Frame& frame,
                          const Slots& slots, const SurfelArrays& gradients, float* screen_gradients) {
  parallel_chunks(surfels.count, kChunk, [&](size_t begin, size_t end) {
    auto clear = [&](float* array, int width, int = 0) { std::fill(array + begin * width, array + end * width, 0.f); };
    gradients.for_each_small<primitive>(clear);
    clear(gradients.sh, kShFloats), clear(screen_gradients, 2);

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
    for (int index = 0; index < frame.drawn_counts[begin / kChunk]; ++index) {
      if (!sum_slots(slots, frame.drawn[begin + index], sums[filled])) continue;
      const size_t surfel = frame.drawn[begin + index].surfel;
      prefetch(surfels.sh + surfel * kShFloats, 3 * sh_coefficients(options.sh_degree));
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
