// The L1 distortion needs all of a ray's hits at once. The forward pass logs them, sorts them by depth when the tile is
// done, and keeps each hit's L1Sums in blend order for the backward pass.
#pragma once

#include <mutex>
#include <vector>

#include "cpu/frame.h"

namespace surfel {

// The hits of one pack of rays.
class HitLog {
 public:
  struct Record {
    Pack weight, depth;  // 0 and infinity in the lanes that did not count
  };

  // The calling thread's logs, one for each pack of a tile, emptied.
  static HitLog* of_thread();

  // `turn` counts the records of all the tile's packs. Like the backward pass, it leaves out any with no hit.
  SURFEL_INLINE void push(Pack weight, Pack depth, uint32_t& turn) {
    if (size_ == capacity_) grow();
    const size_t index = size_;
    const bool counted = any(weight > 0.f);
    size_ += counted;
    turns_[index] = turn;
    turn += counted;
    records_[index] = {weight, select(weight > 0.f, depth, Pack(INFINITY))};
  }

  const Record* records() const { return records_.data(); }
  const uint32_t* turns() const { return turns_.data(); }
  int size() const { return size_; }

 private:
  void grow();

  std::vector<Record> records_;
  std::vector<uint32_t> turns_;
  size_t size_ = 0, capacity_ = 0;
};

// Hands out a frame's memory for L1Sums to all threads. How much it needs is known only as the tiles finish.
class L1Store {
 public:
  explicit L1Store(const Runtime& runtime) : runtime_(runtime) {}
  L1Sums<Pack>* take(size_t count);

 private:
  const Runtime& runtime_;
  std::mutex mutex_;
  L1Sums<Pack>* next_ = nullptr;
  size_t left_ = 0, allocated_ = 0;
};

// Sets the distortion of a tile's pixels, and returns the end of the L1Sums for all its turns.
const L1Sums<Pack>* resolve_l1(const HitLog* logs, L1Store&, Pixel<Pack>* pixels);

// The backward pass reads them once, from the end.
SURFEL_INLINE L1Sums<Pack> read_backward(const L1Sums<Pack>* sums) {
  constexpr size_t kLine = 64, kLookAhead = 4096;
  SURFEL_UNROLL
  for (size_t line = 0; line < sizeof *sums; line += kLine)
    prefetch_for_one_use(reinterpret_cast<uintptr_t>(sums) - kLookAhead + line);
  return {sums->distance, sums->balance};
}

}  // namespace surfel
