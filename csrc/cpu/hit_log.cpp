#include "cpu/hit_log.h"

#include <cfloat>

#include "cpu/gather.h"
#include "cpu/sorting_network.h"
#include "math/l1.h"

// Two things keep GCC 12 from storing running values to the stack: the loops are not inlined, and their packs are not
// const.

namespace surfel {
namespace {

using Record = HitLog::Record;

constexpr size_t kLeastChunk = (1 << 20) / sizeof(L1Sums<Pack>), kMostChunk = 16 * kLeastChunk;

// Seen as 2×2 matrices of lanes, the two are transposed. That puts each lane's two values side by side, or back.
SURFEL_INLINE void interleave(Pack& a, Pack& b) {
  if constexpr (kLanes > 1) swap_runs<1>(a, b, std::make_integer_sequence<int, kLanes>());
}

// Overwrites each ray's record, at its offset, with its sums. Interleaved, a ray's two take one store.
SURFEL_INLINE void scatter_sums(Record* records, const Words& offsets, Pack distance, Pack balance) {
  interleave(distance, balance);
  if constexpr (kLanes == 1) {
    records[word(offsets, 0) / sizeof(Record)] = {distance, balance};
  } else {
    scatter_pairs(&records->weight, [&](int pair) { return word(offsets, 2 * pair); }, distance);
    scatter_pairs(&records->depth, [&](int pair) { return word(offsets, 2 * pair + 1); }, balance);
  }
}

// A pack's sums, on their way to the frame's memory. That takes them more slowly than a loop could write them, so they
// go a few at a time while the next pack is resolved.
struct Backlog {
  const Record *next = nullptr, *end = nullptr;
  const uint32_t* turns = nullptr;
  L1Sums<Pack>* results = nullptr;

  SURFEL_INLINE void write_one() {
    if (next == end) return;
    Pack distance = next->weight, balance = next->depth;
    interleave(distance, balance);
    L1Sums<Pack>& result = results[*turns];
    stream(result.distance, distance), stream(result.balance, balance);
    ++next, ++turns;
  }

  // Two walks have about one and a half rows for each record.
  SURFEL_INLINE void keep_pace(int row) {
    if (row % 4) write_one();
  }

  void write_all() {
    Backlog rest = *this;
    while (rest.next != rest.end) rest.write_one();
    *this = rest;
  }
};

// Of each ray's hits. All are 0 if it has none.
struct Extent {
  Pack nearest, farthest, hits;
};

__attribute__((noinline)) Extent extent_of(const Record* records, int count) {
  Words least = ~Words{};
  Pack farthest = 0.f, hits = 0.f;
  for (int index = 0; index < count; ++index) {
    Pack depth = records[index].depth;
    const Words below = bits_of(depth) - 1;  // the greatest of all where there is no hit
    least = below < least ? below : least;
    farthest = max(farthest, depth);
    hits = hits + masked(depth > 0.f, Pack(1.f));
  }
  return {from_bits(least + 1), farthest, hits};
}

// A hit of each ray.
struct RankedHit {
  Pack depth;
  Words offset;  // of its record, in bytes

  friend SURFEL_INLINE void put_in_order(RankedHit& first, RankedHit& second) {
    RankedHit a = first, b = second;
    const Mask swap = b.depth < a.depth;
    const Words change = bits_of(masked(swap, from_bits(a.offset ^ b.offset)));
    first = {select(swap, b.depth, a.depth), a.offset ^ change};
    second = {select(swap, a.depth, b.depth), b.offset ^ change};
  }
};

// A thread's memory for one pack of rays at a time.
class Resolver {
 public:
  // Sets the pixel's distortion and hits, and overwrites each hit with its sums. A lane with no hit stays finite, which
  // is all that the backward pass needs. Meanwhile it works off the backlog, and fetches `next_records`.
  void resolve(Record* records, int count, Pixel<Pack>& pixel, Backlog& backlog, const Record* next_records) {
    if (count == 0) return;
    const size_t size = count + kSortBlock;
    if (keys_.size() < size) keys_.resize(2 * size), ranked_.resize(2 * size), rows_.resize(2 * size);
    const Extent extent = extent_of(records, count);
    int most_hits = 0;
    for (int ray = 0; ray < kLanes; ++ray) most_hits = std::max(most_hits, int(lane(extent.hits, ray)));
    rank(records, count, extent, most_hits);
    pixel.hits = extent.hits;
    pixel.distortion = walk_outward(records, most_hits, backlog);
    walk_inward(records, most_hits, backlog, next_records);
  }

 private:
  // The hit of each ray that has one rank.
  struct Row {
    Pack gap, weight;
    L1Sums<Pack> nearer;
  };

  // Sets the gaps of the first `most_hits` rows, and leaves the offsets of their records in `keys_`. A ray with fewer
  // hits ends in weightless ones at its greatest depth.
  __attribute__((noinline)) void rank(const Record* records, int count, const Extent& extent, int most_hits) {
    Words* keys = keys_.data();
    Row* rows = rows_.data();
    auto set_rows = [&](auto hit_at) {
      Pack last_depth = extent.nearest, farthest = extent.farthest;
      for (int row = 0; row < most_hits; ++row) {
        RankedHit hit = hit_at(row);
        Pack depth = min(hit.depth, farthest);
        rows[row].gap = depth - last_depth, keys[row] = hit.offset;
        last_depth = depth;
      }
    };

    // As a rule a ray's depths differ in so few bits that one word holds them and the index. That sorts much faster.
    const int blocks = divide_up(count, kSortBlock), index_bits = 32 - __builtin_clz((count - 1) | 7);
    const Words base = bits_of(extent.nearest), beyond = Words{} + (UINT32_MAX >> index_bits);
    if (!any(extent.hits > 0.f && extent.farthest >= from_bits(base + beyond))) {
      for (int index = 0; index < count; ++index) {
        const Words height = bits_of(records[index].depth) - base;
        keys[index] = (height < beyond ? height : beyond) << index_bits | uint32_t(index);
      }
      std::fill(keys + count, keys + blocks * kSortBlock, ~Words{});
      sort_lanes(keys, blocks);
      set_rows([&](int row) {
        const Words indices = keys[row] & ((1u << index_bits) - 1);
        return RankedHit{from_bits(base + (keys[row] >> index_bits)), indices * uint32_t(sizeof(Record))};
      });
    } else {
      // The padding must sort behind the lanes that did not count.
      RankedHit* ranked = ranked_.data();
      for (int index = 0; index < count; ++index) {
        Pack depth = records[index].depth;
        ranked[index] = {select(depth > 0.f, min(depth, Pack(FLT_MAX)), Pack(FLT_MAX)),
                         Words{} + uint32_t(index * sizeof(Record))};
      }
      std::fill(ranked + count, ranked + blocks * kSortBlock, RankedHit{INFINITY, Words{}});
      sort_lanes(ranked, blocks);
      set_rows([&](int row) { return ranked[row]; });
    }
  }

  __attribute__((noinline)) Pack walk_outward(const Record* records, int count, Backlog& backlog) {
    Backlog rest = backlog;
    const Words* offsets = keys_.data();
    Row* rows = rows_.data();
    L1Walk<Pack> walk;
    Pack distortion = 0.f;
    for (int row = 0; row < count; ++row) {
      rest.keep_pace(row);
      Pack weight = gather(&records->weight, offsets[row]);
      auto [distance, balance] = walk.step(rows[row].gap, weight);
      distortion = distortion + weight * distance;
      rows[row].weight = weight, rows[row].nearer.distance = distance, rows[row].nearer.balance = balance;
    }
    backlog = rest;
    return distortion;
  }

  __attribute__((noinline)) void walk_inward(Record* records, int count, Backlog& backlog, const Record* next_records) {
    Backlog rest = backlog;
    const Words* offsets = keys_.data();
    const Row* rows = rows_.data();
    L1Walk<Pack> walk;
    Pack gap = 0.f;
    for (int row = count - 1; row >= 0; --row) {
      rest.keep_pace(row);
      prefetch(reinterpret_cast<const float*>(next_records + row), 2 * kLanes);
      auto [distance, balance] = both_ways(rows[row].nearer, walk.step(gap, rows[row].weight));
      scatter_sums(records, offsets[row], distance, balance);
      gap = rows[row].gap;
    }
    backlog = rest;
  }

  std::vector<Words> keys_;
  std::vector<RankedHit> ranked_;
  std::vector<Row> rows_;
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

const L1Sums<Pack>* resolve_l1(HitLog* logs, L1Store& store, Pixel<Pack>* pixels) {
  size_t count = 0;
  for (int pack = 0; pack < kTilePacks; ++pack) count += logs[pack].size();
  L1Sums<Pack>* results = store.take(count);
  thread_local Resolver thread_resolver;
  Resolver& resolver = thread_resolver;
  Backlog backlog;
  for (int pack = 0; pack < kTilePacks; ++pack) {
    HitLog &log = logs[pack], &next = logs[std::min(pack + 1, kTilePacks - 1)];
    resolver.resolve(log.records(), log.size(), pixels[pack], backlog, next.records());
    backlog.write_all();
    backlog = {log.records(), log.records() + log.size(), log.turns(), results};
  }
  backlog.write_all();
  finish_streams();
  return results + count;
}

}  // namespace surfel
