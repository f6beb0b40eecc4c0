#include "ops/simd/conv/pyramid_conv.h"

#include "ops/elementwise/kernels/broadcast.h"
#include "ops/vision/kernels/conv.h"

namespace lode::kernels {
namespace {

// The [batch, height, width] of the sum of the levels from `first` on that are in its part.
absl::StatusOr<Shape> SizesOfPart(const PyramidConv2dArgs& op, size_t first) {
  Shape sum = {1, 1, 1};
  int64_t factor = op.attrs.factors[first];
  const auto upsample = [&](int64_t to) {
    for (const int axis : {1, 2}) sum[axis] = MultiplySizes(sum[axis], factor / to);
    factor = to;
  };
  for (size_t i = first; i < op.input.size(); ++i) {
    if (op.attrs.parts[i] != op.attrs.parts[first]) continue;
    LODE_RETURN_IF_ERROR(CheckImages("Input", *op.input[i], ImageLayout::kNhwc).status());
    upsample(op.attrs.factors[i]);
    for (const Shape& addend : {op.input[i]->shape.Slice(0, 3), {op.filter[i]->rows(), 1, 1}}) {
      LODE_RETURN_IF_ERROR(InContext(InferBroadcast(Shape(sum), addend, -1, sum),
                                     "in a sum of images as [batch, height, width]"));
    }
  }
  upsample(1);
  return sum;
}

// What the convolution reads.
absl::StatusOr<Images> JoinedImages(const PyramidConv2dArgs& op) {
  const std::vector<int64_t>& parts = op.attrs.parts;
  LODE_ASSIGN_OR_RETURN(const Shape sizes, SizesOfPart(op, 0));
  for (auto part = parts.begin() + 1; part != parts.end(); ++part) {
    if (std::find(parts.begin(), part, *part) != part) continue;
    LODE_ASSIGN_OR_RETURN(const Shape other, SizesOfPart(op, part - parts.begin()));
    LODE_REQUIRE(Compatible(sizes, other), "images whose batch, height and width are ", sizes,
                 " and ", other, " cannot be joined along their channels");
  }
  return Images{sizes[0], op.attrs.spec.in_channels, sizes[1], sizes[2], true};
}

}  // namespace

absl::Status Infer(const PyramidConv2dArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Images in, JoinedImages(op));
  LODE_ASSIGN_OR_RETURN(const Images out, ConvOutput(op.attrs.spec, in));
  op.output.shape = out.shape();
  return absl::OkStatus();
}

absl::Status RunCpu(const PyramidConv2dArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Images in, JoinedImages(op));
  const Images out = Images::Of(op.output.shape, ImageLayout::kNhwc);
  const std::span levels(op.scratch.Take<simd::PyramidLevel>(std::ssize(op.input)),
                         op.input.size());
  for (size_t i = 0; i < levels.size(); ++i) {
    const Shape& shape = op.input[i]->shape;
    levels[i] = {.images = op.input[i]->as<float>(),
                 .batch = shape[0],
                 .height = shape[1],
                 .width = shape[2],
                 .channels = shape[3],
                 .factor = op.attrs.factors[i],
                 .weights = op.filter[i]->as<float>(),
                 .filters = op.filter[i]->rows()};
  }
  simd::PyramidConv(VectorFilter(op.attrs.spec, in.height, in.width), levels, SizesOf(in, out),
                    op.output.as<float>(),
                    EpilogueOf(op.bias, op.attrs.activation, op.scale, op.shift), op.scratch);
  return absl::OkStatus();
}

}  // namespace lode::kernels
