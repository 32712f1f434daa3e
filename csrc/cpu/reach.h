// Which of a tile's blocks each splat's footprint meets. Lanes are splats, and a row of blocks gives each one a run.
#pragma once

#include "cpu/tile.h"

namespace surfel {

// 2^n, for a small whole n.
SURFEL_INLINE Pack power_of_two(Pack n) { return from_bits(bits_of(n + (0x1p23f + 127.f)) << 23); }

// For the pack of splats from `first` on, sets `counted_blocks` to those of `open` that are met, and sets `plain`.
SURFEL_INLINE void find_reached_blocks(const Tile& tile, int first, BlockSet open) {
  const int count = std::min(kLanes, tile.length - first);
  Projected<Pack> projected;
  load_rows(
      kFieldCount<Projected>, [&](int row) { return fields(tile.projected(first + std::min(row, count - 1))); },
      fields(projected));
  const Outline<Pack> outline(projected);

  // A float holds the bits of two rows exactly.
  constexpr int kRows = kTileBlocks / kBlocksAcross;
  Pack row_pairs[kRows / 2] = {};
  const float tile_left = tile.column * kTileWidth, tile_top = tile.row * kTileHeight;
  const Pack least = max(projected.footprint.left, Pack(tile_left));
  const Pack most = min(projected.footprint.right, Pack(tile_left + kTileWidth)) - 1.f;
  SURFEL_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const float y = tile_top + row * kBlockHeight;
    const Pack top = max(projected.footprint.top, Pack(y));
    const Pack bottom = min(projected.footprint.bottom, Pack(y + kBlockHeight)) - 1.f;
    if (kLanes < 8 && !any(top <= bottom)) continue;
    const Span<Pack> span = outline.between(top, bottom);
    const Pack left = ceil(max(span.first, least)), right = min(span.last, most);
    auto bit_at = [&](Pack x) { return power_of_two(floor((x - tile_left) * (1.f / kBlockWidth))); };
    const Pack run = masked(top <= bottom && left <= right, 2.f * bit_at(right) - bit_at(left));
    row_pairs[row / 2] = row_pairs[row / 2] + run * float(1 << row % 2 * kBlocksAcross);
  }

  // A block may stand out of the footprint's box.
  auto visited = [](Pack begin, Pack end, int block_size, float tile_begin, int tile_size) {
    return Span<Pack>{max(begin - float(block_size - 1), Pack(tile_begin)),
                      min(end + float(block_size - 1), Pack(tile_begin + tile_size)) - 1.f};
  };
  const Footprint<Pack>& box = projected.footprint;
  const uint32_t plain =
      bits(is_plain(projected, tile.rules, visited(box.left, box.right, kBlockWidth, tile_left, kTileWidth),
                    visited(box.top, box.bottom, kBlockHeight, tile_top, kTileHeight)));

  for (int splat = 0; splat < count; ++splat) {
    BlockSet reached = 0;
    for (int pair = 0; pair < kRows / 2; ++pair)
      reached |= BlockSet(int(lane(row_pairs[pair], splat))) << 2 * pair * kBlocksAcross;
    tile.counted_blocks[first + splat] = reached & open;
    tile.plain[first + splat] = plain >> splat & 1;
  }
}

}  // namespace surfel
