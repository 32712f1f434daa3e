// The Python module of one back end. It takes torch tensors by their address, so it needs no libtorch.
// The caller answers for dtypes and devices; sizes and contiguity are checked here.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <vector>

#include SURFEL_FRAME_HEADER

namespace nb = nanobind;
using namespace surfel;

namespace {

// A step reads a few hundred attributes, so each name is made only once.
#define SURFEL_NAME(text)                                             \
  ([] {                                                               \
    static const nb::handle name = PyUnicode_InternFromString(#text); \
    return name;                                                      \
  }())
#define SURFEL_FIELD(Type, object, name) nb::cast<Type>(object.attr(SURFEL_NAME(name)))

template <class T = float>
T* address(nb::handle tensor, size_t count) {
  if (tensor.is_none()) return nullptr;
  if (!nb::cast<bool>(tensor.attr(SURFEL_NAME(is_contiguous))()) ||
      SURFEL_FIELD(size_t, tensor, nbytes) != count * sizeof(T))
    throw std::invalid_argument("a tensor is not contiguous, or not of the size that the kernel needs");
  return reinterpret_cast<T*>(nb::cast<uintptr_t>(tensor.attr(SURFEL_NAME(data_ptr))()));
}

// The memory that a workspace keeps between calls, as in surfel/backend.py.
struct Arena {
  uint64_t start, size;
  uint64_t held;    // by the last render, for its backward pass
  uint64_t used;    // by that and the present call, even if it did not fit
  uint64_t needed;  // the most that was ever used
};

Arena& arena_of(nb::handle workspace) {
  return *reinterpret_cast<Arena*>(SURFEL_FIELD(uintptr_t, workspace, arena_address));
}

// From surfel.backend.Workspace.
Runtime runtime_of(nb::handle workspace) {
  Runtime runtime{};
  Arena& arena = arena_of(workspace);
  arena.used = arena.held;
  runtime.allocate_bytes = [workspace, &arena](size_t bytes, Lifetime lifetime) {
    constexpr size_t kAlignment = 256;
    const uint64_t offset = arena.used;
    arena.used += (bytes / kAlignment + 1) * kAlignment;
    arena.needed = std::max(arena.needed, arena.used);
    if (arena.used <= arena.size) return reinterpret_cast<void*>(arena.start + offset);
    nb::gil_scoped_acquire python;
    return reinterpret_cast<void*>(
        nb::cast<uintptr_t>(workspace.attr("allocate")(bytes, lifetime == Lifetime::kFrame)));
  };
  runtime.device = SURFEL_FIELD(int, workspace, device_index);
  runtime.stream = reinterpret_cast<void*>(SURFEL_FIELD(uintptr_t, workspace, stream));
  if (const nb::object budget = workspace.attr(SURFEL_NAME(budget)); !budget.is_none()) {
    using Capacities = std::array<int64_t, Budget::kBufferCount>;
    const Capacities capacities = SURFEL_FIELD(Capacities, budget, capacities);
    std::copy(capacities.begin(), capacities.end(), runtime.budget.capacities);
    runtime.budget.step = SURFEL_FIELD(int64_t, budget, step);
    runtime.budget.status = reinterpret_cast<Budget::Status*>(SURFEL_FIELD(uintptr_t, budget, status_address));
  }
  return runtime;
}

// From surfel.camera.Camera.
Camera camera_of(nb::handle camera) {
  const auto values = nb::cast<std::array<float, 19>>(camera.attr(SURFEL_NAME(flat)));
  Camera result;
  static_assert(offsetof(Camera, width) == sizeof values);
  std::memcpy(&result, values.data(), sizeof values);
  result.cx -= 0.5f;
  result.cy -= 0.5f;
  result.width = SURFEL_FIELD(int, camera, width);
  result.height = SURFEL_FIELD(int, camera, height);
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
  const float far = SURFEL_FIELD(float, job, ndc_far);
  const auto rules = nb::cast<std::array<bool, 5>>(job.attr(SURFEL_NAME(rules)));
  return {camera_of(job.attr(SURFEL_NAME(camera))),
          address(job.attr(SURFEL_NAME(background)), 3),
          SURFEL_FIELD(int, job, sh_degree),
          Primitive(SURFEL_FIELD(int, job, primitive)),
          Rules{rules[0], rules[1], rules[2], rules[3], rules[4], 1 / SURFEL_FIELD(float, job, filter_variance)},
          Channels(SURFEL_FIELD(int, job, channels)),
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
  Arena& arena = arena_of(workspace);
  arena.held = 0;
  const Frame frame =
      run(render, workspace, surfels_of(surfels, count, options), options, maps_of(maps, options.camera),
          features_of(features, count, options.camera), address<int32_t>(radii, count));
  arena.held = arena.used;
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

void bind_expose(nb::handle workspace, nb::handle color, nb::handle alpha, nb::handle photo, nb::handle background,
                 nb::handle gains, nb::handle exposed) {
  const int64_t pixels = SURFEL_FIELD(int64_t, alpha, nbytes) / sizeof(float);
  run(expose, workspace,
      ExposureArrays{address(color, 3 * pixels), address(alpha, pixels), address<uint8_t>(photo, 3 * pixels),
                     address(background, 3), address(gains, 3), address(exposed, 3 * pixels), pixels});
}

void bind_expose_backward(nb::handle workspace, nb::handle gains, nb::handle background, nb::handle by_color,
                          nb::handle by_alpha) {
  const int64_t pixels = SURFEL_FIELD(int64_t, by_color, nbytes) / (3 * sizeof(float));
  run(expose_backward, workspace,
      ExposureGradients{address(gains, 3), address(background, 3), address(by_color, 3 * pixels),
                        address(by_alpha, pixels), pixels});
}

void bind_normal_loss(nb::handle workspace, nb::handle view, bool expected_depth, bool as_paper, bool exact_rays,
                      float weight, nb::handle maps, nb::handle loss, nb::handle gradients) {
  const Camera camera = camera_of(view);
  const size_t pixels = pixel_count(camera);
  const NormalLossArrays arrays{
      address(maps[0], pixels),      address(maps[1], pixels),      address(maps[2], 3 * pixels),     address(loss, 1),
      address(gradients[0], pixels), address(gradients[1], pixels), address(gradients[2], 3 * pixels)};
  run(normal_loss, workspace, arrays, camera,
      NormalLossOptions{expected_depth, as_paper, exact_rays, 1.f / pixels, weight});
}

void bind_multiview_loss(nb::handle workspace, nb::handle cameras, float noise, float tolerance, float cutoff,
                         float weight, nb::handle maps, nb::handle photos, nb::handle masks, nb::handle loss,
                         nb::handle gradients) {
  const Camera camera = camera_of(cameras[0]), neighbour = camera_of(cameras[1]);
  const size_t pixels = pixel_count(camera);
  const MultiviewArrays arrays{address(maps[0], pixels),
                               address(maps[1], pixels),
                               address(maps[2], 3 * pixels),
                               address<uint8_t>(photos[0], 3 * pixels),
                               address<uint8_t>(photos[1], 3 * pixel_count(neighbour)),
                               address<uint8_t>(masks[0], pixels),
                               address<uint8_t>(masks[1], pixel_count(neighbour)),
                               address(loss, 1),
                               address(gradients[0], pixels),
                               address(gradients[1], pixels)};
  run(multiview_loss, workspace, arrays,
      MultiviewOptions{camera, neighbour, noise, tolerance, cutoff, 1.f / pixels, weight});
}

// Each neighbour is (camera, corners).
void bind_plane_costs(nb::handle workspace, nb::handle view, nb::handle grey, nb::list neighbours, float noise,
                      float likeness, nb::handle planes, nb::handle costs, nb::handle contrast) {
  const Camera camera = camera_of(view);
  const int count = int(nb::len(planes));
  if (neighbours.size() > kMaxStereoNeighbours) throw std::invalid_argument("too many neighbours");
  StereoOptions options{camera, {}, int(neighbours.size()), count, noise, likeness};
  for (int index = 0; index < options.neighbour_count; ++index) {
    const Camera other = camera_of(neighbours[index][0]);
    options.neighbours[index] = {other, address<uint32_t>(neighbours[index][1], pixel_count(other))};
  }
  const size_t pixels = pixel_count(camera);
  const size_t padded = size_t(camera.width + 2 * kStereoMargin) * (camera.height + 2 * kStereoMargin);
  const StereoArrays arrays{address(grey, padded), address(planes, 3 * count * pixels), address(costs, count * pixels),
                            address(contrast, pixels)};
  run(plane_costs, workspace, arrays, options);
}

// Each update is (values, first moments, second moments, gradients, step, rate, later rate, SH degree).
void bind_adam_step(nb::handle workspace, nb::list updates) {
  std::vector<AdamArrays> tensors;
  for (const nb::handle each : updates) {
    const nb::tuple update = nb::cast<nb::tuple>(each);
    const int64_t count = SURFEL_FIELD(int64_t, update[0], nbytes) / sizeof(float);
    tensors.push_back({address(update[0], count), address(update[1], count), address(update[2], count),
                       address(update[3], count), count, nb::cast<float>(update[5]), nb::cast<float>(update[6]),
                       3 * sh_coefficients(nb::cast<int>(update[7])), adam_bias(nb::cast<int>(update[4]))});
  }
  run(adam_step, workspace, tensors);
}

void bind_update_statistics(nb::handle workspace, nb::handle screen_gradients, nb::handle radii,
                            nb::handle statistics) {
  const size_t count = SURFEL_FIELD(size_t, radii, nbytes) / sizeof(int32_t);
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
  module.def("expose", bind_expose);
  module.def("expose_backward", bind_expose_backward, arg(), arg(), arg(), arg(), arg().none());
  module.def("normal_loss", bind_normal_loss);
  module.def("multiview_loss", bind_multiview_loss);
  module.def("plane_costs", bind_plane_costs);
  module.attr("STEREO_MARGIN") = kStereoMargin;
  module.def("adam_step", bind_adam_step);
  module.def("update_statistics", bind_update_statistics);
}
