// The exact L1 distortion. Blending has counted each ray's hits. A replay lists their weights and depths, and a warp
// for each ray then compares all its pairs, and leaves their L1Sums in the same list for the backward pass.
#include "cuda/stream.cuh"
#include "cuda/tile.cuh"
#include "math/l1.h"

namespace surfel {
namespace {

// The sums overwrite the list, so it is copied first: into shared memory, or if it is longer, to room behind itself.
constexpr int kMaxSharedHits = 512;
constexpr int kRaysPerBlock = 4;

// What a list holds at first.
struct alignas(8) ListedHit {
  float weight, depth;
};

__device__ ListedHit* list_of(const Frame& frame, int ray) {
  return reinterpret_cast<ListedHit*>(frame.hit_sums + frame.ray_starts[ray]);
}

__global__ void size_lists(Frame frame) {
  const int ray = thread_index();
  if (ray > frame.ray_count()) return;
  const int hits = ray < frame.ray_count() ? frame.ray_hits[ray] : 0;
  frame.ray_starts[ray] = hits > kMaxSharedHits ? 2 * hits : hits;
}

__global__ void __launch_bounds__(kWarp) list_hits(Frame frame, Rules rules) {
  if (!frame.hits_fit()) return;
  const Tile tile(frame, rules);
  ListedHit* lists[kTileBlocks];
  for_each_block(kAllBlocks, [&](int block) { lists[block] = list_of(frame, tile.ray(block)); });
  Weights weights(tile);
  tile.replay<false>([&](const Splat<float>& splat, const Turn& turn) {
    weights.take(tile, splat, turn,
                 [&](int block, const Hit<float>& hit, float weight) { *lists[block]++ = {weight, hit.depth}; });
  });
}

__global__ void __launch_bounds__(kRaysPerBlock* kWarp) compare_pairs(Frame frame, Camera camera, float* distortion) {
  __shared__ ListedHit shared_copies[kRaysPerBlock][kMaxSharedHits];
  const int ray = thread_index() / kWarp, count = frame.hits_fit() ? frame.ray_hits[ray] : 0;
  if (count == 0) return;
  ListedHit* list = list_of(frame, ray);
  float total = 0;

  auto compare = [&](ListedHit* copy) {
    for (int hit = lane_index(); hit < count; hit += kWarp) copy[hit] = list[hit];
    __syncwarp();
    for (int hit = lane_index(); hit < count; hit += kWarp) {
      const ListedHit own = copy[hit];
      L1Sums<float> sums{};
      for (int other = 0; other < count; ++other) add_pair(sums, own.depth, copy[other].depth, copy[other].weight);
      list[hit] = {sums.distance, sums.balance};
      total += own.weight * sums.distance;
    }
  };
  // Two calls, so that the compiler knows which memory each reads.
  if (count <= kMaxSharedHits)
    compare(shared_copies[threadIdx.x / kWarp]);
  else
    compare(list + count);

  total = warp_sum(total);
  if (lane_index() == 0) distortion[RayPixel(frame, ray / kTileRays, ray % kTileRays).index(camera)] = 0.5f * total;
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
  stream.launch(compare_pairs, rays / kRaysPerBlock, kRaysPerBlock * kWarp, frame, options.camera, distortion);
}

}  // namespace surfel
