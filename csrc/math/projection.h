// The per-surfel stages as the back ends call them: from stored parameters to a splat, and back.
#pragma once

#include <type_traits>

#include "math/disk.h"
#include "math/footprint.h"
#include "math/gaussian.h"
#include "math/sh.h"

namespace surfel {

template <Primitive primitive, class F>
using Shape = std::conditional_t<primitive == Primitive::kSurfel, Disk<F>, Gaussian<F>>;

// Fills all but the colour, which is worth reading only for the splats that turn out to be drawn.
template <Primitive primitive, class F>
SURFEL_INLINE void project(const Parameters<F>& stored, const Camera& camera, const Rules& rules,
                           Projected<F>& projected) {
  const Shape<primitive, F> shape(stored, camera, primitive);
  shape.place(camera, projected.splat);
  shape.shape(camera, rules, projected.splat);
  projected.footprint = find_footprint(shape, projected.splat, camera, rules);
}

template <class F>
SURFEL_INLINE Vec3<F> view_offset(const Parameters<F>& stored, const Camera& camera) {
  return stored.mean - broadcast<F>(camera.centre);
}

// Returns the parameters' gradients, and replaces the active part of `sh` by its gradient. `screen` gets the
// densification signal: the gradient of sliding the splat across an image that spans [-1, 1].
template <Primitive primitive, class F>
SURFEL_INLINE Parameters<F> project_backward(const Parameters<F>& stored, F* sh, int sh_degree, const Camera& camera,
                                             const Rules& rules, const SplatGradient<F>& sums, Vec2<F>& screen) {
  const Shape<primitive, F> shape(stored, camera, primitive);
  const BodyGradient<F> by = shape.shape_backward(camera, rules, sums);
  const Vec2<F> pull = rules.signal_absolute ? sums.absolute_pull : by.screen;
  screen = {pull.x * (0.5f * camera.width), pull.y * (0.5f * camera.height)};
  Parameters<F> gradient = shape.backward(stored, camera, by, sums);
  gradient.mean = gradient.mean + sh_color_backward(sh_degree, sh, view_offset(stored, camera), sums.color);
  return gradient;
}

}  // namespace surfel
