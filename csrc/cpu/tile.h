// One tile of a frame: its list, and where its blocks and packs lie in the image.
#pragma once

#include "cpu/frame.h"

namespace surfel {

struct Tile {
  const Frame& frame;
  const Rules rules;
  int column, row, width, height;  // the last two in pixels, less at the image's edge
  int image_width;
  Entry* entries;
  BlockSet* counted_blocks;
  int length;
  RayEnd<Pack>* ray_ends;
  Pack first_x, first_y;  // the pixels of pack 0

  Tile(const Frame& frame, const Camera& camera, const Rules& rules, int index)
      : frame(frame),
        rules(rules),
        column(index % frame.tiles_across),
        row(index / frame.tiles_across),
        width(std::min(kTileWidth, camera.width - column * kTileWidth)),
        height(std::min(kTileHeight, camera.height - row * kTileHeight)),
        image_width(camera.width),
        entries(frame.entries + frame.tile_starts[index]),
        counted_blocks(frame.counted_blocks + frame.tile_starts[index]),
        length(frame.tile_starts[index + 1] - frame.tile_starts[index]),
        ray_ends(frame.ray_ends + size_t(index) * kTilePacks),
        first_x(make_pack([&](int lane) { return float(column * kTileWidth + local_x(0, lane)); })),
        first_y(make_pack([&](int lane) { return float(row * kTileHeight + local_y(0, lane)); })) {}

  static constexpr int local_x(int pack, int lane) {
    return pack / kBlockPacks % kBlocksAcross * kBlockWidth + (pack % kBlockPacks * kLanes + lane) % kBlockWidth;
  }
  static constexpr int local_y(int pack, int lane) {
    return pack / kBlockPacks / kBlocksAcross * kBlockHeight + (pack % kBlockPacks * kLanes + lane) / kBlockWidth;
  }

  struct Offsets {
    float pack_x[kTilePacks], pack_y[kTilePacks], block_x[kTileBlocks], block_y[kTileBlocks];

    constexpr Offsets() : pack_x(), pack_y(), block_x(), block_y() {
      for (int pack = kTilePacks - 1; pack >= 0; --pack) {
        block_x[pack / kBlockPacks] = pack_x[pack] = local_x(pack, 0);
        block_y[pack / kBlockPacks] = pack_y[pack] = local_y(pack, 0);
      }
    }
  };
  static const Offsets kOffsets;

  SURFEL_INLINE Pack x(int pack) const { return first_x + kOffsets.pack_x[pack]; }
  SURFEL_INLINE Pack y(int pack) const { return first_y + kOffsets.pack_y[pack]; }

  SURFEL_INLINE const Projected<float>& projected(int position) const {
    return frame.projected[entries[position].surfel];
  }

  // A list leaps about in memory, so its records are asked for ahead of their turn.
  SURFEL_INLINE void prefetch(int position) const {
    const char* record = reinterpret_cast<const char*>(&projected(position));
    __builtin_prefetch(record);
    __builtin_prefetch(record + 64);
  }

  SURFEL_INLINE BlockSet reached_blocks(const Projected<float>& projected) const {
    const float left = column * kTileWidth, top = row * kTileHeight;
    int begin = 0, end = kTileBlocks;
    if constexpr (kLanes < 16) {  // with narrow packs it pays to skip the rows outside the footprint's box
      begin = int(max(projected.footprint.top - top, 0.f)) / kBlockHeight * kBlocksAcross;
      end = std::min(end, divide_up(int(projected.footprint.bottom - top), kBlockHeight) * kBlocksAcross);
    }
    BlockSet reached = 0;
    for (int block = begin; block < end; block += kLanes) {
      const Pack x = load(kOffsets.block_x + block) + left, y = load(kOffsets.block_y + block) + top;
      if (kLanes < 8 && !bits(x < projected.footprint.right && x + float(kBlockWidth) > projected.footprint.left))
        continue;
      reached |= BlockSet(bits(reaches_block(projected, x, y, kBlockWidth, kBlockHeight))) << block;
    }
    return reached;
  }

  // Calls visit(pack, lane, index in the image, pixels) for each run of a block's row that lies in one pack.
  template <class Visit>
  SURFEL_INLINE void for_each_run(Visit visit) const {
    constexpr int run = std::min(kLanes, kBlockWidth);
    for (int y = 0; y < height; ++y) {
      const size_t row_start = size_t(row * kTileHeight + y) * image_width + column * kTileWidth;
      for (int x = 0; x < width; x += run) {
        const int block = y / kBlockHeight * kBlocksAcross + x / kBlockWidth;
        const int pixel = y % kBlockHeight * kBlockWidth + x % kBlockWidth;
        const int pack = block * kBlockPacks + pixel / kLanes;
        // Two calls, so that the usual one has a constant length.
        if (x + run <= width)
          visit(pack, pixel % kLanes, row_start + x, run);
        else
          visit(pack, pixel % kLanes, row_start + x, width - x);
      }
    }
  }

  // A tile's rows are too far apart for the processor to foresee.
  void prefetch(const MapArrays& maps) const {
    maps.for_each([&](const float* map, int channels, int) {
      for (int y = 0; map && y < height; ++y) {
        const float* start = map + (size_t(row * kTileHeight + y) * image_width + column * kTileWidth) * channels;
        for (int value = 0; value < width * channels; value += 16) __builtin_prefetch(start + value, 0, 2);
      }
    });
  }

  // Calls copy(value in the map, value in `pixels`) for all the tile's values in the maps that are not null.
  template <class Copy>
  SURFEL_INLINE void exchange(const MapArrays& maps, Pixel<Pack>* pixels, Copy copy) const {
    maps.for_each([&](float* map, int channels, int first) {
      if (!map) return;
      for_each_run([&](int pack, int lane, size_t index, int count) {
        float* planar = reinterpret_cast<float*>(fields(pixels[pack]) + first) + lane;
        for (int pixel = 0; pixel < count; ++pixel)
          for (int channel = 0; channel < channels; ++channel)
            copy(map[(index + pixel) * channels + channel], planar[channel * kLanes + pixel]);
      });
    });
  }
};

inline constexpr Tile::Offsets Tile::kOffsets{};

// One splat's hits in a tile. From pixel to gradient is too long a chain for a core to overlap with the next, so the
// loops find the next splat's hits before they blend this one's.
struct SplatHits {
  Hit<Pack> hits[kTilePacks];
  int packs[kTilePacks];
  int count;

  // `prepare(pack, hit)` does what work it can ahead, too.
  template <class Prepare>
  SURFEL_INLINE void find(const Tile& tile, int position, Prepare prepare) {
    const Splat<float>& splat = tile.projected(position).splat;
    int found = 0;
    for (BlockSet blocks = tile.counted_blocks[position]; blocks; blocks &= blocks - 1) {
      const int first = __builtin_ctzll(blocks) * kBlockPacks;
      for (int pack = first; pack < first + kBlockPacks; ++pack) {
        Hit<Pack> hit = intersect(splat, tile.rules, tile.x(pack), tile.y(pack));
        // Narrow packs often miss. Wide ones seldom do, and waiting to find out would cost more than it saves.
        const bool keep = kLanes > 4 || bits(hit.valid);
        prepare(pack, hit);
        hits[found] = hit;
        packs[found] = pack;
        found += keep;
      }
    }
    count = found;
  }
};

}  // namespace surfel
