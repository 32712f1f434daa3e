// The forward pass over each tile.
#include "cpu/features.h"
#include "cpu/hit_log.h"
#include "cpu/reach.h"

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
                                         const FeatureArrays& features, L1Store& l1_store) {
  Ray<Pack> rays[kTilePacks];
  for (int pack = 0; pack < kTilePacks; ++pack) {
    const Mask inside =
        tile.pixels[pack].x < float(options.camera.width) && tile.pixels[pack].y < float(options.camera.height);
    rays[pack].transmittance = select(inside, Pack(1.f), Pack(-1.f));
  }
  HitLog* logs = channels == Channels::kL1 ? HitLog::of_thread() : nullptr;
  [[maybe_unused]] uint32_t log_turn = 0;
  constexpr Channels blended = channels == Channels::kL1 ? Channels::kGeometry : channels;  // the logs give the rest
  tile.prefetch(maps);
  TileFeatures feature_map(tile, features, 0, features.count);
  if constexpr (with_features) feature_map.clear();

  SplatLayers found[2];
  int begin = 0;
  for (BlockSet open; begin < tile.length && (open = open_blocks(rays)); begin += kGroup) {
    const int end = std::min(begin + kGroup, tile.length);
    for (int next = end; next < std::min(end + kGroup, tile.length); ++next) {
      tile.prefetch(next);
      if constexpr (with_features) feature_map.prefetch(next);
    }
    for (int first = begin; first < end; first += kLanes) find_reached_blocks(tile, first, open);
    auto find_hits = [&](int position) { found[position % 2].find(tile, position); };
    find_hits(begin);
    for (int position = begin; position < end; ++position) {
      if (position + 1 < end) find_hits(position + 1);
      const Splat<float> splat = copy_of(tile.projected(position).splat);
      const auto& hits = found[position % 2];
      BlockSet counted = 0;
      [[maybe_unused]] Pack weights[kTilePacks];
      with_rule<&Rules::deepest_median>(tile.rules, [&](const Rules& rules) {
        for (int index = 0, count = hits.count; index < count; ++index) {
          const int pack = hits.packs[index], block = pack / kBlockPacks;
          Layer<Pack> hit = hits.layers[index];
          const Pack weight =
              rays[pack].template blend<blended>(splat, rules, hit, hits.densities[index], position + 1);
          counted |= BlockSet(any(weight > 0.f)) << block;
          if constexpr (channels == Channels::kL1) logs[pack].push(weight, hit.depth, log_turn);
          if constexpr (with_features) weights[index] = weight;
        }
      });
      if constexpr (with_features)
        if (counted) feature_map.blend(position, hits, weights);
      tile.counted_blocks[position] = counted;
    }
  }
  for (int position = begin; position < tile.length; ++position) tile.counted_blocks[position] = 0;

  Pixel<Pack> pixels[kTilePacks];
  for (int pack = 0; pack < kTilePacks; ++pack) {
    const Pixel<Pack> pixel = rays[pack].pixel(options.background_color(), options.ndc_scale);
    SURFEL_UNROLL  // GCC would copy the whole record with a slow string instruction
    for (int field = 0; field < kFieldCount<Pixel>; ++field) fields(pixels[pack])[field] = fields(pixel)[field];
    tile.ray_ends[pack] = rays[pack].end();
  }
  if constexpr (channels == Channels::kL1) tile.l1_end() = resolve_l1(logs, l1_store, pixels);
  tile.exchange(maps, pixels, [](float& in_map, float in_tile) { in_map = in_tile; });
  if constexpr (with_features) feature_map.write_map();
}

}  // namespace

void blend_tiles(const Runtime& runtime, const RenderOptions& options, const Frame& frame, const MapArrays& maps,
                 const FeatureArrays& features) {
  L1Store l1_store(runtime);
  with_constant<Channels::kL1>(options.channels, [&](auto channels) {
    with_flag(features.count, [&](auto with_features) {
      parallel_for(frame.tile_count, [&](int turn) {
        const Tile tile(frame, options.camera, options.rules, frame.tile_order[turn]);
        sort_by_depth(tile.entries, tile.length);
        blend_tile<decltype(channels)::value, decltype(with_features)::value>(options, tile, maps, features, l1_store);
      });
    });
  });
}

}  // namespace surfel
