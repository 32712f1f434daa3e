// The costs of planes, a pack of a row at a time.
#include "cpu/image_lanes.h"
#include "cpu/parallel.h"
#include "kernels.h"

namespace surfel {
namespace {

__attribute__((flatten)) void score_row(const StereoArrays arrays, const StereoOptions options, int y) {
  for (int x = 0; x < options.camera.width; x += kLanes) StereoPixels<PackLanes>{arrays, options, x, y}.score();
}

}  // namespace

void plane_costs(const Runtime&, const StereoArrays& arrays, const StereoOptions& options) {
  parallel_for(options.camera.height, [&](int y) { score_row(arrays, options, y); });
}

}  // namespace surfel
