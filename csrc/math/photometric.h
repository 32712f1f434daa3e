// The image loss at one value: (1 − λ) L1 + λ (1 − SSIM), with an 11×11 Gaussian window and zero padding.
#pragma once

#include "math/lanes.h"

namespace surfel {

constexpr int kWindowRadius = 5;
constexpr int kWindow = 2 * kWindowRadius + 1;

// exp(−d² / (2 · 1.5²)), normalised to sum to 1.
SURFEL_INLINE constexpr float window_weight(int tap) {
  constexpr float by_distance[] = {0.26601172f, 0.21300554f, 0.10936069f, 0.03600077f, 0.00759876f, 0.00102838f};
  return by_distance[tap < kWindowRadius ? kWindowRadius - tap : tap - kWindowRadius];
}

// One direction of the separable window. `at(tap)` gives the value at each of its taps.
template <class F, class At>
SURFEL_INLINE F blur(At at) {
  F sum = at(kWindowRadius) * window_weight(kWindowRadius);
  SURFEL_UNROLL
  for (int tap = 0; tap < kWindowRadius; ++tap) sum = sum + (at(tap) + at(kWindow - 1 - tap)) * window_weight(tap);
  return sum;
}

// SSIM needs the two variances only as their sum, so four windowed means do.
template <class F>
struct Moments {
  F render, photo, squares, product;
};

template <class F>
SURFEL_INLINE Moments<F> moments_of(F render, F photo) {
  return {render, photo, render * render + photo * photo, render * photo};
}

// SSIM's derivatives by the windowed moments that depend on the render.
template <class F>
struct SsimSlopes {
  F render, squares, product;
};

template <class F>
SURFEL_INLINE F ssim(const Moments<F>& mean, float c2, SsimSlopes<F>& slopes) {
  constexpr float c1 = 1e-4f;
  const F mean_product = mean.render * mean.photo, mean_squares = square(mean.render) + square(mean.photo);
  const F luminance = 2.f * mean_product + c1, structure = 2.f * (mean.product - mean_product) + c2;
  const F per_luminance = reciprocal(mean_squares + c1), per_structure = reciprocal(mean.squares - mean_squares + c2);
  const F scale = per_luminance * per_structure, value = luminance * structure * scale;
  slopes.squares = -value * per_structure;
  slopes.product = 2.f * luminance * scale;
  slopes.render =
      2.f * (mean.photo * (structure - luminance) * scale + mean.render * value * (per_structure - per_luminance));
  return value;
}

struct PhotometricWeights {
  float l1, dssim;  // each already divided by the number of values in the image
  float c2;         // SSIM's constant: texture of much less variance counts for little
};

template <class F>
SURFEL_INLINE F photometric_loss(const PhotometricWeights& weights, F render, F photo, F similarity) {
  return abs(render - photo) * weights.l1 + (1.f - similarity) * weights.dssim;
}

// `slopes` are blurred by the same window, which is its own transpose.
template <class F>
SURFEL_INLINE F photometric_gradient(const PhotometricWeights& weights, F render, F photo,
                                     const SsimSlopes<F>& slopes) {
  const F by_ssim = slopes.render + 2.f * render * slopes.squares + photo * slopes.product;
  return sign(render - photo) * weights.l1 - by_ssim * weights.dssim;
}

// A true division, so that a render of exactly k/255 has no L1 gradient.
template <class F>
SURFEL_INLINE F photo_value(F byte) {
  return byte / 255.f;
}

}  // namespace surfel
