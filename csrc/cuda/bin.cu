// Lists each tile's splats in depth order. A splat enters only the tiles that its exact footprint meets.
#include "cuda/stream.cuh"
#include "cuda/warp.cuh"

namespace surfel {
namespace {

constexpr int kMaxTilesAlone = 64;  // a footprint whose box has more is walked by the whole warp

struct DepthOrder {
  const uint32_t *keys, *surfels;
  int64_t* first_slots;  // per surfel in this order, and the total
  int count;

  __device__ int drawn_surfel(int rank) const {
    return rank < count && keys[rank] != kNotDrawn ? int(surfels[rank]) : -1;
  }
};

struct TileWalk {
  Projected<float> projected;
  TileRange range{};

  __device__ TileWalk(const Frame& frame, int surfel) {
    if (surfel < 0) return;
    projected = frame.projected[surfel];
    const Footprint<float>& box = projected.footprint;
    range = tile_range(box.left, box.top, box.right, box.bottom, kTileWidth, kTileHeight);
  }

  __device__ bool reaches(int column, int row) const {
    return reaches_block(projected, float(column * kTileWidth), float(row * kTileHeight), kTileWidth, kTileHeight);
  }
};

// Calls visit(surfel, slot, tile) for each tile that each lane's surfel reaches, numbering the slots from that lane's
// `first_slot`. Returns how many the lane's own surfel has.
template <class Visit>
__device__ uint32_t for_each_slot(const Frame& frame, int surfel, uint32_t first_slot, Visit visit) {
  const TileWalk own(frame, surfel);
  const bool large = own.range.count() > kMaxTilesAlone;
  uint32_t count = 0;
  for (int row = own.range.top; !large && row < own.range.bottom; ++row)
    for (int column = own.range.left; column < own.range.right; ++column)
      if (own.reaches(column, row)) visit(surfel, first_slot + count++, row * frame.tiles_across + column);

  for_each_voter(large, [&](int owner) {
    const int shared_surfel = __shfl_sync(kAllLanes, surfel, owner);
    const TileWalk walk(frame, shared_surfel);
    const int across = walk.range.right - walk.range.left;
    uint32_t slot = __shfl_sync(kAllLanes, first_slot, owner);
    for (int first = 0; first < walk.range.count(); first += kWarp) {
      const int at = first + lane_index(), column = walk.range.left + at % across, row = walk.range.top + at / across;
      const bool reached = row < walk.range.bottom && walk.reaches(column, row);
      const unsigned lanes = __ballot_sync(kAllLanes, reached), before = lanes & ((1u << lane_index()) - 1);
      if (reached) visit(shared_surfel, slot + __popc(before), row * frame.tiles_across + column);
      slot += __popc(lanes);
    }
    if (lane_index() == owner) count = slot - first_slot;
  });
  return count;
}

__global__ void count_slots(Frame frame, DepthOrder order) {
  const int rank = dealt_index();
  const uint32_t count = for_each_slot(frame, order.drawn_surfel(rank), 0, [](int, uint32_t, int) {});
  if (rank <= order.count) order.first_slots[rank] = count;
}

__global__ void fill_unused(uint32_t* slot_tiles, Frame frame) {
  if (thread_index() < frame.capacity) slot_tiles[thread_index()] = frame.tile_count;
}

// A frame that does not fit gets no slots at all. The budget's status then keeps it from being used.
__global__ void emit_slots(Frame frame, DepthOrder order, uint32_t* slot_tiles) {
  const int rank = dealt_index();
  const int surfel = order.first_slots[order.count] <= frame.capacity ? order.drawn_surfel(rank) : -1;
  const uint32_t first = surfel < 0 ? 0 : order.first_slots[rank];
  const uint32_t count = for_each_slot(frame, surfel, first, [&](int owner, uint32_t slot, int tile) {
    frame.slot_surfels[slot] = owner;
    slot_tiles[slot] = tile;
  });
  if (rank < order.count) frame.slot_ranges[order.surfels[rank]] = {first, count};
}

__global__ void find_tile_starts(Frame frame, const uint32_t* sorted_tiles) {
  const uint32_t tile = thread_index();
  if (tile > uint32_t(frame.tile_count)) return;
  uint32_t low = 0, high = frame.capacity;
  while (low < high) {
    const uint32_t middle = (low + high) / 2;
    if (sorted_tiles[middle] < tile)
      low = middle + 1;
    else
      high = middle;
  }
  frame.tile_starts[tile] = low;
}

}  // namespace

void bin_splats(const Stream& stream, int surfel_count, uint32_t* depth_keys, Frame& frame) {
  const Runtime& runtime = stream.runtime;
  const uint32_t* by_depth = stream.sort(depth_keys, surfel_count, 32, Lifetime::kCall);
  const DepthOrder order{depth_keys, by_depth, runtime.allocate<int64_t>(surfel_count + 1, Lifetime::kCall),
                         surfel_count};
  stream.launch_over(count_slots, surfel_count + 1, kThreads, frame, order);
  stream.scan(order.first_slots, surfel_count + 1);

  const int64_t capacity = stream.capacity(Budget::kSlots, order.first_slots + surfel_count);
  if (capacity > INT32_MAX) throw std::bad_alloc();
  frame.capacity = capacity;
  frame.slot_ranges = runtime.allocate<SlotRange>(surfel_count);
  frame.slot_surfels = runtime.allocate<uint32_t>(capacity);
  uint32_t* slot_tiles = runtime.allocate<uint32_t>(capacity, Lifetime::kCall);
  stream.launch_over(fill_unused, capacity, kThreads, slot_tiles, frame);
  stream.launch_over(emit_slots, surfel_count, kThreads, frame, order, slot_tiles);

  int tile_bits = 1;
  while (frame.tile_count >> tile_bits) ++tile_bits;
  frame.entry_slots = stream.sort(slot_tiles, capacity, tile_bits, Lifetime::kFrame);
  frame.tile_starts = runtime.allocate<uint32_t>(frame.tile_count + 1);
  stream.launch_over(find_tile_starts, frame.tile_count + 1, kThreads, frame, slot_tiles);
}

}  // namespace surfel
