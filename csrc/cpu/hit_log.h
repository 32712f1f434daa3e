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
    Pack weight, depth;  // both 0 in the lanes that did not count
  };

  // The calling thread's logs, one for each pack of a tile, emptied.
  static HitLog* of_thread();

  // `turn` counts the records of all the tile's packs. Like the backward pass, it leaves out any with no hit.
  SURFEL_INLINE void push(Pack weight, Pack depth, uint32_t& turn) {
    if (__builtin_expect(size_ == capacity_, false)) grow();
    const size_t index = size_;
    const bool counted = any(weight > 0.f);
    size_ += counted;
    turns_[index] = turn;
    turn += counted;
    Record& record = records_[index];
    record.weight = weight, record.depth = masked(weight > 0.f, depth);
  }

  Record* records() { return records_.data(); }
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

// Sets the distortion and the hits of a tile's pixels, and returns the end of the L1Sums for all its turns. It
// overwrites the logs.
const L1Sums<Pack>* resolve_l1(HitLog* logs, L1Store&, Pixel<Pack>* pixels);

// The backward pass reads a tile's L1Sums once, from the end, and asks for them this many bytes ahead.
constexpr size_t kL1LookAhead = 4096;

SURFEL_INLINE void prefetch_before(const void* end, size_t distance, size_t bytes) {
  for (size_t line = 0; line < bytes; line += 64) prefetch_for_one_use(uintptr_t(end) - distance + line);
}

SURFEL_INLINE const L1Sums<Pack>& read_backward(const L1Sums<Pack>* sums) {
  prefetch_before(sums, kL1LookAhead, sizeof *sums);
  return *sums;
}

}  // namespace surfel
