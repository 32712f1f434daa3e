// From a surfel's stored parameters to its splat, and back for the gradients.
#pragma once

#include "math/camera.h"
#include "math/sh.h"
#include "math/splat.h"

namespace surfel {

constexpr float kBoxLevel = 9.f;       // the filter's centre and the radius come from the 3σ circle
constexpr float kMinLogScale = -40.f;  // far below a pixel, and it keeps (u, v) finite

template <class F>
struct Surfel {
  Vec3<F> mean;
  F quat[4];  // wxyz
  F log_scales[2];
  F opacity_logit;
};

// The screen box of the circle u² + v² = level, from the projected centre.
template <class F>
struct Conic {
  Vec2<F> centre;
  F xx, xy, yy;  // the ellipse's covariance: xx and yy are the squared half extents
  F delta;       // negative while the circle stays in front of the camera
};

// A surfel, activated and in camera space.
template <class F>
struct Disk {
  Vec3<F> centre, tangent_u, tangent_v, normal;
  F scale_u, scale_v, opacity;
  Vec2<F> ray;                  // centre.xy / centre.z
  F facing;                     // normal·(ray, 1)
  Vec2<F> flat_u, flat_v;       // the tangents, slid along the ray into the plane z = 0
  Vec3<F> row_x, row_y, row_z;  // of M, with pixels counted from the projected centre

  SURFEL_INLINE Disk(const Surfel<F>& surfel, const Camera& camera) {
    const F w = surfel.quat[0], x = surfel.quat[1], y = surfel.quat[2], z = surfel.quat[3];
    const F s = 2.f / (w * w + x * x + y * y + z * z);
    centre = camera.from_world(surfel.mean) + broadcast<F>(camera.translation);
    tangent_u = camera.from_world(Vec3<F>{1.f - s * (y * y + z * z), s * (x * y + w * z), s * (x * z - w * y)});
    tangent_v = camera.from_world(Vec3<F>{s * (x * y - w * z), 1.f - s * (x * x + z * z), s * (y * z + w * x)});
    normal = cross(tangent_u, tangent_v);
    scale_u = exp2(max(surfel.log_scales[0], F(kMinLogScale)) * kLog2E);
    scale_v = exp2(max(surfel.log_scales[1], F(kMinLogScale)) * kLog2E);
    opacity = 1.f / (1.f + exp2(surfel.opacity_logit * -kLog2E));

    ray = {centre.x / centre.z, centre.y / centre.z};
    facing = normal.x * ray.x + normal.y * ray.y + normal.z;
    flat_u = {tangent_u.x - ray.x * tangent_u.z, tangent_u.y - ray.y * tangent_u.z};
    flat_v = {tangent_v.x - ray.x * tangent_v.z, tangent_v.y - ray.y * tangent_v.z};
    row_x = {camera.fx * scale_u * flat_u.x, camera.fx * scale_v * flat_v.x, 0.f};
    row_y = {camera.fy * scale_u * flat_u.y, camera.fy * scale_v * flat_v.y, 0.f};
    row_z = {scale_u * tangent_u.z, scale_v * tangent_v.z, centre.z};
  }

  SURFEL_INLINE F normal_sign() const { return select(facing > 0.f, F(-1.f), F(1.f)); }

  SURFEL_INLINE Conic<F> conic(F level) const {
    Conic<F> conic;
    conic.delta = level * (square(row_z.x) + square(row_z.y)) - square(row_z.z);
    const F weight = level / conic.delta;
    conic.centre = {weight * dot(row_x, row_z), weight * dot(row_y, row_z)};
    conic.xx = square(conic.centre.x) - weight * dot(row_x, row_x);
    conic.xy = conic.centre.x * conic.centre.y - weight * dot(row_x, row_y);
    conic.yy = square(conic.centre.y) - weight * dot(row_y, row_y);
    return conic;
  }
};

// Fills all but the colour, which is worth reading only for the splats that turn out to be in view.
template <class F>
SURFEL_INLINE void project(const Disk<F>& disk, const Camera& camera, Splat<F>& splat) {
  const F per_x = 1.f / (camera.fx * disk.facing), per_y = 1.f / (camera.fy * disk.facing);
  const F per_u = disk.centre.z / disk.scale_u, per_v = disk.centre.z / disk.scale_v;
  splat.origin = {camera.fx * disk.ray.x + camera.cx, camera.fy * disk.ray.y + camera.cy};
  splat.to_u = {per_u * per_x * disk.flat_v.y, -per_u * per_y * disk.flat_v.x};
  splat.to_v = {-per_v * per_x * disk.flat_u.y, per_v * per_y * disk.flat_u.x};
  splat.slope = {disk.normal.x * per_x, disk.normal.y * per_y};
  splat.filter_centre = disk.conic(kBoxLevel).centre;
  splat.depth = disk.centre.z;
  splat.inverse_depth = 1.f / disk.centre.z;
  splat.opacity = disk.opacity;
  splat.normal = disk.normal * disk.normal_sign();
  splat.padding = 0.f;
}

template <class F>
SURFEL_INLINE Vec3<F> view_offset(const Surfel<F>& surfel, const Camera& camera) {
  return surfel.mean - broadcast<F>(camera.centre);
}

// The densification signal: the gradient of sliding the splat across an image that spans [-1, 1].
template <class F>
SURFEL_INLINE Vec2<F> screen_gradient(const SplatGradient<F>& sums, const Camera& camera) {
  return {sums.row_x.z * (0.5f * camera.width), sums.row_y.z * (0.5f * camera.height)};
}

// Returns the gradients of the surfel's parameters, and replaces the active part of `sh` by its gradient.
template <class F>
SURFEL_INLINE Surfel<F> project_backward(const Surfel<F>& surfel, F* sh, int sh_degree, const Camera& camera,
                                         const SplatGradient<F>& sums) {
  const Disk<F> disk(surfel, camera);
  const Conic<F> box = disk.conic(kBoxLevel);
  const F inverse_depth = 1.f / disk.centre.z;

  // The filter's centre is (row_x·pole, row_y·pole) / delta.
  const Vec3<F> pole{kBoxLevel * disk.row_z.x, kBoxLevel * disk.row_z.y, -disk.row_z.z};
  const F pull_x = sums.filter_centre.x / box.delta, pull_y = sums.filter_centre.y / box.delta;
  const Vec3<F> by_row_x = sums.row_x * inverse_depth + pole * pull_x;
  const Vec3<F> by_row_y = sums.row_y * inverse_depth + pole * pull_y;
  const Vec3<F> by_row_z = sums.row_z * inverse_depth + (disk.row_x * pull_x + disk.row_y * pull_y) * F(kBoxLevel) -
                           pole * (2.f * (pull_x * box.centre.x + pull_y * box.centre.y));

  const Vec3<F> by_x = by_row_x * F(camera.fx), by_y = by_row_y * F(camera.fy);
  const Vec3<F> by_z = by_row_z - by_x * disk.ray.x - by_y * disk.ray.y;
  const Vec3<F> by_tangent_u = Vec3<F>{by_x.x, by_y.x, by_z.x} * disk.scale_u;
  const Vec3<F> by_tangent_v = Vec3<F>{by_x.y, by_y.y, by_z.y} * disk.scale_v;

  Surfel<F> gradient;
  gradient.mean = camera.to_world(Vec3<F>{by_x.z, by_y.z, by_z.z}) +
                  sh_color_backward(sh_degree, sh, view_offset(surfel, camera), sums.color);
  gradient.log_scales[0] = dot(by_tangent_u, disk.tangent_u);
  gradient.log_scales[1] = dot(by_tangent_v, disk.tangent_v);
  gradient.opacity_logit = sums.log_opacity * (1.f - disk.opacity);

  // The frame can only turn, so its gradient is a torque τ, and the quaternion's is 2 (0, τ) q / |q|².
  const Vec3<F> torque = camera.to_world(cross(disk.tangent_u, by_tangent_u) + cross(disk.tangent_v, by_tangent_v) +
                                         cross(disk.normal, sums.normal) * disk.normal_sign());
  const F real = surfel.quat[0];
  const Vec3<F> imaginary{surfel.quat[1], surfel.quat[2], surfel.quat[3]};
  const F scale = 2.f / (real * real + dot(imaginary, imaginary));
  const Vec3<F> by_imaginary = (torque * real + cross(torque, imaginary)) * scale;
  gradient.quat[0] = -dot(torque, imaginary) * scale;
  gradient.quat[1] = by_imaginary.x;
  gradient.quat[2] = by_imaginary.y;
  gradient.quat[3] = by_imaginary.z;
  return gradient;
}

}  // namespace surfel
