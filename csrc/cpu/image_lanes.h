// What the passes over an image in math/ need of a pack, beyond arithmetic.
#pragma once

#include "cpu/pack.h"

namespace surfel {

struct PackLanes {
  using F = Pack;
  static constexpr int kCount = kLanes;

  SURFEL_INLINE static Pack load(const float* from) { return surfel::load(from); }
  SURFEL_INLINE static void store(float* to, Pack pack) { surfel::store(to, pack); }
  template <class At>
  SURFEL_INLINE static Pack make(At at) {
    return make_pack(at);
  }

  // The four bytes of each lane's word, lowest first. The indices are whole numbers below 2^24.
  SURFEL_INLINE static void bytes_at(const uint32_t* words, Pack indices, Pack* bytes) {
#if SURFEL_LANES == 1
    for (int byte = 0; byte < 4; ++byte) bytes[byte] = float(words[int(indices)] >> 8 * byte & 255);
#else
    // On Zen 5 this is faster than the instruction that gathers.
    const Words places = Words(__builtin_convertvector(indices.raw, Ints));
    const Words found = make_words([&](int index) { return words[word(places, index)]; });
    SURFEL_UNROLL
    for (int byte = 0; byte < 4; ++byte) bytes[byte] = __builtin_convertvector(Ints(found >> 8 * byte & 255), Floats);
#endif
  }
};

}  // namespace surfel
