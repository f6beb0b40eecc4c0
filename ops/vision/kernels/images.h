// A batch of images in either layout, for the CPU and CUDA kernels alike.
#pragma once

#include <algorithm>

#include "ops/simd/base/image.h"
#include "ops/vision/args.h"

namespace lode::kernels {

struct Position {
  int64_t image;
  int64_t channel;
  int64_t y;
  int64_t x;
};

struct Images {
  // Also takes ranks 2 to 5, with all but the last spatial axis joined into the height.
  static Images Of(const Shape& shape, ImageLayout layout) {
    const int rank = shape.rank();
    const bool last = layout == ImageLayout::kNhwc;
    const Shape plane = last ? shape.Slice(1, rank - 1) : shape.Slice(2, rank);
    return {shape[0], shape[last ? rank - 1 : 1], plane.Product(0, plane.rank() - 1),
            rank > 2 ? plane.back() : 1, last};
  }

  Shape shape() const {
    return channels_last ? Shape{batch, height, width, channels}
                         : Shape{batch, channels, height, width};
  }

  LODE_HOST_DEVICE int64_t pixels() const { return height * width; }  // Of one image.
  LODE_HOST_DEVICE int64_t pixel_stride() const { return channels_last ? channels : 1; }
  LODE_HOST_DEVICE int64_t channel_stride() const { return channels_last ? 1 : pixels(); }
  LODE_HOST_DEVICE int64_t At(const Position& p) const {
    return p.image * channels * pixels() + p.channel * channel_stride() +
           (p.y * width + p.x) * pixel_stride();
  }

  // Calls visit(position, index) for each element, in the order of memory.
  template <class Visitor>
  void ForEach(const Visitor& visit) const {
    if (channels * pixels() == 0) return;
    const int64_t planes = channels_last ? 1 : channels;
    int64_t index = 0;
    for (int64_t plane = 0; plane < batch * planes; ++plane) {
      Position p = {plane / planes, 0, 0, 0};
      const int64_t first = plane % planes;
      for (p.y = 0; p.y < height; ++p.y) {
        for (p.x = 0; p.x < width; ++p.x) {
          for (p.channel = first; p.channel < first + pixel_stride(); ++p.channel)
            visit(p, index++);
        }
      }
    }
  }

  int64_t batch;
  int64_t channels;
  int64_t height;
  int64_t width;
  bool channels_last;
};

// For Infer: `input` as images of rank 4 that have some pixels.
inline absl::StatusOr<Images> CheckImages(const char* slot, const Operand& input,
                                          ImageLayout layout) {
  LODE_RETURN_IF_ERROR(CheckRank(slot, input, 4));
  const Images images = Images::Of(input.shape, layout);
  LODE_REQUIRE(images.height != 0 && images.width != 0, "input ", slot, " has shape ", input.shape,
               ", but its images must have a height and a width of at least 1");
  return images;
}

// For a backward op, whose results are null unless they are wanted.
inline void ZeroIfWanted(std::initializer_list<Operand*> gradients) {
  for (Operand* d : gradients) {
    if (d != nullptr) std::fill_n(d->as<std::byte>(), d->byte_size(), std::byte{0});
  }
}

inline simd::ImageSizes SizesOf(const Images& in, const Images& out) {
  return {in.batch, in.height, in.width, out.height, out.width};
}

}  // namespace lode::kernels
