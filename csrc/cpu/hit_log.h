// The L1 distortion needs all of a ray's hits at once. A log holds those of one pack of rays, in blend order.
#pragma once

#include <vector>

#include "cpu/frame.h"

namespace surfel {

class HitLog {
 public:
  void clear() { size_ = 0; }

  // Lanes that did not count have weight 0.
  SURFEL_INLINE void push(Pack weight, Pack depth) {
    if (size_ == records_.size()) grow();
    records_[size_++] = {weight, depth};
  }

  Pack distortion() const;

  // Turns each record into its L1Sums, which `pop` then hands out back to front.
  void resolve();

  SURFEL_INLINE L1Sums<Pack> pop() {
    const Record& record = records_[--size_];
    return {record.weight, record.depth};
  }

  // The calling thread's logs, one for each pack of a tile, emptied.
  static HitLog* of_thread();

 private:
  struct Record {
    Pack weight, depth;
  };

  void grow();

  template <class Visit>
  void for_each_ray(Visit visit) const;

  std::vector<Record> records_;
  size_t size_ = 0;
};

}  // namespace surfel
