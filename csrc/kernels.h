// What each back end implements. All pointers are to contiguous memory on its device.
#pragma once

#include <cstddef>
#include <functional>
#include <type_traits>
#include <vector>

#include "math/blend.h"
#include "math/exposure.h"
#include "math/multiview.h"
#include "math/normal_loss.h"
#include "math/photometric.h"
#include "math/projection.h"
#include "math/stereo.h"
#include "math/update.h"

namespace surfel {

// How large to make the buffers whose need a GPU knows before the host does. See surfel/budget.py.
struct Budget {
  enum Buffer { kSlots, kHits, kBufferCount };

  struct Status {
    int64_t overflow_step;  // the first step that needed more, or 0
    int64_t needs[kBufferCount];
  };

  int64_t capacities[kBufferCount];
  int64_t step;
  Status* status;  // on the device; null where there is no budget, and the host waits for the exact need
};

enum class Lifetime { kCall, kFrame };

// Torch owns all large memory, and the stream.
struct Runtime {
  std::function<void*(size_t, Lifetime)> allocate_bytes;
  int device;
  void* stream;
  Budget budget;

  template <class T>
  T* allocate(size_t count, Lifetime lifetime = Lifetime::kFrame) const {
    return static_cast<T*>(allocate_bytes(count * sizeof(T), lifetime));
  }
};

// The parameters, or their gradients.
struct SurfelArrays {
  float *means, *quats, *log_scales, *opacity_logits, *sh;
  int count;

  // Calls visit(array, floats per surfel, first field in Parameters) for all but the SH.
  template <Primitive primitive, class Visit>
  SURFEL_INLINE void for_each_small(Visit visit) const {
    visit(means, 3, 0), visit(quats, 4, 3), visit(opacity_logits, 1, 7);
    visit(log_scales, scale_count(primitive), 8);
  }
};

// The maps, or their gradients. One that is null is not written, and reads as zero.
struct MapArrays {
  float *color, *alpha, *depth_sum, *normal, *median_depth, *distortion, *hits;

  // Calls visit(array, floats per pixel, first field in Pixel).
  template <class Visit>
  SURFEL_INLINE void for_each(Visit visit) const {
    visit(color, 3, 0), visit(alpha, 1, 3), visit(depth_sum, 1, 4), visit(normal, 3, 5);
    visit(median_depth, 1, 8), visit(distortion, 1, 9), visit(hits, 1, 10);
  }
};

// The caller's own channels. With a `count` of 0 there are none.
struct FeatureArrays {
  const float* values;  // `count` per surfel
  float* map;           // `count` per pixel; in the backward pass, the map's gradient
  float* gradients;     // of the values, or null if none is wanted
  int count;
};

struct RenderOptions {
  Camera camera;
  const float* background;
  int sh_degree;
  Primitive primitive;
  Rules rules;
  Channels channels;
  float ndc_scale;  // far · near / (far − near)

  SURFEL_INLINE Vec3<float> background_color() const { return {background[0], background[1], background[2]}; }
};

// Calls run(constant), whose type holds `value` at compile time. `last` is the enum's last value.
template <auto last, class Run>
void with_constant(decltype(last) value, Run run) {
  if (value == last) return run(std::integral_constant<decltype(last), last>());
  if constexpr (int(last) > 0) with_constant<static_cast<decltype(last)>(int(last) - 1)>(value, run);
}

template <class Run>
void with_flag(bool flag, Run run) {
  flag ? run(std::true_type()) : run(std::false_type());
}

// What a back end keeps of a render for its backward pass: pointers into the memory that the render allocated.
struct Frame;

Frame render(const Runtime&, const SurfelArrays& surfels, const RenderOptions&, const MapArrays& maps,
             const FeatureArrays&, int32_t* radii);

// `distortion` is the render's map. The options may ask for fewer channels than the render had.
void render_backward(const Runtime&, const Frame&, const SurfelArrays& surfels, const RenderOptions&,
                     const float* distortion, const MapArrays& map_gradients, const FeatureArrays&,
                     const SurfelArrays& gradients, float* screen_gradients);

struct PhotometricArrays {
  const float* render;
  const uint8_t* photo;
  float *loss, *gradient;
  int width, height;
};

void image_loss(const Runtime&, const PhotometricArrays&, const PhotometricWeights&);

void expose(const Runtime&, const ExposureArrays&);
void expose_backward(const Runtime&, const ExposureGradients&);

struct NormalLossArrays {
  const float *depth, *alpha, *normal;
  float *loss, *by_depth, *by_alpha, *by_normal;
};

void normal_loss(const Runtime&, const NormalLossArrays&, const Camera&, const NormalLossOptions&);

void multiview_loss(const Runtime&, const MultiviewArrays&, const MultiviewOptions&);

void plane_costs(const Runtime&, const StereoArrays&, const StereoOptions&);

// One parameter tensor. Of each kShFloats values in a row, the first three move at `rate`, the others before `active`
// at `later_rate`, and the rest may be skipped: they have never had a gradient. Only the SH make use of that.
struct AdamArrays {
  float *values, *means, *variances;
  const float* gradients;
  int64_t count;
  float rate, later_rate;
  int active;
  AdamBias bias;

  SURFEL_INLINE float rate_at(int column) const { return column < 3 ? rate : later_rate; }
};

void adam_step(const Runtime&, const std::vector<AdamArrays>& tensors);

void update_statistics(const Runtime&, const float* screen_gradients, const int32_t* radii, float* statistics,
                       int count);

}  // namespace surfel
