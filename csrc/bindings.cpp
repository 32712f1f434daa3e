// The Python module of one back end. It takes torch tensors by their address, so it needs no libtorch.
// The caller answers for dtypes and devices; sizes and contiguity are checked here.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include SURFEL_FRAME_HEADER

namespace nb = nanobind;
using namespace surfel;

namespace {

template <class T = float>
T* address(nb::handle tensor, size_t count) {
  if (tensor.is_none()) return nullptr;
  if (!nb::cast<bool>(tensor.attr("is_contiguous")()) || nb::cast<size_t>(tensor.attr("nbytes")) != count * sizeof(T))
    throw std::invalid_argument("a tensor is not contiguous, or not of the size that the kernel needs");
  return reinterpret_cast<T*>(nb::cast<uintptr_t>(tensor.attr("data_ptr")()));
}

// From surfel.backend.Workspace.
Runtime runtime_of(nb::handle workspace) {
  Runtime runtime{};
  runtime.allocate_bytes = [workspace](size_t bytes, Lifetime lifetime) {
    nb::gil_scoped_acquire python;
    return reinterpret_cast<void*>(
        nb::cast<uintptr_t>(workspace.attr("allocate")(bytes, lifetime == Lifetime::kFrame)));
  };
  runtime.device = nb::cast<int>(workspace.attr("device_index"));
  runtime.stream = reinterpret_cast<void*>(nb::cast<uintptr_t>(workspace.attr("stream")));
  if (const nb::object budget = workspace.attr("budget"); !budget.is_none()) {
    const auto capacities = nb::cast<std::array<int64_t, Budget::kBufferCount>>(budget.attr("capacities"));
    std::copy(capacities.begin(), capacities.end(), runtime.budget.capacities);
    runtime.budget.step = nb::cast<int64_t>(budget.attr("step"));
    runtime.budget.status = address<Budget::Status>(budget.attr("status"), 1);
  }
  return runtime;
}

// From surfel.camera.Camera.
Camera camera_of(nb::handle camera) {
  const auto values = nb::cast<std::array<float, 19>>(camera.attr("flat"));
  Camera result;
  static_assert(offsetof(Camera, width) == sizeof values);
  std::memcpy(&result, values.data(), sizeof values);
  result.cx -= 0.5f;
  result.cy -= 0.5f;
  result.width = nb::cast<int>(camera.attr("width"));
  result.height = nb::cast<int>(camera.attr("height"));
  return result;
}

size_t pixel_count(const Camera& camera) { return size_t(camera.width) * camera.height; }

SurfelArrays surfels_of(nb::handle tensors, size_t count, const RenderOptions& options) {
  return {address(tensors[0], 3 * count),
          address(tensors[1], 4 * count),
          address(tensors[2], scale_count(options.primitive) * count),
          address(tensors[3], count),
          address(tensors[4], kShFloats * count),
          int(count)};
}

MapArrays maps_of(nb::handle tensors, const Camera& camera) {
  const size_t pixels = pixel_count(camera);
  return {address(tensors[0], 3 * pixels), address(tensors[1], pixels), address(tensors[2], pixels),
          address(tensors[3], 3 * pixels), address(tensors[4], pixels), address(tensors[5], pixels),
          address(tensors[6], pixels)};
}

// From the values, the map and the values' gradient. There are no features where there is no map.
FeatureArrays features_of(nb::handle tensors, size_t surfel_count, const Camera& camera) {
  if (tensors[1].is_none()) return {};
  const int count = nb::cast<int>(tensors[0].attr("size")(1));
  return {address(tensors[0], surfel_count * count), address(tensors[1], pixel_count(camera) * count),
          address(tensors[2], surfel_count * count), count};
}

// From surfel.raster.native.Job.
RenderOptions options_of(nb::handle job) {
  const float far = nb::cast<float>(job.attr("ndc_far"));
  const auto rules = nb::cast<std::array<bool, 5>>(job.attr("rules"));
  return {camera_of(job.attr("camera")),
          address(job.attr("background"), 3),
          nb::cast<int>(job.attr("sh_degree")),
          Primitive(nb::cast<int>(job.attr("primitive"))),
          Rules{rules[0], rules[1], rules[2], rules[3], rules[4], 1 / nb::cast<float>(job.attr("filter_variance"))},
          Channels(nb::cast<int>(job.attr("channels"))),
          far * kNear / (far - kNear)};
}

// Other Python threads go on while a kernel runs.
template <class Kernel, class... Arguments>
auto run(Kernel kernel, nb::handle workspace, const Arguments&... arguments) {
  const Runtime runtime = runtime_of(workspace);
  nb::gil_scoped_release others;
  return kernel(runtime, arguments...);
}

nb::bytes bind_render(nb::handle workspace, nb::handle job, size_t count, nb::handle surfels, nb::handle maps,
                      nb::handle features, nb::handle radii) {
  const RenderOptions options = options_of(job);
  const Frame frame =
      run(render, workspace, surfels_of(surfels, count, options), options, maps_of(maps, options.camera),
          features_of(features, count, options.camera), address<int32_t>(radii, count));
  return nb::bytes(&frame, sizeof frame);
}

void bind_render_backward(nb::handle workspace, nb::bytes saved, nb::handle job, size_t count, nb::handle surfels,
                          nb::handle distortion, nb::handle map_gradients, nb::handle features, nb::handle gradients) {
  Frame frame;
  if (saved.size() != sizeof frame) throw std::invalid_argument("the frame is from another back end");
  std::memcpy(&frame, saved.data(), sizeof frame);
  const RenderOptions options = options_of(job);
  run(render_backward, workspace, frame, surfels_of(surfels, count, options), options,
      address(distortion, pixel_count(options.camera)), maps_of(map_gradients, options.camera),
      features_of(features, count, options.camera), surfels_of(gradients, count, options),
      address(gradients[5], 2 * count));
}

void bind_photometric_loss(nb::handle workspace, int width, int height, float dssim_weight, float contrast,
                           nb::handle render, nb::handle photo, nb::handle loss, nb::handle gradient) {
  const size_t values = size_t(3) * width * height;
  const PhotometricArrays arrays{address(render, values),
                                 address<uint8_t>(photo, values),
                                 address(loss, 1),
                                 address(gradient, values),
                                 width,
                                 height};
  run(image_loss, workspace, arrays,
      PhotometricWeights{(1 - dssim_weight) / values, dssim_weight / values, square(contrast)});
}

void bind_normal_loss(nb::handle workspace, nb::handle view, bool expected_depth, bool as_paper, bool exact_rays,
                      nb::handle maps, nb::handle loss, nb::handle gradients) {
  const Camera camera = camera_of(view);
  const size_t pixels = pixel_count(camera);
  const NormalLossArrays arrays{
      address(maps[0], pixels),      address(maps[1], pixels),      address(maps[2], 3 * pixels),     address(loss, 1),
      address(gradients[0], pixels), address(gradients[1], pixels), address(gradients[2], 3 * pixels)};
  run(normal_loss, workspace, arrays, camera, NormalLossOptions{expected_depth, as_paper, exact_rays, 1.f / pixels});
}

void bind_multiview_loss(nb::handle workspace, nb::handle cameras, float noise, float tolerance, float cutoff,
                         nb::handle maps, nb::handle photos, nb::handle loss, nb::handle gradients) {
  const Camera camera = camera_of(cameras[0]), neighbour = camera_of(cameras[1]);
  const size_t pixels = pixel_count(camera);
  const MultiviewArrays arrays{address(maps[0], pixels),
                               address(maps[1], pixels),
                               address(maps[2], 3 * pixels),
                               address<uint8_t>(photos[0], 3 * pixels),
                               address<uint8_t>(photos[1], 3 * pixel_count(neighbour)),
                               address(loss, 1),
                               address(gradients[0], pixels),
                               address(gradients[1], pixels)};
  run(multiview_loss, workspace, arrays, MultiviewOptions{camera, neighbour, noise, tolerance, cutoff, 1.f / pixels});
}

void bind_adam_step(nb::handle workspace, nb::handle values, nb::handle means, nb::handle variances,
                    nb::handle gradients, int step, float rate, float later_rate, int sh_degree) {
  const int64_t count = nb::cast<int64_t>(values.attr("numel")());
  run(adam_step, workspace,
      AdamArrays{address(values, count), address(means, count), address(variances, count), address(gradients, count),
                 count, rate, later_rate, 3 * sh_coefficients(sh_degree), adam_bias(step)});
}

void bind_update_statistics(nb::handle workspace, nb::handle screen_gradients, nb::handle radii,
                            nb::handle statistics) {
  const size_t count = nb::len(radii);
  run(update_statistics, workspace, address(screen_gradients, 2 * count), address<int32_t>(radii, count),
      address(statistics, 2 * count), int(count));
}

}  // namespace

NB_MODULE(SURFEL_MODULE, module) {
  using nb::arg;
  module.def("render", bind_render);
  module.def("render_backward", bind_render_backward, arg(), arg(), arg(), arg(), arg(), arg().none(), arg(), arg(),
             arg());
  module.def("photometric_loss", bind_photometric_loss);
  module.def("normal_loss", bind_normal_loss);
  module.def("multiview_loss", bind_multiview_loss);
  module.def("adam_step", bind_adam_step);
  module.def("update_statistics", bind_update_statistics);
}
