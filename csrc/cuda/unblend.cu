// The backward pass over each tile.
#include "cuda/features.cuh"
#include "cuda/stream.cuh"

namespace surfel {
namespace {

// A slot's last two sums are wanted only by one rule.
template <bool absolute>
using SlotSum = TransposingSum<offsetof(SplatGradient<float>, absolute_pull) / sizeof(float) + (absolute ? 2 : 0)>;

template <Channels channels, bool with_features, bool absolute>
__global__ void SURFEL_WARP_KERNEL(with_features ? 0 : SURFEL_UNBLEND_WARPS)
    unblend_kernel(RenderOptions options, Frame frame, const float* distortion, MapArrays gradients,
                   FeatureArrays features, Slots slots) {
  Rules rules = options.rules;
  rules.signal_absolute = absolute;
  const Tile tile(frame, rules);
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

  const int own_field = SlotSum<absolute>::index();
  __shared__ WeightGradients by_weights;  // takes no room in the kernels that never touch it
  auto fetch = [&](const Turns& turns, uint32_t slot) {
    if (turns.any() >> lane_index() & 1) slots.written[slot] = Slots::kByTile;
    if constexpr (with_features) find_weight_gradients(tile, options.camera, features, turns, slot, by_weights);
  };
  tile.replay<true>(fetch, [&](const Splat<float>& splat, const Turn& turn) {
    SplatGradient<float> sums{};
    with_hit(turn.plain, [&](auto hit) {
      for_each_block(turn.blocks, [&](int block) {
        if (!tile.meets(splat, block, hit) || turn.position > rays[block].last_position) return;
        L1Sums<float> l1{};
        if constexpr (channels == Channels::kL1) l1 = *--l1_ends[block];
        const float by_features = with_features ? by_weights[turn.lane][block][lane_index()] : 0.f;
        const HitGradient<float> by = rays[block].template unblend<channels, with_features>(
            splat, hit, density_of(splat, hit), turn.position, l1, by_features, sums);
        intersect_backward<channels>(splat, tile.rules, hit, by.by_surface, by.by_depth, sums);
      });
    });
    const float sum = SlotSum<absolute>::of(fields(sums));
    if (own_field >= 0) fields(slots.gradients[turn.slot])[own_field] = sum;
  });
}

}  // namespace

void unblend_tiles(const Stream& stream, const RenderOptions& options, const Frame& frame, const float* distortion,
                   const MapArrays& gradients, const FeatureArrays& features, const Slots& slots) {
  with_constant<Channels::kL1>(options.channels, [&](auto channels) {
    with_flag(features.count, [&](auto with_features) {
      with_flag(options.rules.signal_absolute, [&](auto absolute) {
        stream.launch(
            unblend_kernel<decltype(channels)::value, decltype(with_features)::value, decltype(absolute)::value>,
            frame.tile_count, kWarp, options, frame, distortion, gradients, features, slots);
      });
    });
  });
}

}  // namespace surfel
