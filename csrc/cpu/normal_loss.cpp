// Normal consistency, value and gradient, in one pass down the image.
#include "cpu/parallel.h"
#include "cpu/rows.h"
#include "kernels.h"

namespace surfel {
namespace {

__attribute__((flatten)) void normal_band(const NormalLossArrays& arrays, const Camera camera,
                                          const NormalLossOptions options, int begin, int end, float* row_losses) {
  const int width = camera.width, height = camera.height;
  RowRing depths(3, width), alphas(3, width), surfaces(3, width), planes(3, width);
  RowRing to_left(3, width), to_right(3, width), to_up(3, width), to_down(3, width);
  float* const plane[3] = {planes[0], planes[1], planes[2]};

  // Each stage runs one row behind the one before it. Rows outside the image send nothing, since none is interior.
  auto read_depths = [&](int row) {
    float *depth = depths[row], *alpha = alphas[row], *surface = surfaces[row];
    const size_t start = size_t(std::clamp(row, 0, height - 1)) * width;
    std::copy_n(arrays.depth + start, width, depth);
    std::copy_n(arrays.alpha + start, width, alpha);
    for (int x = 0; x < width; x += kLanes)
      store(surface + x, surface_depth(options, load(depth + x), load(alpha + x)));
  };

  auto compare_normals = [&](int row) {
    const size_t start = size_t(std::clamp(row, 0, height - 1)) * width * 3;
    for (int x = 0; x < width; ++x)
      for (int axis = 0; axis < 3; ++axis) plane[axis][x] = arrays.normal[start + 3 * x + axis];
    const float *above = surfaces[row - 1], *level = surfaces[row], *below = surfaces[row + 1], *alpha = alphas[row];
    float* const sent[4] = {to_left[row], to_right[row], to_up[row], to_down[row]};
    const float interior_end = row > 0 && row < height - 1 ? width - 1 : 0;
    Pack total = 0.f;
    for (int x = 0; x < width; x += kLanes) {
      const Pack column = lane_indices() + float(x);
      const NormalTerm<Pack> term =
          normal_term(options, camera, column, Pack(float(row)), column > 0.f && column < interior_end,
                      {load(level + x - 1), load(level + x + 1), load(above + x), load(below + x)}, load(alpha + x),
                      {load(plane[0] + x), load(plane[1] + x), load(plane[2] + x)});
      total = total + select(column < float(width), term.loss, Pack(0.f));
      for (int axis = 0; axis < 3; ++axis) store(plane[axis] + x, fields(term.by_normal)[axis]);
      for (int side = 0; side < 4; ++side) store(sent[side] + x, fields(term.by_depth)[side]);
    }
    if (row < begin || row >= end) return;
    row_losses[row] = sum(total);
    for (int x = 0; x < width; ++x)
      for (int axis = 0; axis < 3; ++axis) arrays.by_normal[start + 3 * x + axis] = plane[axis][x];
  };

  auto gather_gradients = [&](int row) {
    const float *from_right = to_left[row] + 1, *from_left = to_right[row] - 1;
    const float *from_below = to_up[row + 1], *from_above = to_down[row - 1];
    float *depth = depths[row], *alpha = alphas[row];
    for (int x = 0; x < width; x += kLanes) {
      const Pack received = load(from_right + x) + load(from_left + x) + load(from_below + x) + load(from_above + x);
      const DepthGradient<Pack> gradient = surface_depth_backward(options, received, load(depth + x), load(alpha + x));
      store(depth + x, gradient.depth);
      store(alpha + x, gradient.alpha);
    }
    std::copy_n(depth, width, arrays.by_depth + size_t(row) * width);
    std::copy_n(alpha, width, arrays.by_alpha + size_t(row) * width);
  };

  for (int row = begin - 2; row < end + 2; ++row) {
    read_depths(row);
    if (row >= begin) compare_normals(row - 1);
    if (row >= begin + 2) gather_gradients(row - 2);
  }
}

}  // namespace

void normal_loss(const Runtime&, const NormalLossArrays& arrays, const Camera& camera,
                 const NormalLossOptions& options) {
  std::vector<float> row_losses(camera.height);
  parallel_bands(camera.height,
                 [&](int begin, int end) { normal_band(arrays, camera, options, begin, end, row_losses.data()); });
  *arrays.loss = sum_rows(row_losses);
}

}  // namespace surfel
