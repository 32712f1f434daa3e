// The inner loop of PatchMatch stereo: how badly other photos match a pixel's window, if it lies on a given plane.
//
// A plane is the vector m for which 1 / z = m · (x / z, y / z, 1) in the camera's frame.
#pragma once

#include "math/camera.h"
#include "math/splat.h"

namespace surfel {

constexpr int kStereoRadius = 2, kStereoSide = 2 * kStereoRadius + 1, kStereoSamples = kStereoSide * kStereoSide;
constexpr int kMaxStereoNeighbours = 8;
constexpr float kMaxStretch = 6.f;  // of a window's area
constexpr int kStereoMargin = 20;   // around the view's grey image: room for a window, and for a last pack of lanes

struct StereoNeighbour {
  Camera camera;
  const uint32_t* corners;  // for each pixel, a byte each: its grey value, and those right, below, and below right
};

struct StereoOptions {
  Camera camera;
  StereoNeighbour neighbours[kMaxStereoNeighbours];
  int neighbour_count, plane_count;
  float noise;     // a variance of grey values, added to all three moments
  float likeness;  // a sample that differs from the middle one by this much counts half
};

struct StereoArrays {
  const float* grey;    // from 0 to 255, and negative in the margin and where it is to be ignored
  const float* planes;  // (plane_count, 3, H, W)
  float* costs;         // (plane_count, H, W), from 0 to 1
  float* contrast;      // (H, W): the window's variance
};

// The `Lanes::kCount` pixels from (x, y) on. `Lanes` gives the lane type, its loads and its gathers.
template <class Lanes>
struct StereoPixels {
  using F = typename Lanes::F;

  const StereoArrays& arrays;
  const StereoOptions& options;
  const int x, y;
  F weights[kStereoSamples]{}, deviations[kStereoSamples]{};  // the latter are weighted too
  F middle{}, variance{};

  SURFEL_INLINE void score() {
    const Camera& camera = options.camera;
    const int64_t pixels = int64_t(camera.width) * camera.height, first = int64_t(y) * camera.width + x;
    const int count = camera.width - x < Lanes::kCount ? camera.width - x : Lanes::kCount;
    auto read = [&](const float* map) {
      return Lanes::make([&](int at) { return map[first + (at < count ? at : 0)]; });
    };
    auto write = [&](float* map, F values) {
      for (int at = 0; at < count; ++at) map[first + at] = lane(values, at);
    };
    weigh_window();
    write(arrays.contrast, variance);
    const F column = Lanes::make([&](int at) { return float(x + at); });
    const Vec3<F> ray{(column - camera.cx) * (1.f / camera.fx), F((y - camera.cy) / camera.fy), 1.f};
    for (int index = 0; index < options.plane_count; ++index) {
      const float* maps = arrays.planes + 3 * index * pixels;
      const Vec3<F> plane{read(maps), read(maps + pixels), read(maps + 2 * pixels)};
      // Only the best three count, since the others may not see the point.
      F best = 1.f, second = 1.f, third = 1.f;
      for (int other = 0; other < options.neighbour_count; ++other) {
        const F cost = mismatch(options.neighbours[other], ray, plane);
        third = min(third, max(second, cost)), second = min(second, max(best, cost)), best = min(best, cost);
      }
      write(arrays.costs + index * pixels, 0.45f * best + 0.35f * second + 0.2f * third);
    }
  }

  // Samples unlike the middle one are probably of another surface.
  SURFEL_INLINE void weigh_window() {
    const int64_t stride = options.camera.width + 2 * kStereoMargin;
    const float* centre = arrays.grey + (y + kStereoMargin) * stride + x + kStereoMargin;
    middle = Lanes::load(centre);
    F total = 1e-6f, mean = 0.f;
    for (int sample = 0; sample < kStereoSamples; ++sample) {
      const int right = sample % kStereoSide - kStereoRadius, down = sample / kStereoSide - kStereoRadius;
      const F value = Lanes::load(centre + down * stride + right);
      const F weight = 1.f / (1.f + square((value - middle) * (1.f / options.likeness)));
      weights[sample] = select(value >= 0.f && middle >= 0.f, weight, F(0.f)), deviations[sample] = value - middle;
      total = total + weights[sample], mean = mean + weights[sample] * deviations[sample];
    }
    const F share = 1.f / total;
    variance = 0.f;
    for (int sample = 0; sample < kStereoSamples; ++sample) {
      const F deviation = deviations[sample] - mean * share;
      weights[sample] = weights[sample] * share, deviations[sample] = weights[sample] * deviation;
      variance = variance + deviations[sample] * deviation;
    }
  }

  // 1 − NCC, at most 1. The warp is taken as affine across the window.
  SURFEL_INLINE F mismatch(const StereoNeighbour& neighbour, const Vec3<F>& ray, const Vec3<F>& plane) const {
    const Camera &camera = options.camera, &other = neighbour.camera;
    const Vec3<F> shift = broadcast<F>(other.from_world(camera.centre - other.centre));
    const F inverse_depth = dot(plane, ray);
    const Vec3<F> point = other.from_world(camera.to_world(ray)) + shift * inverse_depth;
    const F per_z = 1.f / max(point.z, F(1e-3f)), across = point.x * per_z, down = point.y * per_z;
    auto step = [&](const Vec3<float>& axis, F slope, float focal) {
      const Vec3<F> move = broadcast<F>(other.from_world(axis)) + shift * slope;
      const F scale = per_z * (1.f / focal);
      return Vec2<F>{(move.x - across * move.z) * scale * other.fx, (move.y - down * move.z) * scale * other.fy};
    };
    const Vec2<F> by_x = step(camera.right, plane.x, camera.fx), by_y = step(camera.down, plane.y, camera.fy);
    const F u = across * other.fx + other.cx, v = down * other.fy + other.cy;
    const float last_u = other.width - 1, last_v = other.height - 1;
    // A window that is mirrored is seen from behind, and one that is squeezed or stretched much says little.
    const F stretch = by_x.x * by_y.y - by_x.y * by_y.x;
    const auto seen = inverse_depth > 0.f && point.z > 1e-3f && u >= 0.f && v >= 0.f && u <= last_u && v <= last_v &&
                      stretch > 1 / kMaxStretch && stretch < kMaxStretch && middle >= 0.f;
    if (!any(seen)) return 1.f;

    F sum = 0.f, squares = 0.f, products = 0.f;
    for (int row = 0; row < kStereoSide; ++row) {
      const F row_u = u + by_y.x * float(row - kStereoRadius), row_v = v + by_y.y * float(row - kStereoRadius);
      SURFEL_UNROLL
      for (int column = 0; column < kStereoSide; ++column) {
        const F at_u = clamp(row_u + by_x.x * float(column - kStereoRadius), F(0.f), F(last_u));
        const F at_v = clamp(row_v + by_x.y * float(column - kStereoRadius), F(0.f), F(last_v));
        const F left = floor(at_u), top = floor(at_v);
        F corners[4];
        Lanes::bytes_at(neighbour.corners, top * float(other.width) + left, corners);
        const F upper = corners[0] + (corners[1] - corners[0]) * (at_u - left);
        const F lower = corners[2] + (corners[3] - corners[2]) * (at_u - left);
        const F value = upper + (lower - upper) * (at_v - top) - middle;
        const F weighted = weights[row * kStereoSide + column] * value;
        sum = sum + weighted, squares = squares + weighted * value;
        products = products + deviations[row * kStereoSide + column] * value;
      }
    }
    const F spread = max(squares - sum * sum, F(0.f)) + options.noise;
    const F ncc = (products + options.noise) / sqrt((variance + options.noise) * spread);
    return select(seen, clamp(1.f - ncc, F(0.f), F(1.f)), F(1.f));
  }
};

}  // namespace surfel
