// Normal consistency at one pixel: the blended normal against the normal of the depth map (eqs. 14 and 15).
#pragma once

#include "math/camera.h"

namespace surfel {

struct NormalLossOptions {
  bool expected_depth;  // the depth map is a depth sum, still to be divided by alpha
  bool as_paper;        // A − Σ w n·N in place of the release's 1 − Ā Σ w n·N
  bool exact_rays;      // the renderer's. The release's rays for this step are half a pixel off
  float per_pixel;      // one over their number
  float weight;         // of the gradients
};

template <class F>
struct alignas(aligned_to<F>(16)) Neighbours {
  F left, right, up, down;
};

template <class F>
struct NormalTerm {
  F loss;
  Vec3<F> by_normal;
  Neighbours<F> by_depth;
};

template <class F>
SURFEL_INLINE F per_alpha(F value, F alpha) {
  return select(alpha > 0.f, value / alpha, F(0.f));
}

template <class F>
SURFEL_INLINE F surface_depth(const NormalLossOptions& options, F depth, F alpha) {
  return options.expected_depth ? per_alpha(depth, alpha) : depth;
}

// `interior` is false on the image's one-pixel border, where the depth map has no normal.
template <class F>
SURFEL_INLINE NormalTerm<F> normal_term(const NormalLossOptions& options, const Camera& camera, F x, F y,
                                        MaskOf<F> interior, const Neighbours<F>& depth, F alpha,
                                        const Vec3<F>& normal) {
  const float per_fx = 1.f / camera.fx, per_fy = 1.f / camera.fy, shift = options.exact_rays ? 0.f : 0.5f;
  const F ray_x = (x - (camera.cx + shift)) * per_fx, ray_y = (y - (camera.cy + shift)) * per_fy;

  // (P_down − P_up) × (P_right − P_left), expanded so that only depths are subtracted.
  const F rise_x = depth.right - depth.left, run_x = (depth.right + depth.left) * per_fx;
  const F rise_y = depth.down - depth.up, run_y = (depth.down + depth.up) * per_fy;
  Vec3<F> product{run_y * rise_x, run_x * rise_y, 0.f};
  product.z = -(run_x * run_y + ray_x * product.x + ray_y * product.y);
  const F length = sqrt(dot(product, product));
  const F inverse_length = select(interior && length > 0.f, 1.f / max(length, F(1e-12f)), F(0.f));
  const Vec3<F> target = product * inverse_length;

  const F agreement = dot(normal, target),
          strength = options.as_paper ? F(options.per_pixel) : alpha * options.per_pixel;
  NormalTerm<F> term;
  term.loss = (options.as_paper ? alpha : F(1.f)) * options.per_pixel - strength * agreement;
  term.by_normal = target * -strength * options.weight;

  const Vec3<F> by_product = (target * agreement - normal) * (strength * inverse_length);
  const F by_x = by_product.x - ray_x * by_product.z, by_y = by_product.y - ray_y * by_product.z;
  const F by_rise_x = by_x * run_y, by_run_x = (by_y * rise_y - by_product.z * run_y) * per_fx;
  const F by_rise_y = by_y * run_x, by_run_y = (by_x * rise_x - by_product.z * run_x) * per_fy;
  term.by_depth = {by_run_x - by_rise_x, by_run_x + by_rise_x, by_run_y - by_rise_y, by_run_y + by_rise_y};
  return term;
}

template <class F>
struct DepthGradient {
  F depth, alpha;
};

// `by_surface` is the sum of what a pixel's four neighbours sent it.
template <class F>
SURFEL_INLINE DepthGradient<F> surface_depth_backward(const NormalLossOptions& options, F by_surface, F depth,
                                                      F alpha) {
  DepthGradient<F> gradient{by_surface, options.as_paper ? options.per_pixel : 0.f};
  if (options.expected_depth) {
    gradient.depth = per_alpha(by_surface, alpha);
    gradient.alpha = gradient.alpha - gradient.depth * per_alpha(depth, alpha);
  }
  return {gradient.depth * options.weight, gradient.alpha * options.weight};
}

}  // namespace surfel
