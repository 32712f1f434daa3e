// A primitive's stored parameters, activated and in camera space, and the way back for their gradients.
#pragma once

#include "math/camera.h"
#include "math/splat.h"

namespace surfel {

// Disks intersected exactly, and the two baselines, which are flattened onto the screen by the projection's Jacobian.
enum class Primitive { kSurfel, kFlatGaussian, kGaussian };

SURFEL_INLINE constexpr int scale_count(Primitive primitive) { return primitive == Primitive::kGaussian ? 3 : 2; }

constexpr float kMinLogScale = -40.f;  // far below a pixel, and it keeps (u, v) finite
constexpr float kFlatScale = 1e-6f;

template <class F>
struct Parameters {
  Vec3<F> mean;
  F quat[4];  // wxyz
  F opacity_logit;
  F log_scales[3];
};

// The loss's gradients, in camera space.
template <class F>
struct BodyGradient {
  Vec3<F> centre;
  Vec3<F> axes[3];  // of the unit axes, where they stand scaled
  Vec2<F> screen;   // the densification signal, per pixel
};

template <class F>
struct Body {
  Vec3<F> centre, axes[3];
  F scales[3], opacity;
  Vec2<F> ray;     // centre.xy / centre.z
  Vec3<F> normal;  // the third axis, or a 3D Gaussian's shortest, turned to face the camera

  SURFEL_INLINE Body(const Parameters<F>& stored, const Camera& camera, Primitive primitive) {
    const F w = stored.quat[0], x = stored.quat[1], y = stored.quat[2], z = stored.quat[3];
    const F s = 2.f / (w * w + x * x + y * y + z * z);
    centre = camera.from_world(stored.mean) + broadcast<F>(camera.translation);
    ray = {centre.x / centre.z, centre.y / centre.z};
    axes[0] = camera.from_world(Vec3<F>{1.f - s * (y * y + z * z), s * (x * y + w * z), s * (x * z - w * y)});
    axes[1] = camera.from_world(Vec3<F>{s * (x * y - w * z), 1.f - s * (x * x + z * z), s * (y * z + w * x)});
    axes[2] = cross(axes[0], axes[1]);
    SURFEL_UNROLL
    for (int axis = 0; axis < 3; ++axis)
      scales[axis] =
          axis < scale_count(primitive) ? exp2(max(stored.log_scales[axis], F(kMinLogScale)) * kLog2E) : F(kFlatScale);
    opacity = 1.f / (1.f + exp2(stored.opacity_logit * -kLog2E));

    normal = axes[2];
    if (primitive == Primitive::kGaussian) {
      const F* sizes = stored.log_scales;
      normal = select(min(sizes[0], sizes[1]) < sizes[2], select(sizes[0] < sizes[1], axes[0], axes[1]), normal);
    }
    normal = normal * select(along_ray(normal) > 0.f, F(-1.f), F(1.f));
  }

  SURFEL_INLINE F along_ray(const Vec3<F>& direction) const {
    return direction.x * ray.x + direction.y * ray.y + direction.z;
  }

  // The part of a splat that does not depend on the primitive.
  SURFEL_INLINE void place(const Camera& camera, Splat<F>& splat) const {
    splat.origin = {camera.fx * ray.x + camera.cx, camera.fy * ray.y + camera.cy};
    splat.depth = centre.z;
    splat.inverse_depth = 1.f / centre.z;
    splat.opacity = opacity;
    splat.normal = normal;
    splat.least_exponent = -log2(max(opacity * (1.f / kMinAlpha), F(0.5f)));
  }

  SURFEL_INLINE Parameters<F> backward(const Parameters<F>& stored, const Camera& camera, const BodyGradient<F>& by,
                                       const SplatGradient<F>& sums) const {
    Parameters<F> gradient;
    gradient.mean = camera.to_world(by.centre);
    gradient.opacity_logit = sums.log_opacity * (1.f - opacity);

    // The frame can only turn, so its gradient is a torque τ, and the quaternion's is 2 (0, τ) q / |q|².
    Vec3<F> torque = cross(normal, sums.normal);
    SURFEL_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      gradient.log_scales[axis] = dot(by.axes[axis], axes[axis]);
      torque = torque + cross(axes[axis], by.axes[axis]);
    }
    torque = camera.to_world(torque);
    const F real = stored.quat[0];
    const Vec3<F> imaginary{stored.quat[1], stored.quat[2], stored.quat[3]};
    const F scale = 2.f / (real * real + dot(imaginary, imaginary));
    const Vec3<F> by_imaginary = (torque * real + cross(torque, imaginary)) * scale;
    gradient.quat[0] = -dot(torque, imaginary) * scale;
    gradient.quat[1] = by_imaginary.x;
    gradient.quat[2] = by_imaginary.y;
    gradient.quat[3] = by_imaginary.z;
    return gradient;
  }
};

// An ellipse on the screen, from the projected centre.
template <class F>
struct Ellipse {
  Vec2<F> centre;
  F xx, xy, yy;      // its covariance: xx and yy are the squared half extents
  MaskOf<F> closed;  // false where the curve is no ellipse, or too nearly a hyperbola to trust
};

// The square that the release takes a splat's tiles from.
template <class F>
struct Square {
  Vec2<F> centre;  // from the projected centre
  F radius;        // not yet rounded
  MaskOf<F> valid;
};

}  // namespace surfel
