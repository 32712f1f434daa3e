// A warp's tile: its pixels, and its list, which it takes 32 splats at a time through shared memory.
#pragma once

#include "cuda/warp.cuh"

namespace surfel {

// Where a ray lies in the image. Rays are numbered by tile, then block, then lane.
struct RayPixel {
  int x, y;

  __device__ RayPixel(const Frame& frame, int tile, int ray_in_tile)
      : x(tile % frame.tiles_across * kTileWidth + ray_in_tile % kBlockWidth),
        y(tile / frame.tiles_across * kTileHeight + ray_in_tile / kBlockWidth) {}

  __device__ bool inside(const Camera& camera) const { return x < camera.width && y < camera.height; }
  __device__ size_t index(const Camera& camera) const { return size_t(y) * camera.width + x; }
};

// For each block, which of the 32 splats in hand visit it; and which of them are plain.
struct Turns {
  unsigned of_block[kTileBlocks], plain;

  __device__ static Turns from_lanes(unsigned blocks) {
    Turns turns;
    SURFEL_UNROLL
    for (int block = 0; block < kTileBlocks; ++block)
      turns.of_block[block] = __ballot_sync(kAllLanes, blocks >> block & 1);
    turns.plain = __ballot_sync(kAllLanes, blocks & kPlainFlag);
    return turns;
  }

  __device__ bool is_plain(int turn) const { return plain >> turn & 1; }

  __device__ unsigned blocks_of(int turn) const {
    unsigned blocks = 0;
    SURFEL_UNROLL
    for (int block = 0; block < kTileBlocks; ++block) blocks |= (of_block[block] >> turn & 1) << block;
    return blocks;
  }

  __device__ unsigned any() const {
    unsigned turns = 0;
    SURFEL_UNROLL
    for (int block = 0; block < kTileBlocks; ++block) turns |= of_block[block];
    return turns;
  }
};

// A splat's turn in a replay.
struct Turn {
  int lane;        // that fetched it
  float position;  // in the tile's list, from 1
  uint32_t slot;
  unsigned blocks;
  bool plain;
};

// Calls run(hit), with an empty one of the kind that will do.
template <class Run>
__device__ void with_hit(bool plain, Run run) {
  plain ? run(PlainHit<float>{}) : run(Hit<float>{});
}

struct Tile {
  const Frame& frame;
  const Rules rules;
  const uint32_t start;
  const int length;
  const float x, y;  // this lane's pixel in the first block

  __device__ Tile(const Frame& frame, const Rules& rules)
      : frame(frame),
        rules(rules),
        start(frame.tile_starts[blockIdx.x]),
        length(frame.tile_starts[blockIdx.x + 1] - start),
        x(pixel(0).x),
        y(pixel(0).y) {}

  __device__ RayPixel pixel(int block) const { return RayPixel(frame, blockIdx.x, block * kWarp + lane_index()); }
  __device__ int ray(int block) const { return blockIdx.x * kTileRays + block * kWarp + lane_index(); }
  __device__ uint32_t slot(int position) const { return frame.entry_slots[start + position]; }
  __device__ const Projected<float>& projected(uint32_t slot) const {
    return frame.projected[frame.slot_surfels[slot]];
  }

  template <class AnyHit>
  __device__ bool meets(const Splat<float>& splat, int block, AnyHit& hit) const {
    return intersect(splat, rules, x, y + block * kBlockHeight, hit);
  }

  // How much of the list counted for any ray.
  __device__ int counted_length() const {
    float last = 0;
    SURFEL_UNROLL
    for (int block = 0; block < kTileBlocks; ++block) last = max(last, frame.ray_ends[ray(block)].last_position);
    return int(warp_reduce(last, [](float a, float b) { return max(a, b); }));
  }

  // Calls visit(splat, turn) for the splats in hand that visit any block. Each lane has put one into `splats`.
  template <bool backward, class Visit>
  __device__ static void take_turns(const Splat<float>* splats, const Turns& turns, Visit visit) {
    __syncwarp();
    for (unsigned left = turns.any(); left;) {
      const int turn = backward ? 31 - __clz(left) : __ffs(left) - 1;
      left ^= 1u << turn;
      const Splat<float> splat = splats[turn];
      visit(splat, turn);
    }
    __syncwarp();
  }

  // Calls visit(splat, turn) for the splats that counted in the forward pass. All lanes call fetch(turns, slot of the
  // lane's splat) whenever they have taken new splats in hand.
  template <bool backward, class Fetch, class Visit>
  __device__ void replay(Fetch fetch, Visit visit) const {
    __shared__ Splat<float> splats[kWarp];
    const int counted = counted_length(), rounds = divide_up(counted, kWarp);
    for (int round = 0; round < rounds; ++round) {
      const int first = (backward ? rounds - 1 - round : round) * kWarp, position = first + lane_index();
      const unsigned blocks = position < counted ? frame.counted_blocks[start + position] : 0;
      const uint32_t own_slot = blocks ? slot(position) : 0;
      if (blocks) splats[lane_index()] = projected(own_slot).splat;
      const Turns turns = Turns::from_lanes(blocks);
      fetch(turns, own_slot);
      take_turns<backward>(splats, turns, [&](const Splat<float>& splat, int turn) {
        visit(splat, Turn{turn, float(first + turn + 1), __shfl_sync(kAllLanes, own_slot, turn), turns.blocks_of(turn),
                          turns.is_plain(turn)});
      });
    }
  }

  template <bool backward, class Visit>
  __device__ void replay(Visit visit) const {
    replay<backward>([](const Turns&, uint32_t) {}, visit);
  }
};

// Calls visit(block) for the blocks in the set. Unrolled, so that each block's ray stays in registers.
template <class Visit>
__device__ void for_each_block(unsigned blocks, Visit visit) {
  SURFEL_UNROLL
  for (int block = 0; block < kTileBlocks; ++block)
    if (blocks >> block & 1) visit(block);
}

constexpr unsigned kAllBlocks = (1u << kTileBlocks) - 1;

// A lane's rays, walked front to back once more.
struct Weights {
  float transmittances[kTileBlocks], last_positions[kTileBlocks];

  __device__ explicit Weights(const Tile& tile) {
    for_each_block(kAllBlocks, [&](int block) {
      transmittances[block] = 1.f;
      last_positions[block] = tile.frame.ray_ends[tile.ray(block)].last_position;
    });
  }

  // Calls visit(block, hit, weight) for each ray in which the splat counted.
  template <class Visit>
  __device__ void take(const Tile& tile, const Splat<float>& splat, const Turn& turn, Visit visit) {
    with_hit(turn.plain, [&](auto hit) {
      for_each_block(turn.blocks, [&](int block) {
        if (tile.meets(splat, block, hit) && turn.position <= last_positions[block])
          visit(block, hit, reweigh(density_of(splat, hit), transmittances[block]));
      });
    });
  }
};

}  // namespace surfel
