// The forward pass over each tile.
#include "cpu/features.h"
#include "cpu/hit_log.h"
#include "cpu/tile.h"

namespace surfel {
namespace {

// Splats whose blocks are found together. Finding them ahead lets the blending loop's branches resolve early.
constexpr int kGroup = 32;

BlockSet open_blocks(const Ray<Pack>* rays) {
  BlockSet open = 0;
  for (int pack = 0; pack < kTilePacks; ++pack) open |= BlockSet(bits(rays[pack].open()) != 0) << (pack / kBlockPacks);
  return open;
}

template <Channels channels, bool with_features>
__attribute__((flatten)) void blend_tile(const RenderOptions& options, const Tile& tile, const MapArrays& maps,
                                         const FeatureArrays& features) {
  Ray<Pack> rays[kTilePacks];
  for (int pack = 0; pack < kTilePacks; ++pack) {
    const Mask inside = tile.x(pack) < float(options.camera.width) && tile.y(pack) < float(options.camera.height);
    rays[pack].transmittance = select(inside, Pack(1.f), Pack(-1.f));
  }
  HitLog* logs = channels == Channels::kL1 ? HitLog::of_thread() : nullptr;
  tile.prefetch(maps);
  TileFeatures feature_map(tile, features, 0, features.count);
  if constexpr (with_features) feature_map.clear();

  SplatHits found[2];
  int begin = 0;
  for (BlockSet open; begin < tile.length && (open = open_blocks(rays)); begin += kGroup) {
    const int end = std::min(begin + kGroup, tile.length);
    for (int position = begin; position < end; ++position)
      tile.counted_blocks[position] = tile.reached_blocks(tile.projected(position)) & open;
    auto find_hits = [&](int position) { found[position % 2].find(tile, position, [](int, Hit<Pack>&) {}); };
    find_hits(begin);
    for (int position = begin; position < end; ++position) {
      tile.prefetch(std::min(position + kGroup, tile.length - 1));
      if constexpr (with_features) feature_map.prefetch(std::min(position + kGroup, tile.length - 1));
      if (position + 1 < end) find_hits(position + 1);
      const Splat<float>& splat = tile.projected(position).splat;
      const SplatHits& hits = found[position % 2];
      BlockSet counted = 0;
      [[maybe_unused]] Pack weights[kTilePacks];
      for (int index = 0; index < hits.count; ++index) {
        const int pack = hits.packs[index], block = pack / kBlockPacks;
        Hit<Pack> hit = hits.hits[index];
        const Pack weight = rays[pack].template blend<channels>(splat, tile.rules, hit, position + 1);
        counted |= BlockSet(bits(hit.valid) != 0) << block;
        if constexpr (channels == Channels::kL1) logs[pack].push(weight, hit.depth);
        if constexpr (with_features) weights[index] = weight;
      }
      if constexpr (with_features)
        if (counted) feature_map.blend(position, hits, weights);
      tile.counted_blocks[position] = counted;
    }
  }
  for (int position = begin; position < tile.length; ++position) tile.counted_blocks[position] = 0;

  Pixel<Pack> pixels[kTilePacks];
  for (int pack = 0; pack < kTilePacks; ++pack) {
    pixels[pack] = rays[pack].pixel(options.background_color(), options.ndc_scale);
    if constexpr (channels == Channels::kL1) pixels[pack].distortion = logs[pack].distortion();
    tile.ray_ends[pack] = rays[pack].end();
  }
  tile.exchange(maps, pixels, [](float& in_map, float in_tile) { in_map = in_tile; });
  if constexpr (with_features) feature_map.write_map();
}

}  // namespace

void blend_tiles(const RenderOptions& options, const Frame& frame, const MapArrays& maps,
                 const FeatureArrays& features) {
  with_constant<Channels::kL1>(options.channels, [&](auto channels) {
    with_flag(features.count, [&](auto with_features) {
      parallel_for(frame.tile_count, [&](int turn) {
        const Tile tile(frame, options.camera, options.rules, frame.tile_order[turn]);
        sort_by_depth(tile.entries, tile.length);
        blend_tile<decltype(channels)::value, decltype(with_features)::value>(options, tile, maps, features);
      });
    });
  });
}

}  // namespace surfel
