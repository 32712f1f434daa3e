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
  const F level = 2.f * kLn2 * log2(max(splat.opacity * (1.f / kMinAlpha), F(0.5f))) + 0.01f;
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
  const F half_x = select(closed, sqrt(xx), F(kMaxRadius)), half_y = select(closed, sqrt(yy), F(kMaxRadius));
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
