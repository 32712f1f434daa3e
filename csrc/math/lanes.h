// The formulas in math/ are templates over a lane type F: float on a GPU thread, a SIMD Pack on the CPU.
// This file gives float the operations that they may use, and cpu/pack.h gives Pack the same.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define SURFEL_INLINE __host__ __device__ __forceinline__
#ifdef __CUDA_ARCH__
#define SURFEL_UNROLL _Pragma("unroll")
#else
#define SURFEL_UNROLL
#endif
#else
#define SURFEL_INLINE inline __attribute__((always_inline))
#define SURFEL_UNROLL _Pragma("GCC unroll 48")
#endif

namespace surfel {

constexpr float kLog2E = 1.4426950409f;
constexpr float kLn2 = 0.6931471806f;

SURFEL_INLINE float select(bool mask, float yes, float no) { return mask ? yes : no; }
SURFEL_INLINE float masked(bool mask, float value) { return mask ? value : 0.f; }
SURFEL_INLINE bool any(bool mask) { return mask; }
SURFEL_INLINE float lane(float value, int) { return value; }
// Where `a` is NaN these give `b`. A GPU has one instruction for each, which also passes over a NaN in `b`.
#ifdef SURFEL_LANES
SURFEL_INLINE float min(float a, float b) { return a < b ? a : b; }
SURFEL_INLINE float max(float a, float b) { return a > b ? a : b; }
#else
SURFEL_INLINE float min(float a, float b) { return fminf(a, b); }
SURFEL_INLINE float max(float a, float b) { return fmaxf(a, b); }
#endif
SURFEL_INLINE float abs(float a) { return fabsf(a); }
SURFEL_INLINE float copysign(float a, float b) { return copysignf(a, b); }
SURFEL_INLINE float sqrt(float a) { return sqrtf(a); }
SURFEL_INLINE float floor(float a) { return floorf(a); }
SURFEL_INLINE float exp2(float a) { return exp2f(a); }
SURFEL_INLINE float scaled_exp2(float scale, float a) { return scale * exp2f(a); }
SURFEL_INLINE float log2(float a) { return log2f(a); }

// Spelled out where two passes must round alike, since compilers are free to fuse a * b + c or not.
SURFEL_INLINE float fma(float a, float b, float c) {
#if defined(__CUDA_ARCH__) || defined(FP_FAST_FMAF)
  return fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

// Within an ulp or two. On a GPU the exact quotient costs a dozen instructions and a branch.
SURFEL_INLINE float reciprocal(float a) {
#ifdef __CUDA_ARCH__
  return __fdividef(1.f, a);
#else
  return 1.f / a;
#endif
}

template <class F>
using MaskOf = decltype(F() < F());

template <class F>
SURFEL_INLINE F clamp(F value, F low, F high) {
  return min(max(value, low), high);
}

template <class F>
SURFEL_INLINE F ceil(F a) {
  return -floor(-a);
}

template <class F>
SURFEL_INLINE F square(F a) {
  return a * a;
}

template <class F>
SURFEL_INLINE F sign(F a) {
  return select(a > 0.f, F(1.f), select(a < 0.f, F(-1.f), F(0.f)));
}

SURFEL_INLINE constexpr int divide_up(int64_t value, int by) { return int((value + by - 1) / by); }

// The alignment that lets a GPU move a record `bytes` at a time.
template <class F>
constexpr int aligned_to(int bytes) {
  return int(alignof(F)) > bytes ? int(alignof(F)) : bytes;
}

// A struct of lanes, seen as the array that it is laid out as.
template <class F, template <class> class Record>
SURFEL_INLINE F* fields(Record<F>& record) {
  return reinterpret_cast<F*>(&record);
}

template <class F, template <class> class Record>
SURFEL_INLINE const F* fields(const Record<F>& record) {
  return reinterpret_cast<const F*>(&record);
}

template <template <class> class Record>
constexpr int kFieldCount = sizeof(Record<float>) / sizeof(float);

// A copy made field by field, which can stay in registers. GCC would move a whole record through memory, in pieces that
// stall the loads after it.
template <class F, template <class> class Record>
SURFEL_INLINE Record<F> copy_of(const Record<F>& record) {
  Record<F> copy;
  SURFEL_UNROLL
  for (int field = 0; field < kFieldCount<Record>; ++field) fields(copy)[field] = fields(record)[field];
  return copy;
}

template <class F>
struct Vec2 {
  F x, y;
};

template <class F>
struct Vec3 {
  F x, y, z;

  friend SURFEL_INLINE Vec3 operator+(const Vec3& a, const Vec3& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
  friend SURFEL_INLINE Vec3 operator-(const Vec3& a, const Vec3& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
  friend SURFEL_INLINE Vec3 operator*(const Vec3& a, F s) { return {a.x * s, a.y * s, a.z * s}; }
  friend SURFEL_INLINE F dot(const Vec3& a, const Vec3& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
  friend SURFEL_INLINE Vec3 cross(const Vec3& a, const Vec3& b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
  }
};

template <class F>
SURFEL_INLINE Vec3<F> select(MaskOf<F> mask, const Vec3<F>& yes, const Vec3<F>& no) {
  return {select(mask, yes.x, no.x), select(mask, yes.y, no.y), select(mask, yes.z, no.z)};
}

template <class F>
SURFEL_INLINE Vec3<F> broadcast(const Vec3<float>& a) {
  return {F(a.x), F(a.y), F(a.z)};
}

}  // namespace surfel
