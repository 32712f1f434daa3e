// What the passes over an image in math/ need of a thread, beyond arithmetic.
#pragma once

#include "math/lanes.h"

namespace surfel {

struct ThreadLane {
  using F = float;
  static constexpr int kCount = 1;

  SURFEL_INLINE static float load(const float* from) { return *from; }
  SURFEL_INLINE static void store(float* to, float value) { *to = value; }
  template <class At>
  SURFEL_INLINE static float make(At at) {
    return at(0);
  }

  SURFEL_INLINE static void bytes_at(const uint32_t* words, float index, float* bytes) {
    const uint32_t word = words[int(index)];
    SURFEL_UNROLL
    for (int byte = 0; byte < 4; ++byte) bytes[byte] = float(word >> 8 * byte & 255);
  }
};

}  // namespace surfel
