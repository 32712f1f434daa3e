// The backward pass over each tile.
#include "cuda/features.cuh"
#include "cuda/stream.cuh"

namespace surfel {
namespace {

template <Channels channels, bool with_features>
__global__ void __launch_bounds__(kWarp) unblend_kernel(RenderOptions options, Frame frame, const float* distortion,
                                                        MapArrays gradients, FeatureArrays features, Slots slots) {
  const Tile tile(frame, options.rules);
  if (tile.length == 0 || (channels == Channels::kL1 && !frame.hits_fit())) return;

  BackwardRay<float> rays[kTileBlocks];
  const L1Sums<float>* l1_ends[kTileBlocks];
  for_each_block(kAllBlocks, [&](int block) {
    Pixel<float> upstream{};
    float rendered = 0;
    if (tile.pixel(block).inside(options.camera)) {
      const size_t index = tile.pixel(block).index(options.camera);
      gradients.for_each([&](const float* map, int width, int first) {
        for (int field = 0; field < width; ++field)
          fields(upstream)[first + field] = map ? map[index * width + field] : 0.f;
      });
      if constexpr (channels == Channels::kSquaredNdc) rendered = distortion[index];
    }
    const int ray = tile.ray(block);
    rays[block].template start<channels>(frame.ray_ends[ray], upstream, rendered, options.background_color(),
                                         options.ndc_scale);
    if constexpr (channels == Channels::kL1)
      l1_ends[block] = frame.hit_sums + frame.ray_starts[ray] + frame.ray_hits[ray];
  });

  const int own_field = GradientSum::index();
  __shared__ WeightGradients by_weights;  // takes no room in the kernels that never touch it
  auto fetch = [&]([[maybe_unused]] const Turns& turns, [[maybe_unused]] uint32_t slot) {
    if constexpr (with_features) find_weight_gradients(tile, options.camera, features, turns, slot, by_weights);
  };
  tile.replay<true>(fetch, [&](const Splat<float>& splat, const Turn& turn) {
    SplatGradient<float> sums{};
    for_each_block(turn.blocks, [&](int block) {
      Hit<float> hit = tile.hit(splat, block);
      keep_counted(hit, turn.position, rays[block].last_position);
      if (!hit.valid) return;
      L1Sums<float> l1{};
      if constexpr (channels == Channels::kL1) l1 = *--l1_ends[block];
      const float by_features = with_features ? by_weights[turn.lane][block][lane_index()] : 0.f;
      rays[block].template unblend<channels, with_features>(splat, tile.rules, hit, turn.position, l1, by_features,
                                                            sums);
    });
    const float sum = GradientSum::of(fields(sums));
    if (own_field >= 0) fields(slots.gradients[turn.slot])[own_field] = sum;
    if (lane_index() == 0) slots.written[turn.slot] = 1;
  });
}

}  // namespace

void unblend_tiles(const Stream& stream, const RenderOptions& options, const Frame& frame, const float* distortion,
                   const MapArrays& gradients, const FeatureArrays& features, const Slots& slots) {
  with_constant<Channels::kL1>(options.channels, [&](auto channels) {
    with_flag(features.count, [&](auto with_features) {
      stream.launch(unblend_kernel<decltype(channels)::value, decltype(with_features)::value>, frame.tile_count, kWarp,
                    options, frame, distortion, gradients, features, slots);
    });
  });
}

}  // namespace surfel
