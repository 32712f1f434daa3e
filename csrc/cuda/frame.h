// How a GPU renders: project, sort the surfels by depth, emit a slot for each tile that a footprint meets, and sort
// the slots by tile. That sort is stable, so each tile's list comes out in depth order.
//
// A tile belongs to one warp, so blending needs no barrier and no sum across warps. Lanes are the pixels of a block;
// each lane has one pixel in each of the tile's blocks. The backward pass sums a splat's gradient over the warp into
// its slot, and a surfel's slots are then summed in a fixed order. No kernel uses an atomic.
// tuning.h has the sizes that a build may change.
#pragma once

#include "cuda/tuning.h"
#include "kernels.h"

namespace surfel {

constexpr int kWarp = 32;
constexpr int kBlockWidth = SURFEL_BLOCK_WIDTH, kBlockHeight = kWarp / kBlockWidth;
constexpr int kTileBlocks = SURFEL_TILE_BLOCKS;  // one above the other
constexpr int kTileWidth = kBlockWidth, kTileHeight = kTileBlocks * kBlockHeight;
constexpr int kTileRays = kTileBlocks * kWarp;
static_assert(kWarp % kBlockWidth == 0 && kTileBlocks >= 1 && kTileBlocks <= 7);

// Beside a set of blocks, it says that PlainHits will do for the splat in this tile.
constexpr unsigned kPlainFlag = 1u << kTileBlocks;

// Features go in groups of this many channels, whose gradients borrow the slots once the surfels' own are summed.
constexpr int kFeatureGroup = 16;
static_assert(kFeatureGroup <= kFieldCount<SplatGradient>);

constexpr uint32_t kNotDrawn = UINT32_MAX;

struct SlotRange {
  uint32_t first, count;
};

struct Frame {
  int tiles_across, tile_count;
  Projected<float>* projected;  // per surfel; set only for those drawn
  SlotRange* slot_ranges;       // per surfel
  int capacity;                 // of the arrays per slot and per entry
  uint32_t* slot_surfels;       // per slot
  uint32_t* entry_slots;        // the tiles' lists, one after another
  uint8_t* counted_blocks;      // per entry, as far as its tile was blended; with kPlainFlag
  uint32_t* tile_starts;        // per tile, and the total
  RayEnd<float>* ray_ends;      // kTileRays per tile

  // For the L1 distortion alone.
  int* ray_hits;        // per ray
  int64_t* ray_starts;  // per ray, and the total: where its list lies in `hit_sums`
  int64_t hit_capacity;
  L1Sums<float>* hit_sums;

  SURFEL_INLINE int ray_count() const { return tile_count * kTileRays; }
  SURFEL_INLINE bool hits_fit() const { return ray_starts[ray_count()] <= hit_capacity; }
};

struct Slots {
  enum : uint8_t { kByTile = 1, kFolded = 2 };  // the flags in `written`

  SplatGradient<float>* gradients;
  uint8_t* written;
};

class Stream;

// `depth_keys` get each drawn surfel's depth as bits, which sort as a positive float does, and kNotDrawn otherwise.
void project_surfels(const Stream&, const SurfelArrays&, const RenderOptions&, const Frame&, int32_t* radii,
                     uint32_t* depth_keys);
void bin_splats(const Stream&, int surfel_count, uint32_t* depth_keys, Frame&);
void blend_tiles(const Stream&, const RenderOptions&, const Frame&, const MapArrays& maps);
void find_l1_distortion(const Stream&, const RenderOptions&, Frame&, float* distortion);
void unblend_tiles(const Stream&, const RenderOptions&, const Frame&, const float* distortion,
                   const MapArrays& gradients, const FeatureArrays&, const Slots&);
void project_surfels_backward(const Stream&, const SurfelArrays&, const RenderOptions&, const Frame&, const Slots&,
                              const SurfelArrays& gradients, float* screen_gradients);

void blend_feature_tiles(const Stream&, const RenderOptions&, const Frame&, const FeatureArrays&);
// These two take the group of features that starts at channel `first`.
void unblend_feature_tiles(const Stream&, const RenderOptions&, const Frame&, const FeatureArrays&, int first,
                           const Slots&);
void sum_feature_slots(const Stream&, const Frame&, const Slots&, int surfel_count, const FeatureArrays&, int first);

}  // namespace surfel
