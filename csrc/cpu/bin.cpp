// Lists each tile's splats, and sorts a list by depth. Both steps are stable, so ties keep the surfels' order.
#include <numeric>
#include <stdexcept>
#include <vector>

#include "cpu/frame.h"

namespace surfel {
namespace {

template <class Visit>
SURFEL_INLINE void for_each_tile(TileRange range, int tiles_across, Visit visit) {
  for (int row = range.top; row < range.bottom; ++row)
    for (int column = range.left; column < range.right; ++column) visit(row * tiles_across + column);
}

}  // namespace

void bin_splats(const Runtime& runtime, int surfel_count, Frame& frame) {
  // A counting sort, in which each run of surfels has its own counter for each tile.
  const int runs = thread_count(), run_size = divide_up(surfel_count, runs), tiles = frame.tile_count;
  std::vector<std::vector<uint32_t>> cursors(runs);
  std::vector<uint64_t> run_slots(runs + 1, 0);
  auto run_end = [&](int run) { return std::min(surfel_count, (run + 1) * run_size); };
  parallel_for(runs, [&](int run) {
    cursors[run].assign(tiles, 0);
    uint32_t* counts = cursors[run].data();
    for (int surfel = run * run_size, end = run_end(run); surfel < end; ++surfel)
      for_each_tile(frame.ranges[surfel], frame.tiles_across, [&](int tile) { ++counts[tile]; });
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
  frame.first_slots = runtime.allocate<uint32_t>(surfel_count + 1);
  frame.first_slots[surfel_count] = total;
  parallel_for(runs, [&](int run) {
    uint32_t* cursor = cursors[run].data();
    uint32_t slot = run_slots[run];
    for (int surfel = run * run_size, end = run_end(run); surfel < end; ++surfel) {
      frame.first_slots[surfel] = slot;
      slot += frame.ranges[surfel].count();
      for_each_tile(frame.ranges[surfel], frame.tiles_across,
                    [&](int tile) { frame.entries[cursor[tile]++] = {uint32_t(surfel), frame.depth_bits[surfel]}; });
    }
  });

  frame.tile_order = runtime.allocate<int>(tiles);
  std::iota(frame.tile_order, frame.tile_order + tiles, 0);
  auto length = [&](int tile) { return frame.tile_starts[tile + 1] - frame.tile_starts[tile]; };
  std::sort(frame.tile_order, frame.tile_order + tiles, [&](int a, int b) { return length(a) > length(b); });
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
