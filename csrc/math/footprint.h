// Which pixels a splat can reach: those where its alpha is at least 1/255, inside the release's tile rectangle.
#pragma once

#include "math/body.h"

namespace surfel {

constexpr float kReleaseTile = 16.f;
constexpr float kMaxRadius = 1 << 30;

// The union of an ellipse, dx² · across + (dy − y_per_x · dx)² · along ≤ 1, and the low-pass filter's disc.
template <class F>
struct Footprint {
  F left, top, right, bottom;  // whole pixels, the last two exclusive; all 0 when it reaches none
  Vec2<F> centre;
  F across, along, y_per_x, x_per_y;
  F disc_radius_squared;
  F radius;  // the release's screen radius, or 0 where the release culls the splat
};

// The record that projection leaves for binning and blending.
template <class F>
struct Projected {
  Splat<F> splat;
  Footprint<F> footprint;
};

// `shape` is a Disk or a Gaussian.
template <class Shape, class F>
SURFEL_INLINE Footprint<F> find_footprint(const Shape& shape, const Splat<F>& splat, const Camera& camera,
                                          const Rules& rules) {
  Footprint<F> footprint;
  const Square<F> box = shape.bounding_square();
  const F radius = min(ceil(box.radius), F(kMaxRadius));
  const Vec2<F> middle{splat.origin.x + box.centre.x, splat.origin.y + box.centre.y};
  auto snap = [](F pixel, int size) {
    return clamp(floor(pixel * (1.f / kReleaseTile)) * kReleaseTile, F(0.f), F(float(size)));
  };
  const F left = snap(middle.x - radius, camera.width), right = snap(middle.x + radius + 15.f, camera.width);
  const F top = snap(middle.y - radius, camera.height), bottom = snap(middle.y + radius + 15.f, camera.height);
  const auto seen = splat.depth > kNear && box.valid && left < right && top < bottom;
  footprint.radius = select(seen, radius, F(0.f));

  // The margins make up for rounding. They cost a few tests, and blending still decides each pixel exactly.
  const F level = 0.01f - 2.f * kLn2 * splat.least_exponent;
  const Ellipse<F> ellipse = shape.ellipse(level);
  const F margin = 1e-3f + 1e-5f * (ellipse.xx + ellipse.yy);
  const F xx = ellipse.xx + margin, yy = ellipse.yy + margin;
  const auto closed = ellipse.closed;  // otherwise only the rectangle bounds it
  auto if_closed = [&](F value) { return select(closed, value, F(0.f)); };
  footprint.centre = {splat.origin.x + if_closed(ellipse.centre.x), splat.origin.y + if_closed(ellipse.centre.y)};
  footprint.y_per_x = if_closed(ellipse.xy / xx);
  footprint.x_per_y = if_closed(ellipse.xy / yy);
  footprint.across = if_closed(1.f / xx);
  footprint.along = if_closed(1.f / (yy - footprint.y_per_x * ellipse.xy));
  footprint.disc_radius_squared = level * (1.f / rules.filter_sharpness);

  const F disc = Shape::kFiltered ? sqrt(max(footprint.disc_radius_squared, F(0.f))) : F(-2 * kMaxRadius);
  const Vec2<F> filter{splat.origin.x + splat.filter_centre.x, splat.origin.y + splat.filter_centre.y};
  // A disk that reaches behind the camera has no bounded image, but most such are far off to a side.
  F unbounded = kMaxRadius;
  if constexpr (Shape::kFiltered) {
    if (any(seen && !closed)) unbounded = select(shape.is_beside(level, splat.origin, camera), -unbounded, unbounded);
  }
  const F half_x = select(closed, sqrt(xx), unbounded), half_y = select(closed, sqrt(yy), unbounded);
  const F x0 = max(ceil(min(footprint.centre.x - half_x, filter.x - disc)), left);
  const F y0 = max(ceil(min(footprint.centre.y - half_y, filter.y - disc)), top);
  const F x1 = min(floor(max(footprint.centre.x + half_x, filter.x + disc)) + 1.f, right);
  const F y1 = min(floor(max(footprint.centre.y + half_y, filter.y + disc)) + 1.f, bottom);
  const auto drawn = seen && level > 0.f && x0 < x1 && y0 < y1;
  footprint.left = select(drawn, x0, F(0.f));
  footprint.top = select(drawn, y0, F(0.f));
  footprint.right = select(drawn, x1, F(0.f));
  footprint.bottom = select(drawn, y1, F(0.f));
  return footprint;
}

// Whether the footprint meets the block of `width` × `height` pixels whose first is (x, y). A GPU counts tiles and
// then lists them, and must get the same answer twice, so no product here is left for the compiler to fuse.
template <class F>
SURFEL_INLINE MaskOf<F> reaches_block(const Projected<float>& projected, F x, F y, int width, int height) {
  const Splat<float>& splat = projected.splat;
  const Footprint<float>& footprint = projected.footprint;
  const F x0 = max(x, F(footprint.left)), x1 = min(x + float(width - 1), F(footprint.right - 1.f));
  const F y0 = max(y, F(footprint.top)), y1 = min(y + float(height - 1), F(footprint.bottom - 1.f));
  auto offset_into = [](F target, float centre, F low, F high) { return clamp(target, low - centre, high - centre); };

  // The quadratic form is convex, so these three clamps land on its least value in the block.
  const F nearest_x = offset_into(0.f, footprint.centre.x, x0, x1);
  const F dy = offset_into(nearest_x * footprint.y_per_x, footprint.centre.y, y0, y1);
  const F dx = offset_into(dy * footprint.x_per_y, footprint.centre.x, x0, x1);
  const F form = fma(square(dx), F(footprint.across), square(fma(dx, F(-footprint.y_per_x), dy)) * footprint.along);

  const F filter_x = offset_into(0.f, splat.origin.x + splat.filter_centre.x, x0, x1);
  const F filter_y = offset_into(0.f, splat.origin.y + splat.filter_centre.y, y0, y1);
  const F filter_distance = fma(filter_x, filter_x, square(filter_y));
  return x0 <= x1 && y0 <= y1 && (form <= 1.f || filter_distance <= footprint.disc_radius_squared);
}

template <class F>
struct Span {
  F first, last;  // empty if `first` is the greater
};

// The footprint as a CPU asks about it: a whole row of blocks at a time.
template <class F>
struct Outline {
  Vec2<F> centre, filter;
  F x_per_y, half_height, inverse_yy;
  F rightmost_y;    // from the centre
  F waist_squared;  // of the half width at the centre's height
  F disc_radius_squared;
  MaskOf<F> closed;

  SURFEL_INLINE explicit Outline(const Projected<F>& projected) {
    const Splat<F>& splat = projected.splat;
    const Footprint<F>& footprint = projected.footprint;
    centre = footprint.centre, x_per_y = footprint.x_per_y, disc_radius_squared = footprint.disc_radius_squared;
    filter = {splat.origin.x + splat.filter_centre.x, splat.origin.y + splat.filter_centre.y};
    closed = footprint.across > 0.f && footprint.along > 0.f;
    const F xx = 1.f / footprint.across, thickness_squared = 1.f / footprint.along;
    rightmost_y = footprint.y_per_x * sqrt(xx);
    const F yy = thickness_squared + square(rightmost_y);
    half_height = sqrt(yy), inverse_yy = 1.f / yy;
    waist_squared = xx * (thickness_squared * inverse_yy);
  }

  // How far it reaches to each side between two heights. The footprint's box is left to the caller.
  SURFEL_INLINE Span<F> between(F top, F bottom) const {
    const F above = top - centre.y, below = bottom - centre.y, far = kMaxRadius;
    auto edge = [&](float side) {
      const F dy = clamp(rightmost_y * side, above, below);
      const F half_width = sqrt(waist_squared * max(1.f - square(dy) * inverse_yy, F(0.f)));
      const F of_ellipse = select(above <= half_height && below >= -half_height,
                                  centre.x + x_per_y * dy + half_width * side, far * -side);
      return select(closed, of_ellipse, far * side);
    };
    const F chord_squared = disc_radius_squared - square(clamp(filter.y, top, bottom) - filter.y);
    const F half_chord = select(chord_squared >= 0.f, sqrt(chord_squared), -4.f * far);
    return {min(filter.x - half_chord, edge(-1.f)), max(filter.x + half_chord, edge(1.f))};
  }
};

// Whether a PlainHit gives the same as a Hit, and only finite values, in all the pixels of these two spans. It may say
// no when in doubt.
template <class F>
SURFEL_INLINE MaskOf<F> is_plain(const Projected<F>& projected, const Rules& rules, Span<F> xs, Span<F> ys) {
  const Splat<F>& splat = projected.splat;
  auto farthest = [](Span<F> span, F origin) { return max(abs(span.first - origin), abs(span.last - origin)); };
  const F spread =
      abs(splat.slope.x) * farthest(xs, splat.origin.x) + abs(splat.slope.y) * farthest(ys, splat.origin.y);
  const auto in_front = spread < 0.5f && splat.depth > 1.6f * kNear;  // h is within `spread` of 1

  // The most that (u, v) · h changes in a pixel: the greater singular value.
  auto length = [](F x, F y) { return sqrt(square(x) + square(y)); };
  const Vec2<F> u = splat.to_u, v = splat.to_v, offset = splat.filter_centre;
  const F steepness = 0.5f * (length(u.x + v.y, u.y - v.x) + length(u.x - v.y, u.y + v.x));

  // At a distance r from the filter's centre, the filter wins only if r < ratio · (r + the length of its offset).
  const F ratio = steepness * (1.01f / sqrt(rules.filter_sharpness)) / (1.f - spread);
  auto to_nearest_pixel = [](Span<F> span, F at) { return clamp(floor(at + 0.5f), span.first, span.last) - at; };
  const F least_r =
      length(to_nearest_pixel(xs, splat.origin.x + offset.x), to_nearest_pixel(ys, splat.origin.y + offset.y)) - 1e-3f;
  const auto never_wins = least_r > 0.f && least_r > ratio * (least_r + length(offset.x, offset.y));
  const auto too_faint = square(least_r) > projected.footprint.disc_radius_squared;
  return in_front && steepness < 1e12f && (never_wins || too_faint);
}

// The tiles that a footprint's pixel box meets, the last two exclusive.
struct TileRange {
  uint16_t left, top, right, bottom;

  SURFEL_INLINE int count() const { return (right - left) * (bottom - top); }
};

SURFEL_INLINE TileRange tile_range(unsigned left, unsigned top, unsigned right, unsigned bottom, unsigned width,
                                   unsigned height) {
  return {uint16_t(left / width), uint16_t(top / height), uint16_t((right + width - 1) / width),
          uint16_t((bottom + height - 1) / height)};
}

}  // namespace surfel
