// L1 with D-SSIM, value and gradient, in one pass down the image. A row is its 3 × width interleaved floats.
#include "cpu/parallel.h"
#include "cpu/rows.h"
#include "kernels.h"

namespace surfel {
namespace {

// Blurs the fields of a Record: each row across as it arrives, and then down for the row in the window's middle.
template <template <class> class Record>
class Blur {
 public:
  explicit Blur(int width) : width_(width), incoming_(kFields, width), rows_(kFields * kWindow, width) {}

  // `at(column)` gives the row's records, and may give anything past its end.
  template <class At>
  SURFEL_INLINE void push(int row, At at) {
    float* incoming[kFields];
    for (int field = 0; field < kFields; ++field) incoming[field] = incoming_[field];
    for (int column = 0; column < width_; column += kLanes) {
      const Record<Pack> record = at(column);
      for (int field = 0; field < kFields; ++field) store(incoming[field] + column, fields(record)[field]);
    }
    for (int field = 0; field < kFields; ++field) {
      store(incoming[field] + width_, 0.f);
      const float* from = incoming[field] - 3 * kWindowRadius;
      float* to = rows_[row * kFields + field];
      for (int column = 0; column < width_; column += kLanes)
        store(to + column, blur<Pack>([&](int tap) { return load(from + column + 3 * tap); }));
    }
  }

  void push_zeros(int row) {
    for (int field = 0; field < kFields; ++field) std::fill_n(rows_[row * kFields + field], whole_packs(width_), 0.f);
  }

  // Returns a function from a column to the blurred records of `row`, which is valid until the next call.
  SURFEL_INLINE auto blurred(int row) {
    struct {
      const float* rows[kFields];
    } result;
    for (int field = 0; field < kFields; ++field) {
      const float* from[kWindow];
      for (int tap = 0; tap < kWindow; ++tap) from[tap] = rows_[(row + tap - kWindowRadius) * kFields + field];
      float* to = incoming_[field];
      for (int column = 0; column < width_; column += kLanes)
        store(to + column, blur<Pack>([&](int tap) { return load(from[tap] + column); }));
      result.rows[field] = to;
    }
    return [result](int column) {
      Record<Pack> record;
      for (int field = 0; field < kFields; ++field) fields(record)[field] = load(result.rows[field] + column);
      return record;
    };
  }

 private:
  static constexpr int kFields = kFieldCount<Record>;
  int width_;
  RowRing incoming_, rows_;
};

__attribute__((flatten)) void photometric_band(const PhotometricArrays& arrays, const PhotometricWeights weights,
                                               int begin, int end, float* row_losses) {
  const int width = 3 * arrays.width;
  auto in_image = [&](int row) { return row >= 0 && row < arrays.height; };
  RowRing renders(kWindow, width), photos(kWindow, width), gradients(1, width);
  Blur<Moments> moments(width);
  Blur<SsimSlopes> slopes(width);

  // Each stage runs one window radius behind the one before it.
  for (int row = begin - 2 * kWindowRadius; row < end + 2 * kWindowRadius; ++row) {
    if (in_image(row)) {
      float *render = renders[row], *photo = photos[row];
      const uint8_t* bytes = arrays.photo + size_t(row) * width;
      std::copy_n(arrays.render + size_t(row) * width, width, render);
      std::copy_n(bytes, width, photo);
      moments.push(row, [&](int column) {
        store(photo + column, photo_value(load(photo + column)));
        return moments_of(load(render + column), load(photo + column));
      });
    } else {
      moments.push_zeros(row);
    }

    const int ssim_row = row - kWindowRadius;
    if (ssim_row < begin - kWindowRadius) continue;
    if (in_image(ssim_row)) {
      const float *render = renders[ssim_row], *photo = photos[ssim_row];
      const auto means = moments.blurred(ssim_row);
      Pack total = 0.f;
      slopes.push(ssim_row, [&](int column) {
        SsimSlopes<Pack> slope;
        const Pack similarity = ssim(means(column), weights.c2, slope);
        const Pack loss = photometric_loss(weights, load(render + column), load(photo + column), similarity);
        total = total + select(lane_indices() < float(width - column), loss, Pack(0.f));
        return slope;
      });
      if (ssim_row >= begin && ssim_row < end) row_losses[ssim_row] = sum(total);
    } else {
      slopes.push_zeros(ssim_row);
    }

    const int gradient_row = ssim_row - kWindowRadius;
    if (gradient_row < begin) continue;
    const float *render = renders[gradient_row], *photo = photos[gradient_row];
    float* gradient = gradients[0];
    const auto slope = slopes.blurred(gradient_row);
    for (int column = 0; column < width; column += kLanes)
      store(gradient + column,
            photometric_gradient(weights, load(render + column), load(photo + column), slope(column)));
    std::copy_n(gradient, width, arrays.gradient + size_t(gradient_row) * width);
  }
}

}  // namespace

void image_loss(const Runtime&, const PhotometricArrays& arrays, const PhotometricWeights& weights) {
  std::vector<float> row_losses(arrays.height);
  parallel_bands(arrays.height,
                 [&](int begin, int end) { photometric_band(arrays, weights, begin, end, row_losses.data()); });
  *arrays.loss = sum_rows(row_losses);
}

}  // namespace surfel
