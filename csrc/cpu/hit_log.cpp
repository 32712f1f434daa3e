#include "cpu/hit_log.h"

#include <cfloat>
#include <cstddef>

#include "cpu/sorting_network.h"
#include "math/l1.h"

namespace surfel {
namespace {

using Record = HitLog::Record;

constexpr size_t kLeastChunk = (1 << 20) / sizeof(L1Sums<Pack>), kMostChunk = 16 * kLeastChunk;

// The L1Sums of one record, with a lane's two values side by side, so that one store puts them in their place.
struct PairedSums {
  Pack first = 0.f, second = 0.f;

  static constexpr int place_of(int lane) { return lane / 2 + lane % 2 * (kLanes / 2); }

  // Turns a pack of distances and one of balances into pairs, or back.
  SURFEL_INLINE PairedSums interleaved() const {
    Pack a = first, b = second;
    if constexpr (kLanes > 1) swap_runs<1>(a, b, std::make_integer_sequence<int, kLanes>());
    return {a, b};
  }
};
static_assert(sizeof(PairedSums) == sizeof(Record));

SURFEL_INLINE Words weight_offsets() {
  return make_words([](int ray) { return offsetof(Record, weight) + ray * sizeof(float); });
}

// A hit of each ray.
struct RankedHit {
  Pack depth;
  Words offset;  // of its weight in the log, in bytes

  friend SURFEL_INLINE void put_in_order(RankedHit& first, RankedHit& second) {
    const RankedHit a = first, b = second;
    const Mask swap = b.depth < a.depth;
    const Words change = bits_of(masked(swap, from_bits(a.offset ^ b.offset)));
    first = {select(swap, b.depth, a.depth), a.offset ^ change};
    second = {select(swap, a.depth, b.depth), b.offset ^ change};
  }
};

// A thread's memory for one pack of rays at a time.
class Resolver {
 public:
  // Writes each record's sums to `results` at its turn, and returns the distortion. `next` is the log that follows.
  Pack resolve(const HitLog& log, Pack hit_counts, L1Sums<Pack>* results, const HitLog& next) {
    int most_hits = 0;
    for (int ray = 0; ray < kLanes; ++ray) most_hits = std::max(most_hits, int(lane(hit_counts, ray)));
    if (most_hits == 0) return 0.f;
    const size_t rows = log.size() + kSortBlock;
    if (keys_.size() < rows)
      keys_.resize(2 * rows), ranked_.resize(2 * rows), passes_.resize(2 * rows), paired_.resize(2 * rows);
    rank(log.records(), log.size(), most_hits);
    const Pack distortion = walk_outward(log.records(), most_hits);
    walk_inward(most_hits, next.records());
    PairedSums* paired = paired_.data();
    const uint32_t* turns = log.turns();
    for (int index = 0, count = log.size(); index < count; ++index) {
      const auto [distance, balance] = paired[index].interleaved();
      L1Sums<Pack>& result = results[turns[index]];
      stream(result.distance, distance), stream(result.balance, balance);
      paired[index].first = paired[index].second = 0.f;
    }
    return distortion;
  }

 private:
  // What the outward walk leaves of each row for the inward one.
  struct Pass {
    Pack weight, gap;
    L1Sums<Pack> nearer;
    Words target;  // the offset of each lane's L1Sums in `paired_`, in bytes
  };

  // Fills the first `most_hits` of `ranked_`. A ray with fewer hits ends in weightless ones at its greatest depth.
  void rank(const Record* records, int count, int most_hits) {
    Pack nearest = INFINITY, farthest = 0.f;
    for (int index = 0; index < count; ++index) {
      nearest = min(nearest, records[index].depth);
      farthest = max(farthest, masked(records[index].weight > 0.f, records[index].depth));
    }
    nearest = min(nearest, farthest);

    // As a rule a ray's depths differ in so few bits that one word holds them and the index. That sorts much faster.
    const int blocks = divide_up(count, kSortBlock), index_bits = 32 - __builtin_clz((count - 1) | 7);
    const Words base = bits_of(nearest), beyond = Words{} + (UINT32_MAX >> index_bits);
    Words* keys = keys_.data();
    RankedHit* ranked = ranked_.data();
    if (!any(farthest >= from_bits(base + beyond))) {
      for (int index = 0; index < count; ++index) {
        const Words height = bits_of(records[index].depth) - base;
        keys[index] = (height < beyond ? height : beyond) << index_bits | uint32_t(index);
      }
      std::fill(keys + count, keys + blocks * kSortBlock, ~Words{});
      sort_lanes(keys, blocks);
      for (int row = 0; row < most_hits; ++row) {
        const Words indices = keys[row] & ((1u << index_bits) - 1);
        ranked[row] = {min(from_bits(base + (keys[row] >> index_bits)), farthest),
                       indices * uint32_t(sizeof(Record)) + weight_offsets()};
      }
    } else {
      // The padding must sort behind the lanes that did not count.
      for (int index = 0; index < count; ++index)
        ranked[index] = {min(records[index].depth, Pack(FLT_MAX)), weight_offsets() + uint32_t(index * sizeof(Record))};
      std::fill(ranked + count, ranked + blocks * kSortBlock, RankedHit{INFINITY, Words{}});
      sort_lanes(ranked, blocks);
      for (int row = 0; row < most_hits; ++row) ranked[row].depth = min(ranked[row].depth, farthest);
    }
  }

  Pack walk_outward(const Record* records, int count) {
    const RankedHit* ranked = ranked_.data();
    Pass* passes = passes_.data();
    const Words places = make_words([](int ray) { return PairedSums::place_of(ray) * sizeof(L1Sums<float>); });
    L1Walk<Pack> walk;
    Pack depth = ranked[0].depth, distortion = 0.f;
    for (int row = 0; row < count; ++row) {
      const Pack weight = gather(records, ranked[row].offset);
      const Pack gap = ranked[row].depth - std::exchange(depth, ranked[row].depth);
      const L1Sums<Pack> nearer = walk.step(gap, weight);
      distortion = distortion + weight * nearer.distance;
      passes[row] = {weight, gap, nearer, ranked[row].offset + (places - weight_offsets())};
    }
    return distortion;
  }

  void walk_inward(int count, const Record* next_records) {
    char* paired = reinterpret_cast<char*>(paired_.data());
    const Pass* passes = passes_.data();
    L1Walk<Pack> walk;
    Pack gap = 0.f;
    for (int row = count - 1; row >= 0; --row) {
      prefetch(reinterpret_cast<const float*>(next_records + row), 2 * kLanes);
      const Pass& pass = passes[row];
      const L1Sums<Pack> sums = both_ways(pass.nearer, walk.step(std::exchange(gap, pass.gap), pass.weight));
      const PairedSums pairs = PairedSums{sums.distance, sums.balance}.interleaved();
      SURFEL_UNROLL
      for (int ray = 0; ray < kLanes; ++ray)
        std::memcpy(paired + word(pass.target, ray),
                    reinterpret_cast<const L1Sums<float>*>(&pairs) + PairedSums::place_of(ray), sizeof(L1Sums<float>));
    }
  }

  std::vector<Words> keys_;
  std::vector<RankedHit> ranked_;
  std::vector<Pass> passes_;
  std::vector<PairedSums> paired_;  // zero between packs, since the walks leave out most lanes with no hit
};

}  // namespace

HitLog* HitLog::of_thread() {
  thread_local std::vector<HitLog> logs(kTilePacks);
  for (HitLog& log : logs) log.size_ = 0;
  return logs.data();
}

void HitLog::grow() {
  capacity_ = 2 * size_ + 67;  // no power of two, or all the logs would fall in the same sets of the cache
  records_.resize(capacity_), turns_.resize(capacity_);
}

L1Sums<Pack>* L1Store::take(size_t count) {
  const std::lock_guard lock(mutex_);
  if (count > left_) {
    const size_t chunk = std::max(count, std::clamp(allocated_, kLeastChunk, kMostChunk));
    next_ = runtime_.allocate<L1Sums<Pack>>(chunk);
    left_ = chunk, allocated_ += chunk;
  }
  left_ -= count;
  return std::exchange(next_, next_ + count);
}

const L1Sums<Pack>* resolve_l1(const HitLog* logs, L1Store& store, Pixel<Pack>* pixels) {
  size_t count = 0;
  for (int pack = 0; pack < kTilePacks; ++pack) count += logs[pack].size();
  L1Sums<Pack>* results = store.take(count);
  thread_local Resolver thread_resolver;
  Resolver& resolver = thread_resolver;
  for (int pack = 0; pack < kTilePacks; ++pack) {
    pixels[pack].distortion =
        resolver.resolve(logs[pack], pixels[pack].hits, results, logs[std::min(pack + 1, kTilePacks - 1)]);
  }
  finish_streams();
  return results + count;
}

}  // namespace surfel
