// Loads and stores in which each lane has an address of its own. Offsets are in bytes, and lead from pack to pack.
#pragma once

#include "cpu/pack.h"

namespace surfel {

// Takes each lane from its own pack. A load with a blend is one instruction, and on Zen 5 one of those for each lane
// is faster than the instruction for gathering.
SURFEL_INLINE Pack gather(const Pack* start, const Words& offsets) {
  auto pack_of = [&](int index) {
    return reinterpret_cast<const float*>(reinterpret_cast<const char*>(start) + word(offsets, index));
  };
#if SURFEL_LANES >= 8
  auto eight_from = [&](int first) {
    auto row = [&](int index) { return _mm256_load_ps(pack_of(first + index) + first); };
    const __m256 a = _mm256_blend_ps(row(0), row(1), 0x02), b = _mm256_blend_ps(a, row(2), 0x04);
    const __m256 c = _mm256_blend_ps(b, row(3), 0x08), d = _mm256_blend_ps(c, row(4), 0x10);
    const __m256 e = _mm256_blend_ps(d, row(5), 0x20), f = _mm256_blend_ps(e, row(6), 0x40);
    return _mm256_blend_ps(f, row(7), 0x80);
  };
#endif
#if SURFEL_LANES == 16
  return Floats(_mm512_insertf32x8(_mm512_castps256_ps512(eight_from(0)), eight_from(8), 1));
#elif SURFEL_LANES == 8
  return Floats(eight_from(0));
#else
  return make_pack([&](int index) { return pack_of(index)[index]; });
#endif
}

// Writes the lanes two by two, each pair to its place in the pack at `offset_of(pair)`.
template <class OffsetOf>
SURFEL_INLINE void scatter_pairs(Pack* start, OffsetOf offset_of, Pack values) {
  constexpr size_t kPair = 2 * sizeof(float);
  auto place = [&](int pair) { return reinterpret_cast<char*>(start) + offset_of(pair) + pair * kPair; };
#if SURFEL_LANES >= 8
  auto store_two = [&](int first, __m128 two) {
    _mm_storel_pi(reinterpret_cast<__m64*>(place(first)), two);
    _mm_storeh_pi(reinterpret_cast<__m64*>(place(first + 1)), two);
  };
  auto store_four = [&](int first, __m256 four) {
    store_two(first, _mm256_castps256_ps128(four)), store_two(first + 2, _mm256_extractf128_ps(four, 1));
  };
#endif
#if SURFEL_LANES == 16
  store_four(0, _mm512_castps512_ps256(values.raw)), store_four(4, _mm512_extractf32x8_ps(values.raw, 1));
#elif SURFEL_LANES == 8
  store_four(0, values.raw);
#else
  for (int pair = 0; pair < kLanes / 2; ++pair)
    std::memcpy(place(pair), reinterpret_cast<const char*>(&values) + pair * kPair, kPair);
#endif
}

}  // namespace surfel
