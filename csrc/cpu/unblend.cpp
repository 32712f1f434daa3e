// The backward pass over each tile.
#include "cpu/features.h"
#include "cpu/hit_log.h"
#include "cpu/tile.h"

namespace surfel {
namespace {

constexpr int kLookAhead = 8;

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
    visits[count].position = position;
    count += tile.counted_blocks[position] != 0;
  }
  visits.resize(count);
  for (Visit& visit : visits) {
    const uint32_t surfel = tile.entries[visit.position].surfel;
    const TileRange range = tile.frame.ranges[surfel];
    visit.slot = tile.frame.first_slots[surfel] + (tile.row - range.top) * (range.right - range.left) +
                 (tile.column - range.left);
  }
  return visits;
}

// Calls take(visit, hits, weigh) for each splat, front to back, which must call weigh(index) once for each hit's
// weight. Keeping the weights and depths from the forward pass would take 8 bytes a hit.
template <class Take>
__attribute__((flatten)) void replay(const Tile& tile, const std::vector<Visit>& visits, Take take) {
  SplatHits hits;
  Pack transmittances[kTilePacks];
  std::fill_n(transmittances, kTilePacks, 1.f);
  for (size_t turn = 0; turn < visits.size(); ++turn) {
    tile.prefetch(visits[std::min(turn + kLookAhead, visits.size() - 1)].position);
    const int position = visits[turn].position;
    hits.find(tile, position,
              [&](int pack, Hit<Pack>& hit) { keep_counted(hit, position + 1, tile.ray_ends[pack].last_position); });
    take(visits[turn], hits, [&](int index) { return reweigh(hits.hits[index], transmittances[hits.packs[index]]); });
  }
}

__attribute__((noinline)) HitLog* find_l1_sums(const Tile& tile, const std::vector<Visit>& visits) {
  HitLog* logs = HitLog::of_thread();
  replay(tile, visits, [&](Visit, const SplatHits& hits, auto weigh) {
    for (int index = 0; index < hits.count; ++index) logs[hits.packs[index]].push(weigh(index), hits.hits[index].depth);
  });
  for (int pack = 0; pack < kTilePacks; ++pack) logs[pack].resolve();
  return logs;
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
  HitLog* logs = channels == Channels::kL1 ? find_l1_sums(tile, visits) : nullptr;
  TileFeatures by_feature_map(tile, features, 0, features.count);
  if constexpr (with_features) by_feature_map.read_map();

  SplatHits found[2];
  auto find_hits = [&](int turn) {
    const int position = visits[turn].position;
    found[turn % 2].find(tile, position,
                         [&](int pack, Hit<Pack>& hit) { keep_counted(hit, position + 1, rays[pack].last_position); });
  };
  find_hits(visits.size() - 1);
  for (int turn = int(visits.size()) - 1; turn >= 0; --turn) {
    const Visit ahead = visits[std::max(turn - kLookAhead, 0)], visit = visits[turn];
    tile.prefetch(ahead.position);
    __builtin_prefetch(&slots.gradients[ahead.slot], 1);
    __builtin_prefetch(&slots.gradients[ahead.slot].absolute_pull.y, 1);
    if constexpr (with_features) {
      by_feature_map.prefetch(ahead.position);
      prefetch(slots.features_of(ahead.slot), slots.feature_count);
    }
    if (turn > 0) find_hits(turn - 1);

    const Splat<float>& splat = tile.projected(visit.position).splat;
    SplatGradient<Pack> sums{};
    const SplatHits& hits = found[turn % 2];
    [[maybe_unused]] Pack by_weights[kTilePacks], weights[kTilePacks];
    if constexpr (with_features) by_feature_map.find_weight_gradients(visit.position, hits, by_weights);
    for (int index = 0; index < hits.count; ++index) {
      const int pack = hits.packs[index];
      const L1Sums<Pack> l1 = channels == Channels::kL1 ? logs[pack].pop() : L1Sums<Pack>{};
      const Pack weight =
          rays[pack].template unblend<channels, with_features>(splat, tile.rules, hits.hits[index], visit.position + 1,
                                                               l1, with_features ? by_weights[index] : Pack(0.f), sums);
      if constexpr (with_features) weights[index] = weight;
    }
    store_sums<kFieldCount<SplatGradient>>(fields(sums), fields(slots.gradients[visit.slot]));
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
    replay(tile, visits, [&](Visit visit, const SplatHits& hits, auto weigh) {
      Pack weights[kTilePacks];
      for (int index = 0; index < hits.count; ++index) weights[index] = weigh(index);
      by_feature_map.unblend(hits, weights, count, slots.features_of(visit.slot));
    });
  });
}

}  // namespace surfel
