// A surfel under the exact perspective projection (eq. 7).
#pragma once

#include "math/body.h"

namespace surfel {

constexpr float kBoxLevel = 9.f;  // u² + v² on the 3σ circle
constexpr float kFilterRadius = 3.f * 0.707106f;

template <class F>
struct Disk : Body<F> {
  static constexpr bool kFiltered = true;
  using Body<F>::axes, Body<F>::centre, Body<F>::ray, Body<F>::scales;

  F facing;                     // third axis · (ray, 1)
  Vec2<F> flat_u, flat_v;       // the tangents, slid along the ray into the plane z = 0
  Vec3<F> row_x, row_y, row_z;  // of M, with pixels counted from the projected centre

  SURFEL_INLINE Disk(const Parameters<F>& stored, const Camera& camera, Primitive primitive)
      : Body<F>(stored, camera, primitive) {
    facing = this->along_ray(axes[2]);
    flat_u = {axes[0].x - ray.x * axes[0].z, axes[0].y - ray.y * axes[0].z};
    flat_v = {axes[1].x - ray.x * axes[1].z, axes[1].y - ray.y * axes[1].z};
    row_x = {camera.fx * scales[0] * flat_u.x, camera.fx * scales[1] * flat_v.x, 0.f};
    row_y = {camera.fy * scales[0] * flat_u.y, camera.fy * scales[1] * flat_v.y, 0.f};
    row_z = {scales[0] * axes[0].z, scales[1] * axes[1].z, centre.z};
  }

  // Negative while the circle u² + v² = level stays in front of the camera.
  SURFEL_INLINE F clearance(F level) const { return level * (square(row_z.x) + square(row_z.y)) - square(row_z.z); }

  // That circle's image.
  SURFEL_INLINE Ellipse<F> ellipse(F level) const {
    const F weight = level / clearance(level);
    const Vec2<F> middle{weight * dot(row_x, row_z), weight * dot(row_y, row_z)};
    return {middle, square(middle.x) - weight * dot(row_x, row_x), middle.x * middle.y - weight * dot(row_x, row_y),
            square(middle.y) - weight * dot(row_y, row_y), clearance(level) < -0.05f * square(centre.z)};
  }

  // Whether all of that circle lies beyond one side of the view, and a pixel more. `origin` is the projected centre.
  SURFEL_INLINE MaskOf<F> is_beside(F level, const Vec2<F>& origin, const Camera& camera) const {
    auto beyond = [&](const Vec3<F>& row, F offset, float side) {
      const Vec3<F> gap = row + row_z * offset;
      return gap.z * side > 1.01f * sqrt(level * (square(gap.x) + square(gap.y)));
    };
    return beyond(row_x, origin.x + 1.f, -1.f) || beyond(row_x, origin.x - float(camera.width), 1.f) ||
           beyond(row_y, origin.y + 1.f, -1.f) || beyond(row_y, origin.y - float(camera.height), 1.f);
  }

  SURFEL_INLINE Square<F> bounding_square() const {
    const Ellipse<F> box = ellipse(kBoxLevel);
    return {box.centre, max(sqrt(max(max(box.xx, box.yy), F(0.f))), F(kFilterRadius)),
            abs(facing) > 0.f && abs(clearance(kBoxLevel)) > 0.f};
  }

  // The filter sits on the centre of this circle's image. Level 0 gives the projected centre.
  SURFEL_INLINE static float filter_level(const Rules& rules) { return rules.filter_on_centre ? 0.f : kBoxLevel; }

  SURFEL_INLINE void shape(const Camera& camera, const Rules& rules, Splat<F>& splat) const {
    const F per_x = 1.f / (camera.fx * facing), per_y = 1.f / (camera.fy * facing);
    const F per_u = centre.z / scales[0], per_v = centre.z / scales[1];
    splat.to_u = {per_u * per_x * flat_v.y, -per_u * per_y * flat_v.x};
    splat.to_v = {-per_v * per_x * flat_u.y, per_v * per_y * flat_u.x};
    splat.slope = {axes[2].x * per_x, axes[2].y * per_y};
    splat.filter_centre = ellipse(filter_level(rules)).centre;
  }

  SURFEL_INLINE BodyGradient<F> shape_backward(const Camera& camera, const Rules& rules,
                                               const SplatGradient<F>& sums) const {
    // The filter's centre is (row_x · pole, row_y · pole) / clearance.
    const F level = filter_level(rules), inverse_depth = 1.f / centre.z;
    const Vec2<F> filter = ellipse(level).centre;
    const Vec3<F> pole{level * row_z.x, level * row_z.y, -row_z.z};
    const F pull_x = rules.filter_sharpness * sums.filter_centre.x / clearance(level);
    const F pull_y = rules.filter_sharpness * sums.filter_centre.y / clearance(level);
    const Vec3<F> by_row_x = sums.row_x * inverse_depth + pole * pull_x;
    const Vec3<F> by_row_y = sums.row_y * inverse_depth + pole * pull_y;
    const Vec3<F> by_row_z = sums.row_z * inverse_depth + (row_x * pull_x + row_y * pull_y) * level -
                             pole * (2.f * (pull_x * filter.x + pull_y * filter.y));

    const Vec3<F> by_x = by_row_x * F(camera.fx), by_y = by_row_y * F(camera.fy);
    const Vec3<F> by_z = by_row_z - by_x * ray.x - by_y * ray.y;
    return {{by_x.z, by_y.z, by_z.z},
            {Vec3<F>{by_x.x, by_y.x, by_z.x} * scales[0], Vec3<F>{by_x.y, by_y.y, by_z.y} * scales[1], {0.f, 0.f, 0.f}},
            rules.signal_counts_filter ? Vec2<F>{by_row_x.z * centre.z, by_row_y.z * centre.z}
                                       : Vec2<F>{sums.row_x.z, sums.row_y.z}};
  }
};

}  // namespace surfel
