// One splat against one pixel's ray: the hit, front-to-back blending (eq. 12), and its backward pass.
#pragma once

#include "math/splat.h"

namespace surfel {

constexpr float kMaxAlpha = 0.99f;
constexpr float kMinTransmittance = 1e-4f;

// What a pass computes. Each level after kColor adds depths and normals; the last two add a distortion.
enum class Channels { kColor, kGeometry, kSquaredNdc, kL1 };

// All that the way forward needs of a hit.
template <class F>
struct Layer {
  F exponent;  // of two, in the Gaussian
  F depth, inverse_depth;
};

// A hit of a splat that is plain in this tile (footprint.h): its filter does not count there, and its plane lies well
// in front of the camera. Most are, and they need less work.
template <class F>
struct PlainHit : Layer<F> {
  static constexpr bool kPlain = true;

  F u, v;
};

template <class F>
struct Hit : PlainHit<F> {
  static constexpr bool kPlain = false;

  Vec2<F> filter_offset;  // of the pixel, from the filter's centre
  MaskOf<F> on_surface;
};

// Returns where there is a hit. Both passes must agree on that to the last bit, so no product here is left for the
// compiler to fuse.
template <class F, class AnyHit>
SURFEL_INLINE MaskOf<F> intersect(const Splat<float>& splat, const Rules& rules, F x, F y, AnyHit& hit) {
  const F dx = x - splat.origin.x, dy = y - splat.origin.y;
  F h = fma(dx, F(splat.slope.x), fma(dy, F(splat.slope.y), F(1.f)));
  F inverse_h = reciprocal(h);
  const F u_by_h = fma(dx, F(splat.to_u.x), dy * splat.to_u.y), v_by_h = fma(dx, F(splat.to_v.x), dy * splat.to_v.y);
  hit.u = u_by_h * inverse_h, hit.v = v_by_h * inverse_h;

  // Eq. 11, in powers of two. As little as possible waits for the division.
  constexpr float kFalloff = -0.5f * kLog2E;
  F exponent = (fma(u_by_h, u_by_h, square(v_by_h)) * kFalloff) * square(inverse_h);
  if constexpr (!AnyHit::kPlain) {
    const Vec2<F> offset{dx - splat.filter_centre.x, dy - splat.filter_centre.y};
    const F of_filter = fma(offset.x, offset.x, square(offset.y)) * (kFalloff * rules.filter_sharpness);
    hit.filter_offset = offset;
    hit.on_surface = exponent >= of_filter;
    exponent = max(exponent, of_filter);
    if (rules.filter_at_centre_depth) {
      h = select(hit.on_surface, h, F(1.f)), inverse_h = select(hit.on_surface, inverse_h, F(1.f));
      hit.u = masked(hit.on_surface, hit.u), hit.v = masked(hit.on_surface, hit.v);
    }
  }
  hit.exponent = exponent;
  hit.depth = inverse_h * splat.depth;
  hit.inverse_depth = h * splat.inverse_depth;
  const auto dense_enough = exponent >= splat.least_exponent;
  if constexpr (AnyHit::kPlain) return dense_enough;
  return h > 0.f && hit.depth >= kNear && dense_enough;
}

// Empties the other lanes, so that the updates below leave their rays as they are.
template <class F>
SURFEL_INLINE void keep_only(PlainHit<F>& hit, MaskOf<F> kept) {
  hit.exponent = select(kept, hit.exponent, F(-INFINITY));
}

template <class F>
SURFEL_INLINE void keep_only(Hit<F>& hit, MaskOf<F> kept) {
  keep_only(static_cast<PlainHit<F>&>(hit), kept);
  auto keep = [&](F& value) { value = masked(kept, value); };  // these may be infinite
  keep(hit.u), keep(hit.v), keep(hit.depth), keep(hit.inverse_depth);
}

// Opacity × Gaussian, or 0 where there is no hit.
template <class F>
SURFEL_INLINE F density_of(const Splat<float>& splat, const Layer<F>& hit) {
  return masked(hit.exponent >= splat.least_exponent, scaled_exp2(F(splat.opacity), hit.exponent));
}

template <class F>
SURFEL_INLINE F alpha_of(F density) {
  return min(density, F(kMaxAlpha));
}

// A pixel's value in each map, or the loss's gradient there.
template <class F>
struct Pixel {
  Vec3<F> color;
  F alpha, depth_sum;
  Vec3<F> normal;
  F median_depth, distortion, hits;
};

// What the backward pass needs to know of a finished ray. Positions count a tile's splats, from 1.
template <class F>
struct alignas(aligned_to<F>(16)) RayEnd {
  F transmittance, last_position, median_position, mean_inverse_depth;
};

template <class F>
struct Ray {
  F transmittance = 1.f;  // negated once the ray has stopped
  F last_position = 0.f;
  Vec3<F> color{0.f, 0.f, 0.f}, normal{0.f, 0.f, 0.f};
  F depth_sum = 0.f, median_depth = 0.f, median_position = 0.f;
  // Moments of 1/z about the first hit's, so that a thin surface far away loses no bits.
  F first_inverse_depth = 0.f, moment1 = 0.f, moment2 = 0.f;
  F hits = 0.f;  // counted for the L1 distortion alone

  SURFEL_INLINE MaskOf<F> open() const { return transmittance > 0.f; }

  // Returns the hit's weight, which is positive just where it counted.
  template <Channels channels>
  SURFEL_INLINE F blend(const Splat<float>& splat, const Rules& rules, const Layer<F>& hit, F density, float position) {
    const F alpha = alpha_of(density), before = transmittance, after = before * (1.f - alpha);
    const auto goes_on = after >= kMinTransmittance;
    transmittance = select(goes_on, after, -abs(before));
    const F weight = masked(goes_on, alpha * before);
    const auto counts = weight > 0.f;
    color = color + broadcast<F>(splat.color) * weight;
    if constexpr (channels != Channels::kColor) {
      normal = normal + broadcast<F>(splat.normal) * weight;
      depth_sum = depth_sum + weight * hit.depth;
      auto in_front = counts && before > 0.5f;
      if (rules.deepest_median) in_front = in_front && hit.depth > median_depth;
      median_depth = select(in_front, hit.depth, median_depth);
      median_position = select(in_front, F(position), median_position);
    }
    if constexpr (channels == Channels::kSquaredNdc) {
      first_inverse_depth = select(before < 1.f, first_inverse_depth, hit.inverse_depth);
      const F shifted = hit.inverse_depth - first_inverse_depth;
      moment1 = moment1 + weight * shifted;
      moment2 = moment2 + weight * shifted * shifted;
    }
    if constexpr (channels == Channels::kL1) hits = hits + masked(counts, F(1.f));
    last_position = select(counts, F(position), last_position);
    return weight;
  }

  // NDC depth is a constant less ndc_scale / z, and Σ_{j<i} wᵢ wⱼ (mᵢ − mⱼ)² = A Σ w m² − (Σ w m)² (app. A).
  SURFEL_INLINE Pixel<F> pixel(const Vec3<float>& background, float ndc_scale) const {
    const F remaining = abs(transmittance), alpha = 1.f - remaining;
    const F distortion = max(alpha * moment2 - square(moment1), F(0.f)) * square(ndc_scale);
    return {color + broadcast<F>(background) * remaining, alpha, depth_sum, normal, median_depth, distortion, hits};
  }

  SURFEL_INLINE RayEnd<F> end() const {
    const F remaining = abs(transmittance);
    const F mean = first_inverse_depth + moment1 / max(1.f - remaining, F(0.5f * kMinAlpha));
    return {remaining, last_position, median_position, mean};
  }
};

// The weight of a hit that is known to count, on a ray that is walked front to back once more.
template <class F>
SURFEL_INLINE F reweigh(F density, F& transmittance) {
  const F alpha = alpha_of(density), weight = alpha * transmittance;
  transmittance = transmittance * (1.f - alpha);
  return weight;
}

// For hit i of the L1 distortion, Σⱼ wⱼ |zᵢ − zⱼ| and Σⱼ wⱼ sign(zᵢ − zⱼ) over its ray. See l1.h.
template <class F>
struct alignas(aligned_to<F>(8)) L1Sums {
  F distance, balance;
};

// A hit's weight, and the loss's gradients at it.
template <class F>
struct HitGradient {
  F weight;
  F by_surface;  // at the log of its density, where the surface wins
  F by_depth;
};

// A ray walked back to front. A total less a prefix would be cheaper, but in float32 it gives hidden splats
// gradients of the wrong sign, and Adam turns those into full steps.
template <class F>
struct BackwardRay {
  F transmittance;
  F behind;  // the loss's gradient, dotted with what the ray sees behind the current hit
  F last_position;
  Vec3<F> by_color, by_normal;
  F by_depth_sum, by_median_depth, median_position;
  F by_distortion, mean_inverse_depth;

  template <Channels channels>
  SURFEL_INLINE void start(const RayEnd<F>& end, const Pixel<F>& gradient, F distortion, const Vec3<float>& background,
                           float ndc_scale) {
    transmittance = end.transmittance;
    last_position = end.last_position;
    median_position = end.median_position;
    mean_inverse_depth = end.mean_inverse_depth;
    by_color = gradient.color;
    by_normal = gradient.normal;
    by_depth_sum = gradient.depth_sum;
    by_median_depth = gradient.median_depth;
    by_distortion = gradient.distortion;
    // A term that all hits share acts like its negative in the background.
    behind = dot(by_color, broadcast<F>(background)) - gradient.alpha;
    if constexpr (channels == Channels::kSquaredNdc) {
      // ∂/∂wᵢ = A (mᵢ − mean)² + distortion / A
      const F alpha = 1.f - transmittance;
      behind = behind - by_distortion * distortion / max(alpha, F(0.5f * kMinAlpha));
      by_distortion = by_distortion * alpha * square(ndc_scale);
    }
  }

  // Adds to the sums for the splat's colour, normal, opacity and filter. Like the release, this passes the gradient
  // through the 0.99 clamp. `by_features` is the features' share of the gradient at the hit's weight (features.h).
  template <Channels channels, bool with_features, class AnyHit>
  SURFEL_INLINE HitGradient<F> unblend(const Splat<float>& splat, const AnyHit& hit, F density, float position,
                                       const L1Sums<F>& l1, F by_features, SplatGradient<F>& sums) {
    const F alpha = alpha_of(density);
    transmittance = transmittance * reciprocal(1.f - alpha);
    const F weight = alpha * transmittance;
    F by_weight = dot(by_color, broadcast<F>(splat.color)), by_depth = 0.f;
    sums.color = sums.color + by_color * weight;
    if constexpr (channels != Channels::kColor) {
      sums.normal = sums.normal + by_normal * weight;
      by_weight = by_weight + dot(by_normal, broadcast<F>(splat.normal)) + by_depth_sum * hit.depth;
      F per_weight = by_depth_sum;
      if constexpr (channels == Channels::kSquaredNdc) {
        const F deviation = hit.inverse_depth - mean_inverse_depth, pull = by_distortion * deviation;
        by_weight = by_weight + pull * deviation;
        per_weight = per_weight - 2.f * pull * square(hit.inverse_depth);
      } else if constexpr (channels == Channels::kL1) {
        by_weight = by_weight + by_distortion * l1.distance;
        per_weight = per_weight + by_distortion * l1.balance;
      }
      by_depth = weight * per_weight + masked(median_position == position, by_median_depth);
    }
    if constexpr (with_features) by_weight = by_weight + by_features;
    const F contrast = by_weight - behind;
    behind = behind + alpha * contrast;
    const F by_log_density = density * transmittance * contrast;
    sums.log_opacity = sums.log_opacity + by_log_density;

    if constexpr (AnyHit::kPlain) {
      return {weight, by_log_density, by_depth};
    } else {
      const F by_filter = masked(!hit.on_surface, by_log_density);
      sums.filter_centre.x = sums.filter_centre.x + by_filter * hit.filter_offset.x;
      sums.filter_centre.y = sums.filter_centre.y + by_filter * hit.filter_offset.y;
      return {weight, masked(hit.on_surface, by_log_density), by_depth};
    }
  }
};

// Adds to the sums for the splat's place and shape. Like the release, this holds (u, v) fixed where the filter wins.
template <Channels channels, class F, class AnyHit>
SURFEL_INLINE void intersect_backward(const Splat<float>& splat, const Rules& rules, const AnyHit& hit, F by_surface,
                                      F by_depth, SplatGradient<F>& sums) {
  // Moving the disk's point (u, v) across the screen is moving the pixel the other way.
  const F pull_u = by_surface * hit.u, pull_v = by_surface * hit.v;
  F by_slope = pull_u * hit.u + pull_v * hit.v, by_z = -by_slope;
  if constexpr (channels != Channels::kColor && AnyHit::kPlain) {
    by_slope = by_slope - by_depth * hit.depth;
    by_z = -by_slope;
  } else if constexpr (channels != Channels::kColor) {
    const F by_surface_depth = masked(hit.on_surface, by_depth);
    by_slope = by_slope - by_surface_depth * hit.depth;
    by_z = (by_depth - by_surface_depth) * splat.depth - by_slope;
  }
  const F by_x = pull_u * splat.to_u.x + pull_v * splat.to_v.x - by_slope * splat.slope.x;
  const F by_y = pull_u * splat.to_u.y + pull_v * splat.to_v.y - by_slope * splat.slope.y;
  const Vec3<F> point{hit.u, hit.v, 1.f};
  sums.row_x = sums.row_x + point * by_x;
  sums.row_y = sums.row_y + point * by_y;
  sums.row_z = sums.row_z + point * by_z;
  if (rules.signal_absolute) sums.absolute_pull = {sums.absolute_pull.x + abs(by_x), sums.absolute_pull.y + abs(by_y)};
}

}  // namespace surfel
