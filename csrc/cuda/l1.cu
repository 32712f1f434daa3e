// The exact L1 distortion. Blending has counted each ray's hits. A replay lists their weights and depths, and a warp
// for each ray then leaves their L1Sums in the same list for the backward pass. It compares all pairs of a short list,
// which takes fewer instructions than sorting it, and sorts a long one.
#include "cuda/stream.cuh"
#include "cuda/tile.cuh"
#include "math/l1.h"
#include "math/merge_exchange.h"

namespace surfel {
namespace {

constexpr int kMaxPairwise = 256;
constexpr int kRaysPerBlock = 4;

// What a list holds at first.
struct alignas(8) ListedHit {
  float weight, depth;
};

struct alignas(8) RankedHit {
  float depth;
  int index;
};

__device__ ListedHit* list_of(const Frame& frame, int ray) {
  return reinterpret_cast<ListedHit*>(frame.hit_sums + frame.ray_starts[ray]);
}

__global__ void size_lists(Frame frame) {
  const int ray = thread_index();
  if (ray > frame.ray_count()) return;
  const int hits = ray < frame.ray_count() ? frame.ray_hits[ray] : 0;
  frame.ray_starts[ray] = hits > kMaxPairwise ? 3 * int64_t(hits) : hits;
}

__global__ void __launch_bounds__(kWarp) list_hits(Frame frame, Rules rules) {
  if (!frame.hits_fit()) return;
  const Tile tile(frame, rules);
  ListedHit* lists[kTileBlocks];
  for_each_block(kAllBlocks, [&](int block) { lists[block] = list_of(frame, tile.ray(block)); });
  Weights weights(tile);
  tile.replay<false>([&](const Splat<float>& splat, const Turn& turn) {
    weights.take(tile, splat, turn,
                 [&](int block, const Layer<float>& hit, float weight) { *lists[block]++ = {weight, hit.depth}; });
  });
}

// These two return the lane's share of the distortion.
__device__ float compare_pairs(ListedHit* list, int count) {
  __shared__ ListedHit copies[kRaysPerBlock][kMaxPairwise];  // the sums overwrite the list
  ListedHit* copy = copies[threadIdx.x / kWarp];
  for (int hit = lane_index(); hit < count; hit += kWarp) copy[hit] = list[hit];
  __syncwarp();
  float total = 0;
  for (int hit = lane_index(); hit < count; hit += kWarp) {
    const ListedHit own = copy[hit];
    L1Sums<float> sums{};
    for (int other = 0; other < count; ++other) add_pair(sums, own.depth, copy[other].depth, copy[other].weight);
    list[hit] = {sums.distance, sums.balance};
    total += own.weight * sums.distance;
  }
  return 0.5f * total;
}

// Calls visit(rank, sums) for each rank, from the nearest if `outward`. The lanes fetch 32 hits, and all walk them.
template <class Visit>
__device__ void walk(const ListedHit* list, const RankedHit* ranked, int count, bool outward, Visit visit) {
  L1Walk<float> walker;
  for (int first = 0; first < count; first += kWarp) {
    const int done = first + lane_index(), rank = outward ? done : count - 1 - done;
    float gap = 0, weight = 0;
    if (done < count) weight = list[ranked[rank].index].weight;
    if (done < count && done > 0) gap = abs(ranked[rank].depth - ranked[outward ? rank - 1 : rank + 1].depth);
    L1Sums<float> own{};
    for (int turn = 0; turn < kWarp; ++turn) {
      const float next_gap = __shfl_sync(kAllLanes, gap, turn);
      const L1Sums<float> sums = walker.step(next_gap, __shfl_sync(kAllLanes, weight, turn));
      if (turn == lane_index()) own = sums;
    }
    if (done < count) visit(rank, own);
  }
  __syncwarp();
}

// It works in room for twice as much again, behind the list.
__device__ float sort_and_walk(ListedHit* list, int count) {
  RankedHit* ranked = reinterpret_cast<RankedHit*>(list + count);
  L1Sums<float>* nearer = reinterpret_cast<L1Sums<float>*>(ranked + count);
  for (int hit = lane_index(); hit < count; hit += kWarp) ranked[hit] = {list[hit].depth, hit};
  __syncwarp();
  for_each_round(count, [&](ExchangeRound round) {
    for (int pair = lane_index(); round.high(pair) < count; pair += kWarp) {
      const RankedHit low = ranked[round.low(pair)], high = ranked[round.high(pair)];
      if (high.depth < low.depth) ranked[round.low(pair)] = high, ranked[round.high(pair)] = low;
    }
    __syncwarp();
  });

  float total = 0;
  walk(list, ranked, count, true, [&](int rank, L1Sums<float> sums) { nearer[rank] = sums; });
  walk(list, ranked, count, false, [&](int rank, L1Sums<float> farther) {
    ListedHit& hit = list[ranked[rank].index];
    total += hit.weight * farther.distance;
    const L1Sums<float> sums = both_ways(nearer[rank], farther);
    hit = {sums.distance, sums.balance};
  });
  return total;
}

__global__ void __launch_bounds__(kRaysPerBlock* kWarp) find_sums(Frame frame, Camera camera, float* distortion) {
  const int ray = thread_index() / kWarp, count = frame.hits_fit() ? frame.ray_hits[ray] : 0;
  if (count == 0) return;
  ListedHit* list = list_of(frame, ray);
  const float total = warp_sum(count <= kMaxPairwise ? compare_pairs(list, count) : sort_and_walk(list, count));
  if (lane_index() == 0) distortion[RayPixel(frame, ray / kTileRays, ray % kTileRays).index(camera)] = total;
}

}  // namespace

void find_l1_distortion(const Stream& stream, const RenderOptions& options, Frame& frame, float* distortion) {
  const int rays = frame.ray_count();
  frame.ray_starts = stream.runtime.allocate<int64_t>(rays + 1);
  stream.launch_over(size_lists, rays + 1, kThreads, frame);
  stream.scan(frame.ray_starts, rays + 1);
  frame.hit_capacity = stream.capacity(Budget::kHits, frame.ray_starts + rays);
  frame.hit_sums = stream.runtime.allocate<L1Sums<float>>(frame.hit_capacity);
  stream.launch(list_hits, frame.tile_count, kWarp, frame, options.rules);
  stream.launch(find_sums, rays / kRaysPerBlock, kRaysPerBlock * kWarp, frame, options.camera, distortion);
}

}  // namespace surfel
