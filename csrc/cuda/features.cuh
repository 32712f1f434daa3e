// Feature channels on their way to a tile's warp, a group at a time.
#pragma once

#include "cuda/tile.cuh"
#include "math/features.h"

namespace surfel {

struct alignas(16) FeatureGroup {
  float channels[kFeatureGroup];

  // From channel `first` on of a surfel's or a pixel's row. Channels past the last are zero.
  __device__ static FeatureGroup of(const float* rows, size_t row, int count, int first) {
    FeatureGroup group;
    SURFEL_UNROLL
    for (int channel = 0; channel < kFeatureGroup; ++channel)
      group.channels[channel] = first + channel < count ? rows[row * count + first + channel] : 0.f;
    return group;
  }

  __device__ static FeatureGroup of_slot(const FeatureArrays& features, const Frame& frame, uint32_t slot, int first) {
    return of(features.values, frame.slot_surfels[slot], features.count, first);
  }

  __device__ static FeatureGroup of_pixel(const FeatureArrays& features, const Camera& camera, RayPixel pixel,
                                          int first) {
    return pixel.inside(camera) ? of(features.map, pixel.index(camera), features.count, first) : FeatureGroup{};
  }
};

// For each splat in hand and each of the tile's rays, the features' share of the loss's gradient at the hit's weight.
using WeightGradients = float[kWarp][kTileBlocks][kWarp];

// `slot` is that of this lane's splat. Each lane writes only its own rays' entries.
__device__ inline void find_weight_gradients(const Tile& tile, const Camera& camera, const FeatureArrays& features,
                                             const Turns& turns, uint32_t slot, WeightGradients& by_weights) {
  __shared__ FeatureGroup values[kWarp];
  for (int first = 0; turns.any() && first < features.count; first += kFeatureGroup) {
    if (turns.blocks_of(lane_index())) values[lane_index()] = FeatureGroup::of_slot(features, tile.frame, slot, first);
    __syncwarp();
    for_each_block(kAllBlocks, [&](int block) {
      const FeatureGroup by_pixel = FeatureGroup::of_pixel(features, camera, tile.pixel(block), first);
      for (unsigned left = turns.of_block[block]; left; left &= left - 1) {
        const int turn = __ffs(left) - 1;
        float& total = by_weights[turn][block][lane_index()];
        total = (first ? total : 0.f) + weight_gradient<kFeatureGroup>(values[turn].channels, by_pixel.channels);
      }
    });
    __syncwarp();
  }
}

}  // namespace surfel
