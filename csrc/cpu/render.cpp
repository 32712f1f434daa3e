// The stages of a render, in order. frame.h explains the scheme.
#include "cpu/frame.h"

namespace surfel {

Frame render(const Runtime& runtime, const SurfelArrays& surfels, const RenderOptions& options, const MapArrays& maps,
             const FeatureArrays& features, int32_t* radii) {
  Frame frame{};
  frame.tiles_across = divide_up(options.camera.width, kTileWidth);
  frame.tile_count = frame.tiles_across * divide_up(options.camera.height, kTileHeight);
  frame.chunk_count = divide_up(surfels.count, kChunk);
  frame.drawn_counts = runtime.allocate<int>(frame.chunk_count);
  frame.drawn = runtime.allocate<Drawn>(surfels.count);
  frame.projected = runtime.allocate<Projected<float>>(surfels.count);
  project_surfels(surfels, options, frame, radii);

  bin_splats(runtime, frame);

  frame.counted_blocks = runtime.allocate<BlockSet>(frame.entry_count());
  frame.plain = runtime.allocate<bool>(frame.entry_count());
  frame.ray_ends = runtime.allocate<RayEnd<Pack>>(size_t(frame.tile_count) * kTilePacks);
  if (options.channels == Channels::kL1) frame.l1_ends = runtime.allocate<const L1Sums<Pack>*>(frame.tile_count);
  blend_tiles(runtime, options, frame, maps, features);
  return frame;
}

void render_backward(const Runtime& runtime, const Frame& frame, const SurfelArrays& surfels,
                     const RenderOptions& options, const float* distortion, const MapArrays& map_gradients,
                     const FeatureArrays& features, const SurfelArrays& gradients, float* screen_gradients) {
  const size_t slot_count = frame.entry_count();
  const int lot = features.gradients ? std::min(features.count, kSlotFeatures) : 0;
  const Slots slots{runtime.allocate<SplatGradient<float>>(slot_count), runtime.allocate<uint8_t>(slot_count),
                    lot ? runtime.allocate<float>(slot_count * lot) : nullptr, lot};
  std::fill_n(slots.written, slot_count, 0);
  unblend_tiles(options, frame, distortion, map_gradients, features, slots);
  project_surfels_backward(surfels, options, frame, slots, gradients, screen_gradients);
  for (int first = 0; lot && first < features.count; first += lot) {
    if (first > 0) unblend_feature_tiles(options, frame, features, first, slots);
    sum_feature_slots(frame, slots, surfels.count, features, first);
  }
}

}  // namespace surfel
