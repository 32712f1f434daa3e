// A splat is a surfel as one view sees it. These records pass between the per-surfel and per-pixel stages.
#pragma once

#include "math/lanes.h"

namespace surfel {

constexpr float kNear = 0.2f;
constexpr float kMinAlpha = 1.f / 255.f;

// Where the paper, its first release or recipe=best differs from the current release. False is the current release's
// way.
struct Rules {
  bool deepest_median;          // the median is the deepest of the hits in front, not the last
  bool filter_on_centre;        // the filter sits on the projected centre, not on that of the 3σ box
  bool filter_at_centre_depth;  // where the filter wins the depth is the centre's, not the ray's hit
  bool signal_counts_filter;    // the densification signal includes the gradient through the filter
  bool signal_absolute;         // the signal adds up each pixel's pull without its sign
  float filter_sharpness;       // 1 / σ² of the filter, in pixels. The release's is 2
};

// For a pixel at offset d from `origin`, h = 1 + slope·d gives the ray's hit (eq. 10):
// (u, v) = (to_u·d, to_v·d) / h and z = depth / h.
template <class F>
struct alignas(aligned_to<F>(16)) Splat {
  Vec2<F> origin;  // the projected centre. Working from here keeps float32 accurate
  Vec2<F> to_u, to_v, slope;
  Vec2<F> filter_centre;  // from `origin`
  F depth, opacity;
  Vec3<F> color;
  F inverse_depth;
  Vec3<F> normal;    // in camera space, facing the camera
  F least_exponent;  // at which opacity · 2^exponent reaches kMinAlpha
};

// Sums over pixels. With M = K [s_u t_u | s_v t_v | centre] (eq. 7), and pixels counted from `origin`, `row_*` is
// `depth` times the gradient of that row of M, without the share that goes through the filter's centre.
template <class F>
struct alignas(aligned_to<F>(8)) SplatGradient {
  Vec3<F> row_x, row_y, row_z;
  F log_opacity;
  Vec3<F> color;
  Vec2<F> filter_centre;  // its gradient, over the filter's sharpness
  Vec3<F> normal;
  Vec2<F> absolute_pull;  // row_x.z and row_y.z, summed without their signs if the rules ask for that
};

}  // namespace surfel
