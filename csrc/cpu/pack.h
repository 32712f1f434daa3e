// The CPU's lane type, over the compiler's vector extension. SURFEL_LANES is 16, 8, 4, or 1 for plain floats.
#pragma once

#include <cstring>
#include <utility>

#include "math/lanes.h"

#ifdef __SSE2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace surfel {

constexpr int kLanes = SURFEL_LANES;

#if SURFEL_LANES == 1

using Pack = float;
using Mask = bool;

SURFEL_INLINE uint32_t bits(Mask mask) { return mask; }

template <int run>
void swap_runs(Pack&, Pack&, std::integer_sequence<int, 0>);  // never called: one lane is its own transpose

#else

using Floats = float __attribute__((vector_size(4 * kLanes), may_alias));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

struct Mask {
#if SURFEL_LANES == 16
  __mmask16 raw;
#else
  Ints raw;
#endif
  friend SURFEL_INLINE Mask operator&&(Mask a, Mask b) { return {decltype(raw)(a.raw & b.raw)}; }
  friend SURFEL_INLINE Mask operator||(Mask a, Mask b) { return {decltype(raw)(a.raw | b.raw)}; }
};

// GCC keeps AVX-512 comparisons in mask registers only when asked by name.
#if SURFEL_LANES == 16
#define SURFEL_COMPARE(a, op, b, predicate) \
  Mask { _mm512_cmp_ps_mask(a.raw, b.raw, predicate) }
#else
#define SURFEL_COMPARE(a, op, b, predicate) \
  Mask { a.raw op b.raw }
#endif

struct Pack {
  Floats raw;

  Pack() = default;
  SURFEL_INLINE Pack(Floats values) : raw(values) {}
  SURFEL_INLINE Pack(float value) : raw(value - Floats{}) {}

  friend SURFEL_INLINE Pack operator-(Pack a) { return -a.raw; }
  friend SURFEL_INLINE Pack operator+(Pack a, Pack b) { return a.raw + b.raw; }
  friend SURFEL_INLINE Pack operator-(Pack a, Pack b) { return a.raw - b.raw; }
  friend SURFEL_INLINE Pack operator*(Pack a, Pack b) { return a.raw * b.raw; }
  friend SURFEL_INLINE Pack operator/(Pack a, Pack b) { return a.raw / b.raw; }
  friend SURFEL_INLINE Mask operator<(Pack a, Pack b) { return SURFEL_COMPARE(a, <, b, _CMP_LT_OQ); }
  friend SURFEL_INLINE Mask operator<=(Pack a, Pack b) { return SURFEL_COMPARE(a, <=, b, _CMP_LE_OQ); }
  friend SURFEL_INLINE Mask operator==(Pack a, Pack b) { return SURFEL_COMPARE(a, ==, b, _CMP_EQ_OQ); }
  friend SURFEL_INLINE Mask operator>(Pack a, Pack b) { return b < a; }
  friend SURFEL_INLINE Mask operator>=(Pack a, Pack b) { return b <= a; }
};

SURFEL_INLINE float lane(Pack pack, int index) { return pack.raw[index]; }

#if SURFEL_LANES == 16
SURFEL_INLINE Pack select(Mask mask, Pack yes, Pack no) {
  return Floats(_mm512_mask_mov_ps(no.raw, mask.raw, yes.raw));
}
#else
SURFEL_INLINE Pack select(Mask mask, Pack yes, Pack no) { return mask.raw ? yes.raw : no.raw; }
#endif

#ifdef __SSE2__
#if SURFEL_LANES == 16
#define SURFEL_X86(name) _mm512_##name##_ps
SURFEL_INLINE uint32_t bits(Mask mask) { return mask.raw; }
#else
#if SURFEL_LANES == 8
#define SURFEL_X86(name) _mm256_##name##_ps
#else
#define SURFEL_X86(name) _mm_##name##_ps
#endif
SURFEL_INLINE uint32_t bits(Mask mask) { return SURFEL_X86(movemask)(Floats(mask.raw)); }
#endif
SURFEL_INLINE Pack min(Pack a, Pack b) { return Floats(SURFEL_X86(min)(a.raw, b.raw)); }
SURFEL_INLINE Pack max(Pack a, Pack b) { return Floats(SURFEL_X86(max)(a.raw, b.raw)); }
SURFEL_INLINE Pack sqrt(Pack a) { return Floats(SURFEL_X86(sqrt)(a.raw)); }
#ifdef __FMA__
SURFEL_INLINE Pack fma(Pack a, Pack b, Pack c) { return Floats(SURFEL_X86(fmadd)(a.raw, b.raw, c.raw)); }
#else
SURFEL_INLINE Pack fma(Pack a, Pack b, Pack c) { return a * b + c; }
#endif
#else
SURFEL_INLINE uint32_t bits(Mask mask) { return vaddvq_s32(int32x4_t(mask.raw & Ints{1, 2, 4, 8})); }
SURFEL_INLINE Pack min(Pack a, Pack b) { return select(a < b, a, b); }
SURFEL_INLINE Pack max(Pack a, Pack b) { return select(a > b, a, b); }
SURFEL_INLINE Pack sqrt(Pack a) { return Floats(vsqrtq_f32(a.raw)); }
SURFEL_INLINE Pack fma(Pack a, Pack b, Pack c) { return Floats(vfmaq_f32(c.raw, a.raw, b.raw)); }
#endif

SURFEL_INLINE bool any(Mask mask) { return bits(mask); }
SURFEL_INLINE Pack abs(Pack a) { return Floats(Ints(a.raw) & INT32_MAX); }
SURFEL_INLINE Pack copysign(Pack a, Pack b) { return Floats(Ints(abs(a).raw) | (Ints(b.raw) & INT32_MIN)); }
SURFEL_INLINE Pack reciprocal(Pack a) { return 1.f / a; }

SURFEL_INLINE Pack floor(Pack a) {
  const Pack truncated = __builtin_convertvector(__builtin_convertvector(a.raw, Ints), Floats);
  return select(abs(a) < 0x1p23f, truncated - select(truncated > a, 1.f, 0.f), a);
}

// Relative error 2e-7.
SURFEL_INLINE Pack exp2(Pack a) {
#if SURFEL_LANES == 16
  const Pack fraction = Floats(_mm512_reduce_ps(a.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC));
#else
  a = clamp(a, Pack(-125.f), Pack(126.f));
  const Pack rounded = a + 0x1.8p23f;  // leaves the nearest integer in the low bits
  const Pack fraction = a - (rounded - 0x1.8p23f);
#endif
  Pack power = 1.3264727e-3f;
  for (float coefficient : {9.6715129e-3f, 5.5507336e-2f, 2.4022242e-1f, 6.9314698e-1f, 1.f})
    power = fma(power, fraction, coefficient);
#if SURFEL_LANES == 16
  return Floats(_mm512_scalef_ps(power.raw, (a - fraction).raw));
#else
  return Floats(Ints(power.raw) + (Ints(rounded.raw) << 23));
#endif
}

// For positive normal numbers; absolute error 2e-5.
SURFEL_INLINE Pack log2(Pack a) {
  const Pack exponent = __builtin_convertvector((Ints(a.raw) >> 23) - 127, Floats);
  const Pack mantissa = Floats((Ints(a.raw) & 0x7fffff) | 0x3f800000);
  const Pack t = (mantissa - 1.f) / (mantissa + 1.f), tt = t * t;
  return exponent + 2.f * kLog2E * t * (1.f + tt * (1.f / 3 + tt * (1.f / 5 + tt * (1.f / 7))));
}

// Seen as a 2×2 matrix of runs of `run` lanes, the pair is transposed.
template <int run, int... index>
SURFEL_INLINE void swap_runs(Pack& a, Pack& b, std::integer_sequence<int, index...>) {
#ifdef __clang__
#define SURFEL_SHUFFLE(...) __builtin_shufflevector(a.raw, b.raw, __VA_ARGS__)
#else
#define SURFEL_SHUFFLE(...) __builtin_shuffle(a.raw, b.raw, Ints{__VA_ARGS__})
#endif
  const Floats first = SURFEL_SHUFFLE((index & run ? kLanes + index - run : index)...);
  b = Floats(SURFEL_SHUFFLE((index & run ? kLanes + index : index + run)...));
  a = first;
}

#endif

template <int run = kLanes / 2>
SURFEL_INLINE void transpose(Pack* packs) {
  if constexpr (run > 0) {
    SURFEL_UNROLL
    for (int row = 0; row < kLanes; ++row)
      if (!(row & run)) swap_runs<run>(packs[row], packs[row + run], std::make_integer_sequence<int, kLanes>());
    transpose<run / 2>(packs);
  }
}

// Lane i of the result is the sum of packs[i]'s lanes, for i < count ≤ kLanes. It overwrites `packs`.
template <int count, int run = kLanes / 2>
SURFEL_INLINE Pack sum_each(Pack* packs) {
  if constexpr (run == 0) {
    return packs[0];
  } else {
    SURFEL_UNROLL
    for (int row = 0; row < (count < run ? count : run); ++row) {
      Pack other = packs[row + run < count ? row + run : row];
      swap_runs<run>(packs[row], other, std::make_integer_sequence<int, kLanes>());
      packs[row] = packs[row] + other;
    }
    return sum_each<(count < run ? count : run), run / 2>(packs);
  }
}

SURFEL_INLINE float sum(Pack pack) { return lane(sum_each<1>(&pack), 0); }

SURFEL_INLINE Pack load(const float* from) {
  Pack pack;
  std::memcpy(static_cast<void*>(&pack), from, sizeof pack);
  return pack;
}

SURFEL_INLINE void store(float* to, Pack pack) { std::memcpy(to, &pack, sizeof pack); }

// Reads the first `width` floats, rounded up to whole packs, of each lane's row.
template <class RowOf>
SURFEL_INLINE void load_rows(int width, RowOf row_of, Pack* columns) {
  for (int column = 0; column < width; column += kLanes) {
    Pack block[kLanes];
    SURFEL_UNROLL
    for (int row = 0; row < kLanes; ++row) block[row] = load(row_of(row) + column);
    transpose(block);
    SURFEL_UNROLL
    for (int index = 0; index < kLanes; ++index) columns[column + index] = block[index];
  }
}

template <class RowOf>
SURFEL_INLINE void store_rows(int width, RowOf row_of, const Pack* columns) {
  for (int column = 0; column < width; column += kLanes) {
    Pack block[kLanes];
    SURFEL_UNROLL
    for (int index = 0; index < kLanes; ++index) block[index] = columns[column + index];
    transpose(block);
    SURFEL_UNROLL
    for (int row = 0; row < kLanes; ++row) store(row_of(row) + column, block[row]);
  }
}

// Stores the sum of each pack's lanes. It overwrites `packs`.
template <int count>
SURFEL_INLINE void store_sums(Pack* packs, float* to) {
  constexpr int now = count < kLanes ? count : kLanes;
  const Pack totals = sum_each<now>(packs);
  std::memcpy(to, &totals, now * sizeof(float));
  if constexpr (count > now) store_sums<count - now>(packs + now, to + now);
}

SURFEL_INLINE void prefetch(const float* start, int count) {
  for (int line = 0; line < count; line += 16) __builtin_prefetch(start + line);
}

template <class At>
SURFEL_INLINE Pack make_pack(At at) {
  float values[kLanes];
  SURFEL_UNROLL
  for (int index = 0; index < kLanes; ++index) values[index] = at(index);
  return load(values);
}

SURFEL_INLINE Pack lane_indices() {
  return make_pack([](int index) { return float(index); });
}

SURFEL_INLINE constexpr int whole_packs(int floats) { return divide_up(floats, kLanes) * kLanes; }

}  // namespace surfel
