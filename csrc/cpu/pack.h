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

using Words = uint32_t;

SURFEL_INLINE uint32_t bits(Mask mask) { return mask; }

template <int run>
void swap_runs(Pack&, Pack&, std::integer_sequence<int, 0>);  // never called: one lane is its own transpose

#else

using Floats = float __attribute__((vector_size(4 * kLanes), may_alias));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));

struct Mask {
#if SURFEL_LANES == 16
  __mmask16 raw;
#else
  Ints raw;
#endif
  friend SURFEL_INLINE Mask operator&&(Mask a, Mask b) { return {decltype(raw)(a.raw & b.raw)}; }
  friend SURFEL_INLINE Mask operator||(Mask a, Mask b) { return {decltype(raw)(a.raw | b.raw)}; }
  friend SURFEL_INLINE Mask operator!(Mask a) { return {decltype(raw)(~a.raw)}; }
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
SURFEL_INLINE Pack masked(Mask mask, Pack value) { return Floats(_mm512_maskz_mov_ps(mask.raw, value.raw)); }
#else
SURFEL_INLINE Pack masked(Mask mask, Pack value) { return Floats(mask.raw & Ints(value.raw)); }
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
#if SURFEL_LANES >= 8
  return Floats(SURFEL_X86(floor)(a.raw));
#else
  const Pack truncated = __builtin_convertvector(__builtin_convertvector(a.raw, Ints), Floats);
  return select(abs(a) < 0x1p23f, truncated - select(truncated > a, 1.f, 0.f), a);
#endif
}

// scale · 2^a, with a relative error of 3e-7, or rubbish where that is no normal number. The blending loops wait on
// this, so its chain of steps is kept short.
SURFEL_INLINE Pack scaled_exp2(Pack scale, Pack a) {
#if SURFEL_LANES == 16
  const Pack fraction = Floats(_mm512_reduce_ps(a.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC));
  const Pack whole = Floats(_mm512_scalef_ps(scale.raw, (a - fraction).raw));
#else
  const Pack rounded = a + 0x1.8p23f;  // leaves the nearest integer in the low bits
  const Pack fraction = a - (rounded - 0x1.8p23f);
  const Pack whole = Floats(Words(scale.raw) + (Words(rounded.raw) << 23));
#endif
  auto pair = [&](float constant, float slope) { return fma(fraction, slope, constant); };
  const Pack squared = fraction * fraction;
  const Pack higher = fma(pair(9.6715129e-3f, 1.3264727e-3f), squared, pair(2.4022242e-1f, 5.5507336e-2f));
  return whole * fma(higher, squared, pair(1.f, 6.9314698e-1f));
}

SURFEL_INLINE Pack exp2(Pack a) { return scaled_exp2(1.f, clamp(a, Pack(-125.f), Pack(126.f))); }

// For positive normal numbers; absolute error 2e-6.
SURFEL_INLINE Pack log2(Pack a) {
  const Pack exponent = __builtin_convertvector((Ints(a.raw) >> 23) - 127, Floats);
  const Pack mantissa = Floats((Ints(a.raw) & 0x7fffff) | 0x3f800000);
  const Pack t = (mantissa - 1.f) / (mantissa + 1.f), tt = t * t;
  return exponent + 2.f * kLog2E * t * (1.f + tt * (1.f / 3 + tt * (1.f / 5 + tt * (1.f / 7 + tt * (1.f / 9)))));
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

// A positive float's bits sort as it does.
SURFEL_INLINE Words bits_of(Pack pack) { return __builtin_bit_cast(Words, pack); }
SURFEL_INLINE Pack from_bits(Words words) { return __builtin_bit_cast(Pack, words); }

SURFEL_INLINE uint32_t word(const Words& words, int index) {
  uint32_t value;
  std::memcpy(&value, reinterpret_cast<const char*>(&words) + index * sizeof value, sizeof value);
  return value;
}

SURFEL_INLINE float sum(Pack pack) { return lane(sum_each<1>(&pack), 0); }

SURFEL_INLINE Pack load(const float* from) {
  Pack pack;
  std::memcpy(static_cast<void*>(&pack), from, sizeof pack);
  return pack;
}

SURFEL_INLINE void store(float* to, Pack pack) { std::memcpy(to, &pack, sizeof pack); }

// Writes past the cache, which then need not read what is there. `finish_streams` comes before another thread reads it.
#if defined(__SSE2__) && SURFEL_LANES >= 8
SURFEL_INLINE void stream(Pack& to, Pack pack) { SURFEL_X86(stream)(reinterpret_cast<float*>(&to), pack.raw); }
SURFEL_INLINE void finish_streams() { _mm_sfence(); }
#else
SURFEL_INLINE void stream(Pack& to, Pack pack) { to = pack; }
SURFEL_INLINE void finish_streams() {}
#endif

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

// The line is the first to leave the cache again. In a loop, GCC's own built-in would keep sums out of registers.
SURFEL_INLINE void prefetch_for_one_use(uintptr_t address) {
#ifdef __SSE2__
  asm volatile("prefetchnta (%0)" : : "r"(address));
#else
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 0);
#endif
}

template <class At>
SURFEL_INLINE Pack make_pack(At at) {
  float values[kLanes];
  SURFEL_UNROLL
  for (int index = 0; index < kLanes; ++index) values[index] = at(index);
  return load(values);
}

template <class At>
SURFEL_INLINE Words make_words(At at) {
  uint32_t values[kLanes];
  SURFEL_UNROLL
  for (int index = 0; index < kLanes; ++index) values[index] = at(index);
  return __builtin_bit_cast(Words, values);
}

SURFEL_INLINE Pack lane_indices() {
  return make_pack([](int index) { return float(index); });
}

SURFEL_INLINE constexpr int whole_packs(int floats) { return divide_up(floats, kLanes) * kLanes; }

}  // namespace surfel
