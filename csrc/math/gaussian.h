// The baselines: a Gaussian under the affine projection, Σ' = J W Σ Wᵀ Jᵀ + 0.3 I (eq. 2, and Kerbl et al. 2023).
// To the blending kernels it is a disk that faces the screen, at its centre's depth, whose filter never wins.
#pragma once

#include "math/body.h"

namespace surfel {

constexpr float kDilation = 0.3f;
constexpr float kFarAway = 1e9f;

template <class F>
struct Gaussian : Body<F> {
  static constexpr bool kFiltered = false;
  using Body<F>::axes, Body<F>::centre, Body<F>::ray, Body<F>::scales;

  Vec2<F> held_ray;      // J is taken no further than 15 % of the image outside it, or it would blow up
  Vec3<F> row_x, row_y;  // of J W R S
  F xx, xy, yy, determinant;

  SURFEL_INLINE Gaussian(const Parameters<F>& stored, const Camera& camera, Primitive primitive)
      : Body<F>(stored, camera, primitive) {
    auto hold = [](F slope, float size, float focal, float principal) {
      return clamp(slope, F((-0.15f * size - 0.5f - principal) / focal), F((1.15f * size - 0.5f - principal) / focal));
    };
    held_ray = {hold(ray.x, camera.width, camera.fx, camera.cx), hold(ray.y, camera.height, camera.fy, camera.cy)};
    SURFEL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const Vec3<F> scaled = axes[axis] * (scales[axis] / centre.z);
      fields(row_x)[axis] = camera.fx * (scaled.x - held_ray.x * scaled.z);
      fields(row_y)[axis] = camera.fy * (scaled.y - held_ray.y * scaled.z);
    }
    xx = dot(row_x, row_x) + kDilation, xy = dot(row_x, row_y), yy = dot(row_y, row_y) + kDilation;
    const Vec3<F> minors = cross(row_x, row_y);  // xx · yy − xy² would cancel for a needle
    determinant = dot(minors, minors) + kDilation * (xx + yy - kDilation);
  }

  SURFEL_INLINE Ellipse<F> ellipse(F level) const {
    return {{0.f, 0.f}, level * xx, level * xy, level * yy, determinant > 0.f};
  }

  SURFEL_INLINE Square<F> bounding_square() const {
    const F largest = 0.5f * (xx + yy) + sqrt(max(0.25f * square(xx - yy) + square(xy), F(0.1f)));
    return {{0.f, 0.f}, 3.f * sqrt(largest), determinant > 0.f};
  }

  // (u, v) = L⁻¹ d, for the Cholesky factor L of Σ'.
  SURFEL_INLINE void shape(const Camera&, const Rules&, Splat<F>& splat) const {
    const F steepness = sqrt(xx / determinant);
    splat.to_u = {1.f / sqrt(xx), 0.f};
    splat.to_v = {-steepness * xy / xx, steepness};
    splat.slope = {0.f, 0.f};
    splat.filter_centre = {kFarAway, kFarAway};
  }

  SURFEL_INLINE BodyGradient<F> shape_backward(const Camera& camera, const Rules& rules,
                                               const SplatGradient<F>& sums) const {
    // The sums hold the gradient of L, and of the projected centre. Twice that of Σ' is L̄ L⁻¹.
    Splat<F> splat;
    shape(camera, rules, splat);
    const F by_xx = sums.row_x.x * splat.to_u.x + sums.row_x.y * splat.to_v.x;
    const F by_xy = sums.row_x.y * splat.to_v.y, by_yy = sums.row_y.y * splat.to_v.y;
    const Vec3<F> by_row_x = row_x * by_xx + row_y * by_xy, by_row_y = row_x * by_xy + row_y * by_yy;

    BodyGradient<F> by;
    Vec2<F> by_held_ray{0.f, 0.f};
    SURFEL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const F scale = scales[axis] / centre.z;
      const F by_x = fields(by_row_x)[axis] * camera.fx * scale, by_y = fields(by_row_y)[axis] * camera.fy * scale;
      by.axes[axis] = {by_x, by_y, -(by_x * held_ray.x + by_y * held_ray.y)};
      by_held_ray = {by_held_ray.x - by_x * axes[axis].z, by_held_ray.y - by_y * axes[axis].z};
    }
    const F by_ray_x = sums.row_x.z * camera.fx + select(held_ray.x == ray.x, by_held_ray.x, F(0.f));
    const F by_ray_y = sums.row_y.z * camera.fy + select(held_ray.y == ray.y, by_held_ray.y, F(0.f));
    // row_z.z shrinks all of Σ' with depth, but the dilation does not shrink.
    const F by_log_depth = sums.row_z.z + kDilation * (by_xx + by_yy) - by_ray_x * ray.x - by_ray_y * ray.y;
    by.centre = Vec3<F>{by_ray_x, by_ray_y, by_log_depth} * (1.f / centre.z);
    by.screen = {sums.row_x.z, sums.row_y.z};
    return by;
  }
};

}  // namespace surfel
