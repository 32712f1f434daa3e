// The backward pass over each tile.
#include "cpu/features.h"
#include "cpu/hit_log.h"
#include "cpu/hits.h"

namespace surfel {
namespace {

constexpr int kLookAhead = 16;
constexpr L1Sums<Pack> kNoSums{};

// A splat that counted somewhere in the tile.
struct Visit {
  int position;
  uint32_t slot;
};

// Lists them first, so that the main loop has no branch that is hard to predict, and can prefetch their slots.
const std::vector<Visit>& list_visits(const Tile& tile) {
  thread_local std::vector<Visit> thread_visits;
  std::vector<Visit>& visits = thread_visits;
  visits.resize(tile.length + 1);
  int count = 0;
  for (int position = 0; position < tile.length; ++position) {
    visits[count] = {position, tile.entries[position].slot};
    count += tile.counted_blocks[position] != 0;
  }
  visits.resize(count);
  return visits;
}

template <Channels channels, bool with_features>
__attribute__((flatten)) void unblend_tile(const RenderOptions& options, const Tile& tile, const float* distortion,
                                           const MapArrays& gradients, const FeatureArrays& features,
                                           const Slots& slots) {
  MapArrays maps{};
  if (channels == Channels::kSquaredNdc) maps.distortion = const_cast<float*>(distortion);
  if (tile.length) tile.prefetch(gradients), tile.prefetch(maps);
  const std::vector<Visit>& visits = list_visits(tile);
  if (visits.empty()) return;

  const L1Sums<Pack>* l1_sums = channels == Channels::kL1 ? tile.l1_end() : nullptr;
  if (l1_sums) prefetch_before(l1_sums, kL1LookAhead, kL1LookAhead);
  BackwardRay<Pack> rays[kTilePacks];
  {
    auto read = [](float in_map, float& in_tile) { in_tile = in_map; };
    Pixel<Pack> upstream[kTilePacks] = {}, rendered[kTilePacks];
    tile.exchange(gradients, upstream, read);
    for (auto& pixel : rendered) pixel.distortion = 0.f;
    tile.exchange(maps, rendered, read);
    for (int pack = 0; pack < kTilePacks; ++pack)
      rays[pack].template start<channels>(tile.ray_ends[pack], upstream[pack], rendered[pack].distortion,
                                          options.background_color(), options.ndc_scale);
  }
  TileFeatures by_feature_map(tile, features, 0, features.count);
  if constexpr (with_features) by_feature_map.read_map();

  auto prefetch_visits = [&](int first, int last) {
    for (int turn = last; turn >= std::max(first, 0); --turn) {
      const Visit visit = visits[turn];
      tile.prefetch(visit.position);
      __builtin_prefetch(&slots.gradients[visit.slot], 1);
      __builtin_prefetch(&slots.gradients[visit.slot].absolute_pull.y, 1);
      if constexpr (with_features) {
        by_feature_map.prefetch(visit.position);
        prefetch(slots.features_of(visit.slot), slots.feature_count);
      }
    }
  };
  SplatHits found[2];
  auto find_hits = [&](int turn) { found[turn % 2].find(tile, visits[turn].position); };
  find_hits(visits.size() - 1);
  for (int turn = int(visits.size()) - 1; turn >= 0; --turn) {
    const Visit visit = visits[turn];
    const int done = int(visits.size()) - 1 - turn;
    if (done % kLookAhead == 0) prefetch_visits(turn - 2 * kLookAhead + 1, done ? turn - kLookAhead : turn);
    if (turn > 0) find_hits(turn - 1);

    const Splat<float> splat = copy_of(tile.projected(visit.position).splat);
    const SplatHits& hits = found[turn % 2];
    [[maybe_unused]] Pack by_weights[kTilePacks], weights[kTilePacks];
    if constexpr (with_features) by_feature_map.find_weight_gradients(visit.position, hits, by_weights);
    const int count = hits.count;
    hits.with_hits([&](const auto* each) {
      // Two loops, so that the sums of each fit in registers. The first goes backward, as the L1Sums are read.
      SplatGradient<Pack> sums{};
      Pack by_surfaces[kTilePacks], by_depths[kTilePacks];
      for (int index = count - 1; index >= 0; --index) {
        const int pack = hits.packs[index];
        const L1Sums<Pack>& l1 = channels == Channels::kL1 ? read_backward(--l1_sums) : kNoSums;
        const auto [weight, by_surface, by_depth] = rays[pack].template unblend<channels, with_features>(
            splat, each[index], hits.densities[index], visit.position + 1, l1,
            with_features ? by_weights[index] : Pack(0.f), sums);
        by_surfaces[index] = by_surface, by_depths[index] = by_depth;
        if constexpr (with_features) weights[index] = weight;
      }
      with_rule<&Rules::signal_absolute>(tile.rules, [&](const Rules& rules) {
        for (int index = 0; index < count; ++index)
          intersect_backward<channels>(splat, rules, each[index], by_surfaces[index], by_depths[index], sums);
      });
      store_sums<kFieldCount<SplatGradient>>(fields(sums), fields(slots.gradients[visit.slot]));
    });
    if constexpr (with_features)
      by_feature_map.unblend(hits, weights, slots.feature_count, slots.features_of(visit.slot));
  }
  for (const Visit& visit : visits) slots.written[visit.slot] = 1;
}

}  // namespace

void unblend_tiles(const RenderOptions& options, const Frame& frame, const float* distortion,
                   const MapArrays& gradients, const FeatureArrays& features, const Slots& slots) {
  with_constant<Channels::kL1>(options.channels, [&](auto channels) {
    with_flag(features.count, [&](auto with_features) {
      parallel_for(frame.tile_count, [&](int turn) {
        const Tile tile(frame, options.camera, options.rules, frame.tile_order[turn]);
        unblend_tile<decltype(channels)::value, decltype(with_features)::value>(options, tile, distortion, gradients,
                                                                                features, slots);
      });
    });
  });
}

void unblend_feature_tiles(const RenderOptions& options, const Frame& frame, const FeatureArrays& features, int first,
                           const Slots& slots) {
  const int count = std::min(slots.feature_count, features.count - first);
  parallel_for(frame.tile_count, [&](int turn) {
    const Tile tile(frame, options.camera, options.rules, frame.tile_order[turn]);
    const std::vector<Visit>& visits = list_visits(tile);
    if (visits.empty()) return;
    TileFeatures by_feature_map(tile, features, first, count);
    by_feature_map.read_map();
    SplatHits hits;
    Pack transmittances[kTilePacks], weights[kTilePacks];
    std::fill_n(transmittances, kTilePacks, 1.f);
    for (size_t next = 0; next < visits.size(); ++next) {
      tile.prefetch(visits[std::min(next + kLookAhead, visits.size() - 1)].position);
      hits.find(tile, visits[next].position);
      for (int index = 0; index < hits.count; ++index)
        weights[index] = reweigh(hits.densities[index], transmittances[hits.packs[index]]);
      by_feature_map.unblend(hits, weights, count, slots.features_of(visits[next].slot));
    }
  });
}

}  // namespace surfel
