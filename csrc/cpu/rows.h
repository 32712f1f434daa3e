// Scratch rows for the image losses, which stream down a band of the image and so stay in cache.
#pragma once

#include <vector>

#include "cpu/pack.h"

namespace surfel {

// The last `count` rows of an image, by their index in it. Each is whole packs long, and has zeros on both sides.
class RowRing {
 public:
  static constexpr int kMargin = 16;

  RowRing(int count, int width)
      : count_(count), stride_(whole_packs(width) + 2 * kMargin), packs_(size_t(count) * stride_ / kLanes, 0.f) {}

  float* operator[](int row) {
    return reinterpret_cast<float*>(packs_.data()) + size_t((row % count_ + count_) % count_) * stride_ + kMargin;
  }

 private:
  int count_, stride_;
  std::vector<Pack> packs_;
};

// Sums in the rows' order, whichever thread made each.
inline float sum_rows(const std::vector<float>& rows) {
  double total = 0;
  for (float row : rows) total += row;
  return float(total);
}

}  // namespace surfel
