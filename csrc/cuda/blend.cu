// The forward pass over each tile.
#include "cuda/stream.cuh"
#include "cuda/tile.cuh"

namespace surfel {
namespace {

template <Channels channels>
__global__ void SURFEL_WARP_KERNEL(SURFEL_BLEND_WARPS)
    blend_kernel(RenderOptions options, Frame frame, MapArrays maps) {
  __shared__ Splat<float> splats[kWarp];
  const Tile tile(frame, options.rules);
  Ray<float> rays[kTileBlocks];
  for_each_block(kAllBlocks, [&](int block) {
    if (!tile.pixel(block).inside(options.camera)) rays[block].transmittance = -1.f;
  });

  for (int first = 0; first < tile.length; first += kWarp) {
    unsigned open = 0;
    for_each_block(kAllBlocks, [&](int block) { open |= __any_sync(kAllLanes, rays[block].open()) ? 1u << block : 0; });
    if (!open) break;

    const int position = first + lane_index();
    unsigned reached = 0;
    if (position < tile.length) {
      const Projected<float>& projected = tile.projected(tile.slot(position));
      splats[lane_index()] = projected.splat;
      const float left = tile.x - lane_index() % kBlockWidth, top = tile.y - lane_index() / kBlockWidth;
      for_each_block(open, [&](int block) {
        reached |= reaches_block(projected, left, top + block * kBlockHeight, kBlockWidth, kBlockHeight) << block;
      });
      const Span<float> xs{left, left + (kTileWidth - 1)}, ys{top, top + (kTileHeight - 1)};
      if (reached && is_plain(projected, tile.rules, xs, ys)) reached |= kPlainFlag;
    }

    const Turns turns = Turns::from_lanes(reached);
    Turns counted{};
    Tile::take_turns<false>(splats, turns, [&](const Splat<float>& splat, int turn) {
      with_hit(turns.is_plain(turn), [&](auto hit) {
        for_each_block(turns.blocks_of(turn), [&](int block) {
          const bool met = tile.meets(splat, block, hit) && rays[block].open();
          if (!__any_sync(kAllLanes, met)) return;
          if (met)
            rays[block].template blend<channels>(splat, tile.rules, hit, density_of(splat, hit), first + turn + 1);
          counted.of_block[block] |= 1u << turn;
        });
      });
    });
    const unsigned blocks = counted.blocks_of(lane_index()), flag = turns.is_plain(lane_index()) ? kPlainFlag : 0;
    if (position < tile.length) frame.counted_blocks[tile.start + position] = blocks ? blocks | flag : 0;
  }

  for_each_block(kAllBlocks, [&](int block) {
    frame.ray_ends[tile.ray(block)] = rays[block].end();
    if constexpr (channels == Channels::kL1) frame.ray_hits[tile.ray(block)] = int(rays[block].hits);
    if (!tile.pixel(block).inside(options.camera)) return;
    const Pixel<float> pixel = rays[block].pixel(options.background_color(), options.ndc_scale);
    const size_t index = tile.pixel(block).index(options.camera);
    maps.for_each([&](float* map, int width, int first) {
      for (int field = 0; map && field < width; ++field) map[index * width + field] = fields(pixel)[first + field];
    });
  });
}

}  // namespace

void blend_tiles(const Stream& stream, const RenderOptions& options, const Frame& frame, const MapArrays& maps) {
  with_constant<Channels::kL1>(options.channels, [&](auto channels) {
    stream.launch(blend_kernel<decltype(channels)::value>, frame.tile_count, kWarp, options, frame, maps);
  });
}

}  // namespace surfel
