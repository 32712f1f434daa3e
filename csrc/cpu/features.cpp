#include "cpu/features.h"

#include <vector>

#include "math/features.h"

namespace surfel {
namespace {

// Calls visit(first, constant width) for groups that cover `count` channels: as wide as the registers allow, then less.
template <int width = std::max(kLanes, 8), class Visit>
SURFEL_INLINE void for_each_group(int count, Visit visit, int first = 0) {
  for (; first + width <= count; first += width) visit(first, std::integral_constant<int, width>());
  if constexpr (width > 1)
    if (first < count) for_each_group<width / 2>(count, visit, first);
}

}  // namespace

void TileFeatures::claim_memory() {
  thread_local std::vector<Pack> pixels;
  if (pixels.size() < size_t(kTilePacks * count_)) pixels.resize(kTilePacks * count_);
  pixels_ = pixels.data();
}

void TileFeatures::clear() {
  claim_memory();
  std::fill_n(pixels_, kTilePacks * count_, 0.f);
}

// Calls visit(pack's channels, each lane's row of the map). The lanes outside the image share a row of zeros.
template <class Visit>
void TileFeatures::for_each_pack(Visit visit) const {
  const bool whole = tile_.width == kTileWidth && tile_.height == kTileHeight;
  std::vector<float> outside(whole ? 0 : count_);
  for (int pack = 0; pack < kTilePacks; ++pack) {
    float* rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const int x = Tile::local_x(pack, lane), y = Tile::local_y(pack, lane);
      const size_t pixel = size_t(tile_.row * kTileHeight + y) * tile_.image_width + tile_.column * kTileWidth + x;
      rows[lane] =
          x < tile_.width && y < tile_.height ? features_.map + pixel * features_.count + first_ : outside.data();
    }
    visit(pixels_of(pack), rows);
  }
}

void TileFeatures::read_map() {
  claim_memory();
  const int whole = count_ / kLanes * kLanes;
  for_each_pack([&](Pack* channels, float* const* rows) {
    load_rows(whole, [&](int row) { return rows[row]; }, channels);
    for (int channel = whole; channel < count_; ++channel)
      channels[channel] = make_pack([&](int row) { return rows[row][channel]; });
  });
}

void TileFeatures::write_map() const {
  const int whole = count_ / kLanes * kLanes;
  for_each_pack([&](const Pack* channels, float* const* rows) {
    store_rows(whole, [&](int row) { return rows[row]; }, channels);
    for (int channel = whole; channel < count_; ++channel)
      for (int row = 0; row < kLanes; ++row) rows[row][channel] = lane(channels[channel], row);
  });
}

void TileFeatures::blend(int position, const PackList& hits, const Pack* weights) {
  const float* row = values_of(position);
  for_each_group(count_, [&](int first, auto constant) {
    constexpr int width = decltype(constant)::value;
    float values[width];  // a copy, which the stores below cannot alias
    SURFEL_UNROLL
    for (int channel = 0; channel < width; ++channel) values[channel] = row[first + channel];
    for (int index = 0; index < hits.count; ++index)
      blend_features<width>(values, weights[index], pixels_of(hits.packs[index]) + first);
  });
}

void TileFeatures::find_weight_gradients(int position, const PackList& hits, Pack* by_weights) const {
  const float* values = values_of(position);
  for (int index = 0; index < hits.count; ++index) {
    const Pack* by_pixel = pixels_of(hits.packs[index]);
    Pack total = 0.f;
    for_each_group(count_, [&](int first, auto width) {
      total = total + weight_gradient<decltype(width)::value>(values + first, by_pixel + first);
    });
    by_weights[index] = total;
  }
}

void TileFeatures::unblend(const PackList& hits, const Pack* weights, int count, float* slot) const {
  for_each_group(count, [&](int first, auto constant) {
    constexpr int width = decltype(constant)::value;
    Pack sums[width] = {};
    for (int index = 0; index < hits.count; ++index)
      unblend_features<width>(pixels_of(hits.packs[index]) + first, weights[index], sums);
    store_sums<width>(sums, slot + first);
  });
}

void sum_feature_slots(const Frame& frame, const Slots& slots, int surfel_count, const FeatureArrays& features,
                       int first) {
  const int count = std::min(slots.feature_count, features.count - first);
  parallel_chunks(surfel_count, kChunk, [&](size_t begin, size_t end) {
    if (first == 0)
      std::fill(features.gradients + begin * features.count, features.gradients + end * features.count, 0.f);
    for (int index = 0; index < frame.drawn_counts[begin / kChunk]; ++index) {
      const Drawn& splat = frame.drawn[begin + index];
      for_each_group(count, [&](int group, auto constant) {
        constexpr int width = decltype(constant)::value;
        float total[width] = {};
        slots.for_each_written(splat, [&](size_t slot) {
          for (int channel = 0; channel < width; ++channel) total[channel] += slots.features_of(slot)[group + channel];
        });
        std::memcpy(features.gradients + size_t(splat.surfel) * features.count + first + group, total, sizeof total);
      });
    }
  });
}

}  // namespace surfel
