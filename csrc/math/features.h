// The caller's own channels, blended as colour is but over no background: a pixel gets Σ w f. There may be any number,
// so the back ends take them in groups of `width`, which fit in registers.
#pragma once

#include "math/lanes.h"

namespace surfel {

template <int width, class F>
SURFEL_INLINE void blend_features(const float* values, F weight, F* pixel) {
  SURFEL_UNROLL
  for (int channel = 0; channel < width; ++channel) pixel[channel] = pixel[channel] + weight * values[channel];
}

// The group's share of the loss's gradient at a hit's weight. Two sums, so that their additions overlap.
template <int width, class F>
SURFEL_INLINE F weight_gradient(const float* values, const F* by_pixel) {
  F sums[2] = {0.f, 0.f};
  SURFEL_UNROLL
  for (int channel = 0; channel < width; ++channel)
    sums[channel % 2] = sums[channel % 2] + by_pixel[channel] * values[channel];
  return sums[0] + sums[1];
}

template <int width, class F>
SURFEL_INLINE void unblend_features(const F* by_pixel, F weight, F* by_values) {
  SURFEL_UNROLL
  for (int channel = 0; channel < width; ++channel)
    by_values[channel] = by_values[channel] + weight * by_pixel[channel];
}

}  // namespace surfel
