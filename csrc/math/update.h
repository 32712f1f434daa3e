// What a training step does to each parameter and each surfel once the gradients are known.
#pragma once

#include "math/lanes.h"

namespace surfel {

constexpr double kBeta1 = 0.9, kBeta2 = 0.999;
constexpr float kAdamEpsilon = 1e-15f;

// Adam's two bias corrections at one step.
struct AdamBias {
  float first, second;
};

inline AdamBias adam_bias(int step) {
  return {float(1 / (1 - std::pow(kBeta1, step))), float(1 / std::sqrt(1 - std::pow(kBeta2, step)))};
}

template <class F>
SURFEL_INLINE void adam_update(const AdamBias& bias, F rate, F gradient, F& value, F& mean, F& variance) {
  mean = mean + (gradient - mean) * float(1 - kBeta1);
  variance = variance * float(kBeta2) + gradient * gradient * float(1 - kBeta2);
  value = value - rate * bias.first * mean / (sqrt(variance) * bias.second + kAdamEpsilon);
}

// `statistic` is the sum of the screen gradient's norms, and the number of views that saw the surfel.
SURFEL_INLINE void add_to_statistic(const float* screen_gradient, int32_t radius, float* statistic) {
  const float x = screen_gradient[0], y = screen_gradient[1];
  statistic[0] += sqrt(fma(x, x, y * y));
  statistic[1] += radius > 0 ? 1.f : 0.f;
}

}  // namespace surfel
