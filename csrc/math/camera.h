// The pinhole camera. Inside the kernels a pixel's centre has integer coordinates.
#pragma once

#include "math/lanes.h"

namespace surfel {

struct Camera {
  Vec3<float> right, down, forward;  // rows of the world-to-camera rotation
  Vec3<float> translation;
  Vec3<float> centre;  // in the world
  float fx, fy, cx, cy;
  int width, height;

  template <class F>
  SURFEL_INLINE Vec3<F> from_world(const Vec3<F>& direction) const {
    return {dot(broadcast<F>(right), direction), dot(broadcast<F>(down), direction),
            dot(broadcast<F>(forward), direction)};
  }

  template <class F>
  SURFEL_INLINE Vec3<F> to_world(const Vec3<F>& direction) const {
    return broadcast<F>(right) * direction.x + broadcast<F>(down) * direction.y + broadcast<F>(forward) * direction.z;
  }
};

}  // namespace surfel
