// How the CPU renders: project every surfel, list each tile's splats, then give each tile to one thread.
//
// A thread sorts its tile's list by depth and takes the splats in order, with the tile's rays held in L1 cache. Lanes
// are the pixels of a small block, and a splat visits only the blocks that its footprint meets. The forward pass notes
// the blocks in which each splat counted, so the backward pass tests nothing. It writes each (tile, splat) gradient to
// a slot of its own, and a surfel's slots are summed in a fixed order.
//
// For the L1 distortion, the forward pass also leaves two sums for each hit (hit_log.h).
//
// Features are blended in the same passes. A slot has room for the gradients of kSlotFeatures of them, so that its size
// is bounded. If there are more, the tiles are replayed for each further lot.
#pragma once

#include "cpu/parallel.h"
#include "kernels.h"

namespace surfel {

constexpr int kTileWidth = 32, kTileHeight = 16;
constexpr int kBlockWidth = 4, kBlockHeight = kLanes == 16 ? 4 : 2;
constexpr int kBlocksAcross = kTileWidth / kBlockWidth;
constexpr int kTileBlocks = kBlocksAcross * (kTileHeight / kBlockHeight);
constexpr int kBlockPacks = kBlockWidth * kBlockHeight / kLanes;
constexpr int kTilePacks = kTileBlocks * kBlockPacks;

constexpr int kSlotFeatures = 32;

using BlockSet = uint64_t;
static_assert(kTileBlocks <= 64);

// Surfels are projected in chunks. A view may see few of them, so each chunk's drawn splats are packed into its first
// places, and the later stages go over those alone.
constexpr int kChunk = 1024;

struct Drawn {
  uint32_t surfel, first_slot;
  uint32_t depth_bits;  // a positive float's bits sort as it does
  TileRange range;      // it has a slot for each
};

// One splat in one tile's list.
struct Entry {
  uint32_t surfel, place, slot, depth_bits;
};

struct Frame {
  int tiles_across, tile_count, chunk_count;
  int* drawn_counts;            // per chunk
  Drawn* drawn;                 // per place
  Projected<float>* projected;  // per place
  uint32_t* tile_starts;        // per tile, and the total
  int* tile_order;              // in which threads take them
  Entry* entries;
  BlockSet* counted_blocks;      // per entry
  bool* plain;                   // per entry: whether PlainHits will do
  RayEnd<Pack>* ray_ends;        // kTilePacks per tile
  const L1Sums<Pack>** l1_ends;  // per tile, for the L1 distortion alone

  SURFEL_INLINE size_t entry_count() const { return tile_starts[tile_count]; }
};

struct Slots {
  SplatGradient<float>* gradients;
  uint8_t* written;
  float* features;
  int feature_count;  // per slot

  SURFEL_INLINE float* features_of(size_t slot) const { return features + slot * feature_count; }

  // Calls visit(slot) for those of the splat's that a tile wrote.
  template <class Visit>
  SURFEL_INLINE void for_each_written(const Drawn& splat, Visit visit) const {
    for (size_t slot = splat.first_slot, end = slot + splat.range.count(); slot < end; ++slot)
      if (written[slot]) visit(slot);
  }
};

void project_surfels(const SurfelArrays&, const RenderOptions&, const Frame&, int32_t* radii);
void bin_splats(const Runtime&, Frame&);
void sort_by_depth(Entry* entries, int count);
void blend_tiles(const Runtime&, const RenderOptions&, const Frame&, const MapArrays& maps, const FeatureArrays&);
void unblend_tiles(const RenderOptions&, const Frame&, const float* distortion, const MapArrays& gradients,
                   const FeatureArrays&, const Slots&);
// These two take the lot of features that starts at channel `first`.
void unblend_feature_tiles(const RenderOptions&, const Frame&, const FeatureArrays&, int first, const Slots&);
void sum_feature_slots(const Frame&, const Slots&, int surfel_count, const FeatureArrays&, int first);
void project_surfels_backward(const SurfelArrays&, const RenderOptions&, const Frame&, const Slots&,
                              const SurfelArrays& gradients, float* screen_gradients);

}  // namespace surfel
