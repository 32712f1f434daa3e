// The stages of a render, in order. frame.h explains the scheme.
#include "cuda/stream.cuh"

namespace surfel {

Frame render(const Runtime& runtime, const SurfelArrays& surfels, const RenderOptions& options, const MapArrays& maps,
             const FeatureArrays& features, int32_t* radii) {
  const Stream stream(runtime);
  Frame frame{};
  frame.tiles_across = divide_up(options.camera.width, kTileWidth);
  frame.tile_count = frame.tiles_across * divide_up(options.camera.height, kTileHeight);
  frame.projected = runtime.allocate<Projected<float>>(surfels.count);
  uint32_t* depth_keys = runtime.allocate<uint32_t>(surfels.count, Lifetime::kCall);
  project_surfels(stream, surfels, options, frame, radii, depth_keys);

  bin_splats(stream, surfels.count, depth_keys, frame);

  frame.counted_blocks = runtime.allocate<uint8_t>(frame.capacity);
  frame.ray_ends = runtime.allocate<RayEnd<float>>(frame.ray_count());
  if (options.channels == Channels::kL1) frame.ray_hits = runtime.allocate<int>(frame.ray_count());
  blend_tiles(stream, options, frame, maps);
  if (options.channels == Channels::kL1) find_l1_distortion(stream, options, frame, maps.distortion);
  if (features.count) blend_feature_tiles(stream, options, frame, features);
  return frame;
}

void render_backward(const Runtime& runtime, const Frame& frame, const SurfelArrays& surfels,
                     const RenderOptions& options, const float* distortion, const MapArrays& map_gradients,
                     const FeatureArrays& features, const SurfelArrays& gradients, float* screen_gradients) {
  const Stream stream(runtime);
  const Slots slots{runtime.allocate<SplatGradient<float>>(frame.capacity), runtime.allocate<uint8_t>(frame.capacity)};
  stream.clear(slots.written, frame.capacity);
  unblend_tiles(stream, options, frame, distortion, map_gradients, features, slots);
  project_surfels_backward(stream, surfels, options, frame, slots, gradients, screen_gradients);
  for (int first = 0; features.gradients && first < features.count; first += kFeatureGroup) {
    unblend_feature_tiles(stream, options, frame, features, first, slots);
    sum_feature_slots(stream, frame, slots, surfels.count, features, first);
  }
}

}  // namespace surfel
