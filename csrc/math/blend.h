// One splat against one pixel's ray: the hit, front-to-back blending (eq. 12), and its backward pass.
#pragma once

#include "math/splat.h"

namespace surfel {

constexpr float kMaxAlpha = 0.99f;
constexpr float kMinTransmittance = 1e-4f;

// What a pass computes. Each level after kColor adds depths and normals; the last two add a distortion.
enum class Channels { kColor, kGeometry, kSquaredNdc, kL1 };

template <class F>
struct Hit {
  Vec2<F> offset, filter_offset;  // of the pixel, from the splat's origin and from its filter's centre
  F u, v, rho;                    // rho is the smaller of u² + v² and the filter's (eq. 11)
  F depth, inverse_depth;
  F density, alpha;  // opacity × Gaussian, before and after the clamp
  MaskOf<F> on_surface, valid;
};

// Both passes must agree on `valid` to the last bit, so no product here is left for the compiler to fuse.
template <class F>
SURFEL_INLINE Hit<F> intersect(const Splat<float>& splat, const Rules& rules, F x, F y) {
  Hit<F> hit;
  const F dx = x - splat.origin.x, dy = y - splat.origin.y;
  F h = fma(dx, F(splat.slope.x), fma(dy, F(splat.slope.y), F(1.f)));
  F inverse_h = reciprocal(h);
  hit.offset = {dx, dy};
  hit.u = fma(dx, F(splat.to_u.x), dy * splat.to_u.y) * inverse_h;
  hit.v = fma(dx, F(splat.to_v.x), dy * splat.to_v.y) * inverse_h;

  hit.filter_offset = {dx - splat.filter_centre.x, dy - splat.filter_centre.y};
  const F surface_rho = fma(hit.u, hit.u, square(hit.v));
  const F filter_rho =
      rules.filter_sharpness * fma(hit.filter_offset.x, hit.filter_offset.x, square(hit.filter_offset.y));
  hit.on_surface = surface_rho <= filter_rho;
  hit.rho = min(surface_rho, filter_rho);
  hit.density = exp2(hit.rho * (-0.5f * kLog2E)) * splat.opacity;
  hit.alpha = min(hit.density, F(kMaxAlpha));

  if (rules.filter_at_centre_depth) {
    auto off_surface = [&](F& value, float at_centre) { value = select(hit.on_surface, value, F(at_centre)); };
    off_surface(h, 1.f), off_surface(inverse_h, 1.f), off_surface(hit.u, 0.f), off_surface(hit.v, 0.f);
  }
  hit.depth = inverse_h * splat.depth;
  hit.inverse_depth = h * splat.inverse_depth;
  hit.valid = h > 0.f && hit.depth >= kNear && hit.density >= kMinAlpha;
  return hit;
}

// Zeroes the lanes that do not count, whose values may be infinite. The updates below then leave them as they are.
template <class F>
SURFEL_INLINE void keep_only(Hit<F>& hit, MaskOf<F> counts) {
  auto keep = [&](F& value) { value = select(counts, value, F(0.f)); };
  keep(hit.u), keep(hit.v), keep(hit.rho), keep(hit.depth), keep(hit.inverse_depth);
  keep(hit.density), keep(hit.alpha);
  hit.valid = counts;
}

// Keeps the lanes in which the hit counted on the way forward. It depends on no other hit.
template <class F>
SURFEL_INLINE void keep_counted(Hit<F>& hit, float position, F last_position) {
  keep_only(hit, hit.valid && last_position >= position);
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

  // Returns the hit's weight, and leaves `hit.valid` set only where it counted.
  template <Channels channels>
  SURFEL_INLINE F blend(const Splat<float>& splat, const Rules& rules, Hit<F>& hit, float position) {
    const F before = transmittance, after = before * (1.f - hit.alpha);
    const auto counts = hit.valid && after >= kMinTransmittance;
    transmittance = select(counts, after, select(hit.valid, -abs(before), before));
    keep_only(hit, counts);
    const F weight = hit.alpha * before;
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
      first_inverse_depth = select(last_position > 0.f, first_inverse_depth, hit.inverse_depth);
      const F shifted = hit.inverse_depth - first_inverse_depth;
      moment1 = moment1 + weight * shifted;
      moment2 = moment2 + weight * shifted * shifted;
    }
    if constexpr (channels == Channels::kL1) hits = select(counts, hits + 1.f, hits);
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
SURFEL_INLINE F reweigh(const Hit<F>& hit, F& transmittance) {
  const F weight = hit.alpha * transmittance;
  transmittance = transmittance * (1.f - hit.alpha);
  return weight;
}

// For hit i of the L1 distortion, Σⱼ wⱼ |zᵢ − zⱼ| and Σⱼ wⱼ sign(zᵢ − zⱼ) over its ray. See l1.h.
template <class F>
struct alignas(aligned_to<F>(8)) L1Sums {
  F distance, balance;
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

  // Like the release, this passes the gradient through the 0.99 clamp, and holds (u, v) fixed where the filter wins.
  // `by_features` is the features' share of the gradient at the hit's weight (features.h). Returns that weight.
  template <Channels channels, bool with_features>
  SURFEL_INLINE F unblend(const Splat<float>& splat, const Rules& rules, const Hit<F>& hit, float position,
                          const L1Sums<F>& l1, F by_features, SplatGradient<F>& sums) {
    transmittance = transmittance * reciprocal(1.f - hit.alpha);
    const F weight = hit.alpha * transmittance;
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
      by_depth = weight * per_weight + select(median_position == position, by_median_depth, F(0.f));
    }
    if constexpr (with_features) by_weight = by_weight + by_features;
    const F contrast = by_weight - behind;
    behind = behind + hit.alpha * contrast;
    const F by_log_density = hit.density * transmittance * contrast;
    sums.log_opacity = sums.log_opacity + by_log_density;

    const F by_filter = select(hit.on_surface, F(0.f), rules.filter_sharpness * by_log_density);
    sums.filter_centre.x = sums.filter_centre.x + by_filter * hit.filter_offset.x;
    sums.filter_centre.y = sums.filter_centre.y + by_filter * hit.filter_offset.y;

    // Moving the disk's point (u, v) across the screen is moving the pixel the other way.
    F by_slope = by_log_density * hit.rho;
    if constexpr (channels != Channels::kColor) by_slope = by_slope - by_depth * hit.depth;
    by_slope = select(hit.on_surface, by_slope, F(0.f));
    const F by_surface = select(hit.on_surface, by_log_density, F(0.f));
    const F pull_u = by_surface * hit.u, pull_v = by_surface * hit.v;
    const F by_x = pull_u * splat.to_u.x + pull_v * splat.to_v.x - by_slope * splat.slope.x;
    const F by_y = pull_u * splat.to_u.y + pull_v * splat.to_v.y - by_slope * splat.slope.y;
    F by_z = -(by_x * hit.offset.x + by_y * hit.offset.y);
    if constexpr (channels != Channels::kColor) by_z = by_z + by_depth * splat.depth;
    const Vec3<F> point{hit.u, hit.v, 1.f};
    sums.row_x = sums.row_x + point * by_x;
    sums.row_y = sums.row_y + point * by_y;
    sums.row_z = sums.row_z + point * by_z;
    sums.absolute_pull = {sums.absolute_pull.x + abs(by_x), sums.absolute_pull.y + abs(by_y)};
    return weight;
  }
};

}  // namespace surfel
