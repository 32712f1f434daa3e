// Lists each tile's splats, and sorts a list by depth. Both steps are stable, so ties keep the surfels' order.
#include <numeric>
#include <stdexcept>
#include <vector>

#include "cpu/frame.h"

namespace surfel {
namespace {

template <class Visit>
SURFEL_INLINE void for_each_tile(TileRange range, int tiles_across, Visit visit) {
  // One loop, since the end of each is mispredicted.
  const int across = range.right - range.left;
  int tile = range.top * tiles_across + range.left, row_end = tile + across;
  for (int left = range.count(); left > 0; --left) {
    visit(tile);
    const int down = (++tile == row_end) * tiles_across;
    tile += down - (tile == row_end) * across, row_end += down;
  }
}

// Neighbours share splats, so they follow each other while those are in cache: down each column of a band in turn. The
// lists that are long enough to keep the other threads waiting come before all that, longest first.
void order_tiles(const Frame& frame) {
  constexpr int kBandHeight = 4;
  const int tiles_down = frame.tile_count / frame.tiles_across;
  int* next = frame.tile_order;
  for (int band = 0; band < tiles_down; band += kBandHeight)
    for (int column = 0; column < frame.tiles_across; ++column)
      for (int row = band; row < std::min(band + kBandHeight, tiles_down); ++row)
        *next++ = row * frame.tiles_across + column;

  const size_t long_list = frame.entry_count() / (32 * thread_count());
  auto urgency = [&](int tile) {
    return std::max<size_t>(frame.tile_starts[tile + 1] - frame.tile_starts[tile], long_list);
  };
  std::stable_sort(frame.tile_order, next, [&](int a, int b) { return urgency(a) > urgency(b); });
}

}  // namespace

void bin_splats(const Runtime& runtime, Frame& frame) {
  // A counting sort, in which each run of chunks has its own counter for each tile.
  const int runs = thread_count(), tiles = frame.tile_count;
  std::vector<std::vector<uint32_t>> cursors(runs);
  std::vector<uint64_t> run_slots(runs + 1, 0);
  auto for_each_place = [&](int run, auto visit) {
    for (int chunk = run * frame.chunk_count / runs; chunk < (run + 1) * frame.chunk_count / runs; ++chunk)
      for (uint32_t place = chunk * kChunk, end = place + frame.drawn_counts[chunk]; place < end; ++place) visit(place);
  };
  parallel_for(runs, [&](int run) {
    cursors[run].assign(tiles, 0);
    uint32_t* counts = cursors[run].data();
    for_each_place(run, [&](uint32_t place) {
      for_each_tile(frame.drawn[place].range, frame.tiles_across, [&](int tile) { ++counts[tile]; });
    });
    run_slots[run + 1] = std::accumulate(counts, counts + tiles, uint64_t(0));
  });
  std::partial_sum(run_slots.begin(), run_slots.end(), run_slots.begin());
  if (run_slots[runs] > INT32_MAX) throw std::bad_alloc();

  frame.tile_starts = runtime.allocate<uint32_t>(tiles + 1);
  uint32_t total = 0;
  for (int tile = 0; tile < tiles; ++tile) {
    frame.tile_starts[tile] = total;
    for (auto& counts : cursors) total += std::exchange(counts[tile], total);
  }
  frame.tile_starts[tiles] = total;

  frame.entries = runtime.allocate<Entry>(total);
  parallel_for(runs, [&](int run) {
    uint32_t* cursor = cursors[run].data();
    uint32_t slot = run_slots[run];
    for_each_place(run, [&](uint32_t place) {
      frame.drawn[place].first_slot = slot;
      const Drawn splat = frame.drawn[place];
      for_each_tile(splat.range, frame.tiles_across,
                    [&](int tile) { frame.entries[cursor[tile]++] = {splat.surfel, place, slot++, splat.depth_bits}; });
    });
  });

  frame.tile_order = runtime.allocate<int>(tiles);
  order_tiles(frame);
}

// A radix sort on as many bytes as the list's depths differ in: three, as a rule.
void sort_by_depth(Entry* entries, int count) {
  uint32_t nearest = UINT32_MAX, farthest = 0;
  for (int index = 0; index < count; ++index) {
    nearest = std::min(nearest, entries[index].depth_bits);
    farthest = std::max(farthest, entries[index].depth_bits);
  }
  thread_local std::vector<Entry> spare;
  if (spare.size() < size_t(count)) spare.resize(count);
  Entry *from = entries, *to = spare.data();
  for (int shift = 0; count > 1 && shift < 32 && (farthest - nearest) >> shift; shift += 8) {
    auto digit = [&](const Entry& entry) { return uint8_t((entry.depth_bits - nearest) >> shift); };
    uint32_t cursors[256] = {};
    for (int index = 0; index < count; ++index) ++cursors[digit(from[index])];
    std::exclusive_scan(cursors, cursors + 256, cursors, 0u);
    for (int index = 0; index < count; ++index) to[cursors[digit(from[index])]++] = from[index];
    std::swap(from, to);
  }
  if (from != entries) std::copy_n(from, count, entries);
}

}  // namespace surfel
