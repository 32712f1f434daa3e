// Multi-view consistency: a neighbour's photo is warped into this view by the rendered depth, and compared with this
// view's photo by the normalised cross-correlation (NCC) of each small window.
//
// Each pixel is warped by its own depth, and not by its window's plane as in PGSR. That takes one sample a pixel in
// place of 49, and does not flatten curved surfaces. There are three passes, and each reads the last one's planes.
#pragma once

#include "math/camera.h"
#include "math/splat.h"

namespace surfel {

constexpr int kNccRadius = 2;
constexpr float kMinFacing = 0.1f;  // the least cosine at which the neighbour counts as seeing a surface
constexpr float kMinWindowPixels = 2.5f;

struct MultiviewOptions {
  Camera camera, neighbour;
  float noise;      // a variance, added to all three moments
  float tolerance;  // a window costs log(1 + (1 − NCC) / tolerance) × tolerance, so a mismatch pulls little
  float cutoff;     // and one with 1 − NCC above this is taken as occluded
  float per_pixel;  // one over their number
  float weight;     // of the gradients
};

struct MultiviewArrays {
  const float *depth_sum, *alpha, *normal;
  const uint8_t *photo, *neighbour_photo;
  const uint8_t *valid, *neighbour_valid;  // zero on the pixels to ignore, or null if there are none
  float *loss, *by_depth_sum, *by_alpha;
};

// Images with a margin of zeros, wide enough for a window and for a last pack of lanes.
struct MultiviewPlanes {
  enum Plane { kSeen, kOwn, kWarped, kSlope, kByOwn, kByWarped, kByOne, kCount };

  float* values;
  int64_t stride, size;

  static constexpr int kLeft = 16;
  static MultiviewPlanes laid_out(const Camera& camera) {
    const int64_t stride = kLeft * (divide_up(camera.width, kLeft) + 2);
    return {nullptr, stride, stride * (camera.height + 2 * kNccRadius)};
  }

  SURFEL_INLINE float* at(Plane plane, int x, int y) const {
    return values + plane * size + (y + kNccRadius) * stride + x + kLeft;
  }
};

// The passes for the `Lanes::kCount` pixels from (x, y) on. `Lanes` gives the lane type and its loads and stores.
template <class Lanes>
struct MultiviewPixels {
  using F = typename Lanes::F;

  const MultiviewArrays& arrays;
  const MultiviewOptions& options;
  const MultiviewPlanes& planes;
  const int x, y;

  SURFEL_INLINE void warp() const {
    const Camera &camera = options.camera, &other = options.neighbour;
    const F column = Lanes::make([&](int lane) { return float(x + lane); }), alpha = own_map(arrays.alpha);
    auto seen = alpha > 0.5f && column < float(camera.width);
    if (!any(seen)) return;

    const F depth = own_map(arrays.depth_sum) / max(alpha, F(0.5f));
    const Vec3<F> ray{(column - camera.cx) * (1.f / camera.fx), F((y - camera.cy) / camera.fy), 1.f};
    const Vec3<F> along = other.from_world(camera.to_world(ray));
    const Vec3<F> point = along * depth + broadcast<F>(other.from_world(camera.centre - other.centre));
    const Vec3<F> normal{own_map(arrays.normal, 3, 0), own_map(arrays.normal, 3, 1), own_map(arrays.normal, 3, 2)};
    const F facing = -dot(other.from_world(camera.to_world(normal)), point);
    const F inverse_z = 1.f / max(point.z, F(kNear));
    const F u = point.x * inverse_z * other.fx + other.cx, v = point.y * inverse_z * other.fy + other.cy;
    seen = seen && point.z > kNear && facing > kMinFacing * sqrt(dot(point, point)) && u >= 0.f && v >= 0.f &&
           u < float(other.width - 1) && v < float(other.height - 1);
    if (!any(seen)) return;

    const F left = select(seen, floor(u), F(0.f)), top = select(seen, floor(v), F(0.f));
    auto first_corner = [&](int index) { return int(lane(top, index)) * other.width + int(lane(left, index)); };
    auto corner = [&](int right, int down) {
      return grey(arrays.neighbour_photo, [&](int index) { return first_corner(index) + down * other.width + right; });
    };
    if (arrays.valid) seen = seen && Lanes::make([&](int index) { return float(arrays.valid[pixel(index)]); }) > 0.f;
    if (arrays.neighbour_valid) {
      seen = seen && Lanes::make([&](int index) {
                       const uint8_t* at = arrays.neighbour_valid + first_corner(index);
                       return float(at[0] && at[1] && at[other.width] && at[other.width + 1]);
                     }) > 0.f;
    }
    const F first = corner(0, 0), below = corner(0, 1), rise = corner(1, 0) - first, rise_below = corner(1, 1) - below;
    const F by_u = rise + (rise_below - rise) * (v - top), by_v = below - first + (rise_below - rise) * (u - left);
    const F by_depth = (by_u * other.fx * (along.x - point.x * inverse_z * along.z) +
                        by_v * other.fy * (along.y - point.y * inverse_z * along.z)) *
                       inverse_z;
    write(MultiviewPlanes::kSeen, seen, 1.f);
    write(MultiviewPlanes::kOwn, seen, grey(arrays.photo, [&](int lane) { return pixel(lane); }));
    write(MultiviewPlanes::kWarped, seen, first + rise * (u - left) + by_v * (v - top));
    write(MultiviewPlanes::kSlope, seen, by_depth);
  }

  // Returns the window's loss. Its gradient at a pixel of the window is kByOwn · own + kByWarped · warped + kByOne.
  SURFEL_INLINE F compare() const {
    const auto seen = read(MultiviewPlanes::kSeen) > 0.f;
    if (!any(seen)) return 0.f;

    // Moments about the middle pixel's values, or faint texture would be lost to rounding.
    const F own_middle = read(MultiviewPlanes::kOwn), warped_middle = read(MultiviewPlanes::kWarped);
    F count = 0.f, own_sum = 0.f, warped_sum = 0.f, own_squares = 0.f, warped_squares = 0.f, products = 0.f;
    for_window([&](int dx, int dy) {
      const F counts = read(MultiviewPlanes::kSeen, dx, dy);
      const F own = read(MultiviewPlanes::kOwn, dx, dy) - counts * own_middle;
      const F warped = read(MultiviewPlanes::kWarped, dx, dy) - counts * warped_middle;
      count = count + counts, own_sum = own_sum + own, warped_sum = warped_sum + warped;
      own_squares = own_squares + own * own, warped_squares = warped_squares + warped * warped;
      products = products + own * warped;
    });
    count = max(count, F(1.f));
    const F own_mean = own_sum / count, warped_mean = warped_sum / count, noise = count * options.noise;
    const F warped_spread = warped_squares - warped_sum * warped_mean + noise;
    const F scale = 1.f / sqrt((own_squares - own_sum * own_mean + noise) * warped_spread);
    const F ncc = (products - own_sum * warped_mean + noise) * scale;

    const auto scored = seen && count > kMinWindowPixels, pulls = scored && 1.f - ncc < options.cutoff;
    const F excess = 1.f + clamp(1.f - ncc, F(0.f), F(options.cutoff)) * (1.f / options.tolerance);
    const F by_own = -options.per_pixel / excess * scale, by_warped = options.per_pixel / excess * ncc / warped_spread;
    write(MultiviewPlanes::kByOwn, pulls, by_own);
    write(MultiviewPlanes::kByWarped, pulls, by_warped);
    write(MultiviewPlanes::kByOne, pulls,
          -(by_own * (own_middle + own_mean) + by_warped * (warped_middle + warped_mean)));
    return select(scored, log2(excess) * (kLn2 * options.tolerance * options.per_pixel), F(0.f));
  }

  // Adds to the gradients.
  SURFEL_INLINE void collect() const {
    if (!any(read(MultiviewPlanes::kSeen) > 0.f)) return;
    F by_own = 0.f, by_warped = 0.f, by_one = 0.f;
    for_window([&](int dx, int dy) {
      by_own = by_own + read(MultiviewPlanes::kByOwn, dx, dy);
      by_warped = by_warped + read(MultiviewPlanes::kByWarped, dx, dy);
      by_one = by_one + read(MultiviewPlanes::kByOne, dx, dy);
    });
    const F by_value = by_own * read(MultiviewPlanes::kOwn) + by_warped * read(MultiviewPlanes::kWarped) + by_one;
    const F per_alpha = 1.f / max(own_map(arrays.alpha), F(0.5f));
    const F by_depth_sum = by_value * read(MultiviewPlanes::kSlope) * per_alpha;
    const F by_alpha = -by_depth_sum * own_map(arrays.depth_sum) * per_alpha;
    for (int index = 0; index < Lanes::kCount && x + index < options.camera.width; ++index) {
      arrays.by_depth_sum[pixel(index)] += lane(by_depth_sum, index) * options.weight;
      arrays.by_alpha[pixel(index)] += lane(by_alpha, index) * options.weight;
    }
  }

  // Lanes past the row's end repeat its last pixel.
  SURFEL_INLINE int pixel(int lane) const {
    return y * options.camera.width + (x + lane < options.camera.width ? x + lane : options.camera.width - 1);
  }

  SURFEL_INLINE F own_map(const float* map, int channels = 1, int channel = 0) const {
    if (channels == 1 && x + Lanes::kCount <= options.camera.width) return Lanes::load(map + pixel(0));
    return Lanes::make([&](int lane) { return map[pixel(lane) * channels + channel]; });
  }

  template <class PixelOf>
  SURFEL_INLINE static F grey(const uint8_t* photo, PixelOf pixel_of) {
    const F sum = Lanes::make([&](int lane) {
      const uint8_t* rgb = photo + 3 * pixel_of(lane);
      return float(rgb[0] + rgb[1] + rgb[2]);
    });
    return sum * (1.f / 765.f);
  }

  SURFEL_INLINE F read(MultiviewPlanes::Plane plane, int dx = 0, int dy = 0) const {
    return Lanes::load(planes.at(plane, x + dx, y + dy));
  }

  SURFEL_INLINE void write(MultiviewPlanes::Plane plane, MaskOf<F> where, F value) const {
    Lanes::store(planes.at(plane, x, y), select(where, value, F(0.f)));
  }

  template <class Visit>
  SURFEL_INLINE static void for_window(Visit visit) {
    for (int dy = -kNccRadius; dy <= kNccRadius; ++dy) {
      SURFEL_UNROLL
      for (int dx = -kNccRadius; dx <= kNccRadius; ++dx) visit(dx, dy);
    }
  }
};

}  // namespace surfel
