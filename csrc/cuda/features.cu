// The feature map, and the gradients of the features' values. Each group of channels replays the tiles for their
// weights, so neither registers nor scratch memory grow with the number of channels.
#include "cuda/features.cuh"
#include "cuda/stream.cuh"

namespace surfel {
namespace {

__global__ void __launch_bounds__(kWarp)
    blend_features_kernel(RenderOptions options, Frame frame, FeatureArrays features) {
  __shared__ FeatureGroup values[kWarp];
  const Tile tile(frame, options.rules);
  const int first = blockIdx.y * kFeatureGroup;
  Weights weights(tile);
  FeatureGroup pixels[kTileBlocks] = {};
  tile.replay<false>(
      [&](const Turns& turns, uint32_t slot) {
        if (turns.blocks_of(lane_index())) values[lane_index()] = FeatureGroup::of_slot(features, frame, slot, first);
      },
      [&](const Splat<float>& splat, const Turn& turn) {
        weights.take(tile, splat, turn, [&](int block, const Layer<float>&, float weight) {
          blend_features<kFeatureGroup>(values[turn.lane].channels, weight, pixels[block].channels);
        });
      });
  for_each_block(kAllBlocks, [&](int block) {
    if (!tile.pixel(block).inside(options.camera)) return;
    float* row = features.map + tile.pixel(block).index(options.camera) * features.count;
    SURFEL_UNROLL
    for (int channel = 0; channel < kFeatureGroup; ++channel)
      if (first + channel < features.count) row[first + channel] = pixels[block].channels[channel];
  });
}

__global__ void __launch_bounds__(kWarp)
    unblend_features_kernel(RenderOptions options, Frame frame, FeatureArrays features, int first, Slots slots) {
  using Sum = TransposingSum<kFeatureGroup>;
  const Tile tile(frame, options.rules);
  if (tile.length == 0) return;
  Weights weights(tile);
  FeatureGroup by_pixels[kTileBlocks];
  for_each_block(kAllBlocks, [&](int block) {
    by_pixels[block] = FeatureGroup::of_pixel(features, options.camera, tile.pixel(block), first);
  });
  const int own_channel = Sum::index();
  tile.replay<false>([&](const Splat<float>& splat, const Turn& turn) {
    FeatureGroup sums{};
    weights.take(tile, splat, turn, [&](int block, const Layer<float>&, float weight) {
      unblend_features<kFeatureGroup>(by_pixels[block].channels, weight, sums.channels);
    });
    const float sum = Sum::of(sums.channels);
    if (own_channel >= 0) fields(slots.gradients[turn.slot])[own_channel] = sum;
  });
}

}  // namespace

void blend_feature_tiles(const Stream& stream, const RenderOptions& options, const Frame& frame,
                         const FeatureArrays& features) {
  const dim3 grid(frame.tile_count, divide_up(features.count, kFeatureGroup));
  stream.launch(blend_features_kernel, grid, kWarp, options, frame, features);
}

void unblend_feature_tiles(const Stream& stream, const RenderOptions& options, const Frame& frame,
                           const FeatureArrays& features, int first, const Slots& slots) {
  stream.launch(unblend_features_kernel, frame.tile_count, kWarp, options, frame, features, first, slots);
}

}  // namespace surfel
