// Exposure compensation: one pass for the brightness, and one that applies the gains.
#include <vector>

#include "cpu/parallel.h"
#include "kernels.h"

namespace surfel {

constexpr int kPixelsPerTask = 16384;

void expose(const Runtime&, const ExposureArrays& arrays) {
  std::vector<Brightness> parts(divide_up(arrays.pixels, kPixelsPerTask));
  parallel_chunks(arrays.pixels, kPixelsPerTask, [&](int64_t begin, int64_t end) {
    Brightness sums{};
    for (int64_t pixel = begin; pixel < end; ++pixel) arrays.measure(pixel, sums);
    parts[begin / kPixelsPerTask] = sums;
  });
  Brightness total{};
  for (const Brightness& part : parts) total.add(part);
  for (int channel = 0; channel < 3; ++channel) arrays.gains[channel] = total.gain(channel);
  parallel_chunks(arrays.pixels, kPixelsPerTask, [&](int64_t begin, int64_t end) {
    for (int64_t pixel = begin; pixel < end; ++pixel) arrays.expose(pixel);
  });
}

void expose_backward(const Runtime&, const ExposureGradients& arrays) {
  parallel_chunks(arrays.pixels, kPixelsPerTask, [&](int64_t begin, int64_t end) {
    for (int64_t pixel = begin; pixel < end; ++pixel) arrays.pass_back(pixel);
  });
}

}  // namespace surfel
