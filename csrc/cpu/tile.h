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
  bool* plain;
  int length;
  RayEnd<Pack>* ray_ends;
  Vec2<Pack> pixels[kTilePacks];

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
        plain(frame.plain + frame.tile_starts[index]),
        length(frame.tile_starts[index + 1] - frame.tile_starts[index]),
        ray_ends(frame.ray_ends + size_t(index) * kTilePacks) {
    const Pack x = make_pack([&](int lane) { return float(column * kTileWidth + local_x(0, lane)); });
    const Pack y = make_pack([&](int lane) { return float(row * kTileHeight + local_y(0, lane)); });
    for (int pack = 0; pack < kTilePacks; ++pack) pixels[pack] = {x + kOffsets.pack_x[pack], y + kOffsets.pack_y[pack]};
  }

  static constexpr int local_x(int pack, int lane) {
    return pack / kBlockPacks % kBlocksAcross * kBlockWidth + (pack % kBlockPacks * kLanes + lane) % kBlockWidth;
  }
  static constexpr int local_y(int pack, int lane) {
    return pack / kBlockPacks / kBlocksAcross * kBlockHeight + (pack % kBlockPacks * kLanes + lane) / kBlockWidth;
  }

  struct Offsets {
    float pack_x[kTilePacks], pack_y[kTilePacks];

    constexpr Offsets() : pack_x(), pack_y() {
      for (int pack = 0; pack < kTilePacks; ++pack) pack_x[pack] = local_x(pack, 0), pack_y[pack] = local_y(pack, 0);
    }
  };
  static const Offsets kOffsets;

  const L1Sums<Pack>*& l1_end() const { return frame.l1_ends[row * frame.tiles_across + column]; }

  SURFEL_INLINE const Projected<float>& projected(int position) const {
    return frame.projected[entries[position].place];
  }

  // A list leaps about in memory, so its records are asked for ahead of their turn. Ask for many in a row: each may
  // miss the TLB, which stalls the core, and only those close together do so at the same time.
  SURFEL_INLINE void prefetch(int position) const {
    surfel::prefetch(fields(projected(position)), kFieldCount<Projected>);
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

// Calls run(rules), compiled once for each value of one rule, so that a loop inside need not test it.
template <bool Rules::* rule, class Run>
SURFEL_INLINE void with_rule(Rules rules, Run run) {
  with_flag(rules.*rule, [&](auto constant) {
    rules.*rule = constant;
    run(rules);
  });
}

}  // namespace surfel
