// The rays of a tile that meet one splat.
#pragma once

#include "cpu/tile.h"

namespace surfel {

// The packs in which a splat has hits, and its density in each.
struct PackList {
  int packs[kTilePacks];
  Pack densities[kTilePacks];
  int count;
};

// One splat's hits in a tile. From pixel to gradient is too long a chain for a core to overlap with the next, so the
// next splat's hits are found before this one's are blended.
struct SplatLayers : PackList {
  Layer<Pack> layers[kTilePacks];

  void find(const Tile& tile, int position);
};

// Those that counted on the way forward.
struct SplatHits : PackList {
  bool plain;
  PlainHit<Pack> plain_hits[kTilePacks];
  Hit<Pack> full_hits[kTilePacks];

  void find(const Tile& tile, int position);

  // Calls use(array), with whichever holds them.
  template <class Use>
  SURFEL_INLINE void with_hits(Use use) const {
    plain ? use(plain_hits) : use(full_hits);
  }
};

}  // namespace surfel
