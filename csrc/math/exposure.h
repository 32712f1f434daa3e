// Exposure compensation with no parameters: each step finds its photo's gains in closed form.
#pragma once

#include "math/lanes.h"

namespace surfel {

constexpr float kMaxGain = 2.f;
// A difference in brightness of e^0.02 is never forgiven. That holds the model to the photos' typical brightness.
constexpr float kUnforgiven = 1.0202013f;
constexpr float kOpaque = 0.95f;
constexpr int kBrightnessPrior = 1000;  // added to both sums, so that a few dark pixels decide nothing

// Each channel's sum over the opaque pixels, in grey levels. Sums of integers are the same in any order.
struct Brightness {
  int64_t render[3], photo[3];

  SURFEL_INLINE void add(const Brightness& other) {
    for (int channel = 0; channel < 3; ++channel)
      render[channel] += other.render[channel], photo[channel] += other.photo[channel];
  }

  SURFEL_INLINE float gain(int channel) const {
    const float ratio = float(photo[channel] + kBrightnessPrior) / float(render[channel] + kBrightnessPrior);
    return clamp(ratio / clamp(ratio, 1.f / kUnforgiven, kUnforgiven), 1.f / kMaxGain, kMaxGain);
  }
};

struct ExposureArrays {
  const float *color, *alpha;
  const uint8_t* photo;
  const float* background;
  float *gains, *exposed;
  int64_t pixels;

  SURFEL_INLINE void measure(int64_t pixel, Brightness& sums) const {
    if (!(alpha[pixel] > kOpaque)) return;
    for (int channel = 0; channel < 3; ++channel) {
      sums.render[channel] += int32_t(fma(color[3 * pixel + channel], 255.f, 0.5f));
      sums.photo[channel] += photo[3 * pixel + channel];
    }
  }

  // Only the surfels' share of the colour is scaled.
  SURFEL_INLINE void expose(int64_t pixel) const {
    for (int channel = 0; channel < 3; ++channel) {
      const float behind = background[channel] * (1.f - gains[channel]);
      exposed[3 * pixel + channel] = color[3 * pixel + channel] * gains[channel] + (1.f - alpha[pixel]) * behind;
    }
  }
};

// Turns the gradient by the exposed colour into those by the maps. The gains count as constants.
struct ExposureGradients {
  const float *gains, *background;
  float *by_color, *by_alpha;  // the second is null if the background is black
  int64_t pixels;

  SURFEL_INLINE void pass_back(int64_t pixel) const {
    for (int channel = 0; channel < 3; ++channel) {
      float& gradient = by_color[3 * pixel + channel];
      if (by_alpha) by_alpha[pixel] -= gradient * background[channel] * (1.f - gains[channel]);
      gradient *= gains[channel];
    }
  }
};

}  // namespace surfel
