// View-dependent colour from real spherical harmonics. `sh` is 16 coefficients of 3 channels; only those of the
// active degrees are read.
#pragma once

#include "math/lanes.h"

namespace surfel {

constexpr int kShCoefficients = 16;
constexpr int kShFloats = 3 * kShCoefficients;

SURFEL_INLINE constexpr int sh_coefficients(int degree) { return (degree + 1) * (degree + 1); }

// Calls visit(index, value, gradient) for each basis function. The compiler drops what `visit` does not use.
template <class F, class Visit>
SURFEL_INLINE void for_each_basis(int degree, const Vec3<F>& direction, Visit visit) {
  const F x = direction.x, y = direction.y, z = direction.z, zero = 0.f;
  const F xx = x * x, yy = y * y, zz = z * z, xy = x * y, yz = y * z, xz = x * z;
  auto term = [&](int index, float scale, F value, F by_x, F by_y, F by_z) {
    visit(index, value * scale, Vec3<F>{by_x, by_y, by_z} * F(scale));
  };
  term(0, 0.28209479f, 1.f, zero, zero, zero);
  if (degree < 1) return;
  term(1, -0.48860251f, y, zero, 1.f, zero);
  term(2, 0.48860251f, z, zero, zero, 1.f);
  term(3, -0.48860251f, x, 1.f, zero, zero);
  if (degree < 2) return;
  term(4, 1.09254843f, xy, y, x, zero);
  term(5, -1.09254843f, yz, zero, z, y);
  term(6, 0.31539157f, 2.f * zz - xx - yy, -2.f * x, -2.f * y, 4.f * z);
  term(7, -1.09254843f, xz, z, zero, x);
  term(8, 0.54627422f, xx - yy, 2.f * x, -2.f * y, zero);
  if (degree < 3) return;
  term(9, -0.59004359f, y * (3.f * xx - yy), 6.f * xy, 3.f * (xx - yy), zero);
  term(10, 2.89061144f, xy * z, yz, xz, xy);
  term(11, -0.45704580f, y * (4.f * zz - xx - yy), -2.f * xy, 4.f * zz - xx - 3.f * yy, 8.f * yz);
  term(12, 0.37317633f, z * (2.f * zz - 3.f * (xx + yy)), -6.f * xz, -6.f * yz, 6.f * zz - 3.f * (xx + yy));
  term(13, -0.45704580f, x * (4.f * zz - xx - yy), 4.f * zz - 3.f * xx - yy, -2.f * xy, 8.f * xz);
  term(14, 1.44530572f, z * (xx - yy), 2.f * xz, -2.f * yz, xx - yy);
  term(15, -0.59004359f, x * (xx - 3.f * yy), 3.f * (xx - yy), -6.f * xy, zero);
}

template <class F>
SURFEL_INLINE Vec3<F> coefficient(const F* sh, int index) {
  return {sh[3 * index], sh[3 * index + 1], sh[3 * index + 2]};
}

// `offset` leads from the camera's centre to the surfel's, in the world.
template <class F>
SURFEL_INLINE Vec3<F> sh_color(int degree, const F* sh, const Vec3<F>& offset) {
  Vec3<F> color{0.5f, 0.5f, 0.5f};
  for_each_basis(degree, offset * (1.f / sqrt(dot(offset, offset))),
                 [&](int index, F value, const Vec3<F>&) { color = color + coefficient(sh, index) * value; });
  // Unlike with `max`, a NaN stays one, and so reaches the loss.
  auto not_negative = [](F value) { return select(value < 0.f, F(0.f), value); };
  return {not_negative(color.x), not_negative(color.y), not_negative(color.z)};
}

// Replaces the active coefficients of `sh` by their gradients, and returns the gradient of `offset`.
template <class F>
SURFEL_INLINE Vec3<F> sh_color_backward(int degree, F* sh, const Vec3<F>& offset, const Vec3<F>& color_gradient) {
  const Vec3<F> color = sh_color(degree, sh, offset);
  const Vec3<F> passed{select(color.x > 0.f, color_gradient.x, F(0.f)), select(color.y > 0.f, color_gradient.y, F(0.f)),
                       select(color.z > 0.f, color_gradient.z, F(0.f))};
  const F inverse_length = 1.f / sqrt(dot(offset, offset));
  const Vec3<F> direction = offset * inverse_length;
  Vec3<F> by_direction{0.f, 0.f, 0.f};
  for_each_basis(degree, direction, [&](int index, F value, const Vec3<F>& gradient) {
    by_direction = by_direction + gradient * dot(coefficient(sh, index), passed);
    sh[3 * index] = passed.x * value;
    sh[3 * index + 1] = passed.y * value;
    sh[3 * index + 2] = passed.z * value;
  });
  return (by_direction - direction * dot(direction, by_direction)) * inverse_length;
}

}  // namespace surfel
