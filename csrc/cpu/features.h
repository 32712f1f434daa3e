// A tile's part of the feature map, or of the loss's gradient there, and what one splat's hits do with it.
#pragma once

#include "cpu/hits.h"

namespace surfel {

// It holds `count` channels from `first` on, in memory of the calling thread's, which has one at a time.
// `weights` and `by_weights` have a pack for each of `hits`.
class TileFeatures {
 public:
  TileFeatures(const Tile& tile, const FeatureArrays& features, int first, int count)
      : tile_(tile), features_(features), first_(first), count_(count) {}

  // One of these two comes first.
  void clear();
  void read_map();

  void write_map() const;

  SURFEL_INLINE void prefetch(int position) const {
    surfel::prefetch(values_of(position), count_);
    __builtin_prefetch(values_of(position) + count_ - 1);
  }

  void blend(int position, const PackList& hits, const Pack* weights);
  void find_weight_gradients(int position, const PackList& hits, Pack* by_weights) const;

  // Sums the gradients of the splat's first `count` values over the tile.
  void unblend(const PackList& hits, const Pack* weights, int count, float* slot) const;

 private:
  SURFEL_INLINE const float* values_of(int position) const {
    return features_.values + size_t(tile_.entries[position].surfel) * features_.count + first_;
  }
  SURFEL_INLINE Pack* pixels_of(int pack) const { return pixels_ + pack * count_; }

  void claim_memory();

  template <class Visit>
  void for_each_pack(Visit visit) const;

  const Tile& tile_;
  const FeatureArrays features_;
  const int first_, count_;
  Pack* pixels_ = nullptr;
};

}  // namespace surfel
