// The backward pass over each tile.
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

// Replays the tile for its weights and depths. Keeping them from the forward pass would take 8 bytes a hit.
__attribute__((flatten)) HitLog* find_l1_sums(const Tile& tile, const std::vector<Visit>& visits,
                                              const BackwardRay<Pack>* rays) {
  HitLog* logs = HitLog::of_thread();
  SplatHits hits;
  Pack transmittances[kTilePacks];
  std::fill_n(transmittances, kTilePacks, 1.f);
  for (size_t turn = 0; turn < visits.size(); ++turn) {
    tile.prefetch(visits[std::min(turn + kLookAhead, visits.size() - 1)].position);
    const int position = visits[turn].position;
    hits.find(tile, position, [&](int pack, Hit<Pack>& hit) { rays[pack].prepare(hit, position + 1); });
    for (int index = 0; index < hits.count; ++index) {
      const int pack = hits.packs[index];
      const Hit<Pack>& hit = hits.hits[index];
      logs[pack].push(hit.alpha * transmittances[pack], hit.depth);
      transmittances[pack] = transmittances[pack] * (1.f - hit.alpha);
    }
  }
  for (int pack = 0; pack < kTilePacks; ++pack) logs[pack].resolve();
  return logs;
}

template <int first = 0>
SURFEL_INLINE void store_sums(Pack* sums, float* slot) {
  constexpr int count = std::min(kLanes, kFieldCount<SplatGradient> - first);
  if constexpr (count > 0) {
    const Pack totals = sum_each<count>(sums + first);
    std::memcpy(slot + first, &totals, count * sizeof(float));
    store_sums<first + count>(sums, slot);
  }
}

template <Channels channels>
__attribute__((flatten)) void unblend_tile(const RenderOptions& options, const Tile& tile, const float* distortion,
                                           const MapArrays& gradients, const Slots& slots) {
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
  HitLog* logs = channels == Channels::kL1 ? find_l1_sums(tile, visits, rays) : nullptr;

  SplatHits found[2];
  auto find_hits = [&](int turn) {
    const int position = visits[turn].position;
    found[turn % 2].find(tile, position, [&](int pack, Hit<Pack>& hit) { rays[pack].prepare(hit, position + 1); });
  };
  find_hits(visits.size() - 1);
  for (int turn = int(visits.size()) - 1; turn >= 0; --turn) {
    const Visit ahead = visits[std::max(turn - kLookAhead, 0)], visit = visits[turn];
    tile.prefetch(ahead.position);
    __builtin_prefetch(&slots.gradients[ahead.slot], 1);
    __builtin_prefetch(&slots.gradients[ahead.slot].absolute_pull.y, 1);
    if (turn > 0) find_hits(turn - 1);

    const Splat<float>& splat = tile.projected(visit.position).splat;
    SplatGradient<Pack> sums{};
    const SplatHits& hits = found[turn % 2];
    for (int index = 0; index < hits.count; ++index) {
      const int pack = hits.packs[index];
      const L1Sums<Pack> l1 = channels == Channels::kL1 ? logs[pack].pop() : L1Sums<Pack>{};
      rays[pack].template unblend<channels>(splat, tile.rules, hits.hits[index], visit.position + 1, l1, sums);
    }
    store_sums(fields(sums), fields(slots.gradients[visit.slot]));
  }
  for (const Visit& visit : visits) slots.written[visit.slot] = 1;
}

}  // namespace

void unblend_tiles(const RenderOptions& options, const Frame& frame, const float* distortion,
                   const MapArrays& gradients, const Slots& slots) {
  with_constant<Channels::kL1>(options.channels, [&](auto channels) {
    parallel_for(frame.tile_count, [&](int turn) {
      const Tile tile(frame, options.camera, options.rules, frame.tile_order[turn]);
      unblend_tile<decltype(channels)::value>(options, tile, distortion, gradients, slots);
    });
  });
}

}  // namespace surfel
