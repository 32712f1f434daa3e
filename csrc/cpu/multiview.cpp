// Multi-view consistency: three passes over the image, a pack of a row at a time.
#include <vector>

#include "cpu/image_lanes.h"
#include "cpu/parallel.h"
#include "cpu/rows.h"
#include "kernels.h"

namespace surfel {
namespace {

constexpr int kRowsPerTask = 8, kFloatsPerTask = 1 << 16;

template <class Pass>
__attribute__((flatten)) void pass_over_row(const MultiviewArrays arrays, const MultiviewOptions options,
                                            const MultiviewPlanes planes, int y, Pass pass) {
  for (int x = 0; x < options.camera.width; x += kLanes)
    pass(MultiviewPixels<PackLanes>{arrays, options, planes, x, y});
}

}  // namespace

void multiview_loss(const Runtime& runtime, const MultiviewArrays& arrays, const MultiviewOptions& options) {
  const int height = options.camera.height;
  MultiviewPlanes planes = MultiviewPlanes::laid_out(options.camera);
  planes.values = runtime.allocate<float>(MultiviewPlanes::kCount * planes.size);
  parallel_chunks(MultiviewPlanes::kCount * planes.size, kFloatsPerTask,
                  [&](int64_t begin, int64_t end) { std::fill(planes.values + begin, planes.values + end, 0.f); });

  auto over_image = [&](auto pass) {
    parallel_chunks(height, kRowsPerTask, [&](int begin, int end) {
      for (int y = begin; y < end; ++y) pass_over_row(arrays, options, planes, y, pass);
    });
  };
  std::vector<float> row_losses(height);
  over_image([](const auto& pixels) { pixels.warp(); });
  over_image([&](const auto& pixels) { row_losses[pixels.y] += sum(pixels.compare()); });
  over_image([](const auto& pixels) { pixels.collect(); });
  *arrays.loss = sum_rows(row_losses);
}

}  // namespace surfel
