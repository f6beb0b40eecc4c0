// The bytes under each output pixel are gathered into a row, and blocks of rows are multiplied.
#include <algorithm>
#include <array>
#include <atomic>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/quantization/args.h"
#include "ops/quantization/kernels/grids.h"
#include "ops/simd/matmul/int8.h"
#include "ops/simd/matmul/packed_weights.h"
#include "ops/simd/matmul/tiles.h"
#include "ops/vision/kernels/conv.h"

namespace lode::kernels {
namespace {

using simd::Stage;

// The rows of a linear layer count as the pixels of one tall image.
Images InputImages(const IntegerProductArgs& op) {
  if (op.attrs.spec.images) return Images::Of(op.x.shape, ImageLayout::kNhwc);
  return {1, op.x.shape.back(), op.x.shape.Product(0, op.x.rank() - 1), 1, true};
}

// Before any residual broadcasts it.
absl::StatusOr<Shape> ProductShape(const IntegerProductArgs& op) {
  const ConvSpec& conv = op.attrs.spec.conv;
  if (!op.attrs.spec.images) {
    LODE_REQUIRE(op.x.rank() > 0 && Compatible(op.x.shape.back(), conv.in_channels), "X has shape ",
                 op.x.shape, ", but the weights need ", conv.in_channels, " columns");
    return op.x.shape.With(op.x.rank() - 1, conv.out_channels);
  }
  LODE_ASSIGN_OR_RETURN(const Images out, ConvOutput(conv, InputImages(op)));
  return out.shape();
}

bool HasNumbers(const Stage& stage) {
  return stage.kind != Stage::Kind::kActivate && stage.kind != Stage::Kind::kAddResidual;
}

class IntegerProduct {
 public:
  IntegerProduct(const IntegerProductArgs& op, const Shape& shape)
      : op_(op),
        in_(InputImages(op)),
        out_(op.attrs.spec.images ? Images::Of(shape, ImageLayout::kNhwc) : in_),
        y_(op.attrs.spec.conv.y.Over(in_.height)),
        x_(op.attrs.spec.conv.x.Over(in_.width)) {
    zeros_.fill(static_cast<int32_t>(-grid_.low));
    steps_.fill(grid_.step);
  }

  bool Run(std::span<const Stage> stages, const simd::Encoded& residual,
           const simd::Encoded& out) const {
    constexpr int64_t kBand = simd::ProductBand::kMaxWidth;
    const int64_t pixels = out_.batch * out_.pixels();
    const int64_t tasks = TasksFor(std::max<int64_t>(pixels / 8, 1) * columns_ * depth_);
    const bool by_columns = pixels < kMaxRows * tasks && columns_ >= kBand * tasks;
    const int64_t bands = simd::DivideUp(columns_, kBand);
    const int64_t room = std::min(pixels, kMaxRows) * stride_;
    auto* bytes = op_.scratch.Take<uint8_t>(tasks * room);
    auto* floats =
        op_.scratch.Take<float>(weights_.precision == Precision::kFp32 ? tasks * room : 0);
    std::atomic<bool> stored = true;
    ParallelFor(tasks, [&](int64_t task) {
      const auto share = [&](int64_t total, int64_t end) { return total * (task + end) / tasks; };
      const int64_t first = by_columns ? share(bands, 0) * kBand : 0;
      const int64_t last = by_columns ? std::min(share(bands, 1) * kBand, columns_) : columns_;
      const int64_t end = by_columns ? pixels : share(pixels, 1);
      for (int64_t pixel = by_columns ? 0 : share(pixels, 0), count = 0; pixel < end;
           pixel += count) {
        count = simd::NextPiece(end - pixel, kMaxRows);
        const simd::ByteRows rows = Gather(pixel, count, bytes + task * room);
        const auto finish = [&](const simd::ProductBand& band) {
          const int64_t column = first + band.column;
          const simd::StagePlace place = {count, band.width, column, pixel * columns_ + column,
                                          columns_};
          if (!simd::FinishStages(band.sums, place, stages, residual, out)) stored = false;
        };
        const float* panels =
            weights_.panels() + first * simd::PackedRows(depth_, weights_.precision);
        weights_.precision == Precision::kInt8
            ? simd::MultiplyBytes(rows, panels, simd::Int8Steps(depth_), last - first, finish)
            : MultiplyFloats(rows, floats + task * room, panels, last - first, finish);
      }
    });
    return stored;
  }

 private:
  static constexpr int64_t kMaxRows = simd::ByteRows::kMaxRows;

  simd::ByteRows Gather(int64_t first, int64_t count, uint8_t* rows) const {
    const auto* images = op_.x.as<uint8_t>();
    const int64_t channels = in_.channels;
    for (int64_t r = 0; r < count; ++r) {
      const int64_t line = (first + r) / out_.width;
      const int64_t left = (first + r) % out_.width * x_.stride - x_.before;
      const int64_t top = line % out_.height * y_.stride - y_.before;
      // Taps that lie side by side in the image are copied together.
      const int64_t together =
          x_.dilation == 1 && left >= 0 && left + x_.size <= in_.width ? x_.size : 1;
      uint8_t* to = rows + r * stride_;
      for (int64_t y = top; y < top + y_.extent(); y += y_.dilation) {
        for (int64_t x = left; x < left + x_.extent(); x += together * x_.dilation) {
          const bool inside = y >= 0 && y < in_.height && x >= 0 && x < in_.width;
          to = inside ? std::copy_n(images + in_.At({line / out_.height, 0, y, x}),
                                    together * channels, to)
                      : std::fill_n(to, together * channels, static_cast<uint8_t>(zeros_[0]));
        }
      }
      std::fill_n(to, 3, 0);
    }
    return {rows, stride_, count, zeros_.data(), steps_.data()};
  }

  // For weights that turned out not to be 8-bit integers.
  void MultiplyFloats(const simd::ByteRows& rows, float* room, const float* panels, int64_t columns,
                      absl::FunctionRef<void(const simd::ProductBand&)> finish) const {
    constexpr int64_t kBand = simd::ProductBand::kMaxWidth;
    for (int64_t r = 0; r < rows.count; ++r) {
      std::transform(
          rows.data + r * stride_, rows.data + r * stride_ + depth_, room + r * depth_,
          [&](uint8_t byte) { return (static_cast<float>(byte) + grid_.low) * grid_.step; });
    }
    alignas(64) float sums[kMaxRows * kBand];
    for (int64_t column = 0; column < columns; column += kBand) {
      const int64_t width = std::min(kBand, columns - column);
      const int64_t stride = simd::RoundUp(width, simd::Lanes());
      simd::Gemm({rows.count, depth_, stride}, {room, depth_}, {panels + column * depth_}, sums,
                 stride);
      finish({sums, stride, column, width});
    }
  }

  const IntegerProductArgs& op_;
  const Images in_;
  const Images out_;
  const Slide y_;
  const Slide x_;
  const simd::Grid& grid_ = *op_.x_grid.as<simd::Grid>();
  const simd::PackedWeights& weights_ = simd::PackedWeights::At(op_.weight.data);
  const int64_t columns_ = op_.attrs.spec.conv.out_channels;
  const int64_t depth_ = op_.attrs.spec.depth();
  const int64_t stride_ = 4 * simd::SkewedStride(simd::Int8Steps(depth_));
  std::array<int32_t, kMaxRows> zeros_ = {};
  std::array<float, kMaxRows> steps_ = {};
};

}  // namespace

absl::Status Infer(const IntegerProductArgs& op) {
  LODE_ASSIGN_OR_RETURN(op.out.shape, ProductShape(op));
  op.out.dtype = op.attrs.spec.encodes ? DType::kUInt8 : DType::kFloat32;
  op.out.lod = op.x.lod;
  if (op.residual == nullptr) return absl::OkStatus();
  return InferBroadcast(Shape(op.out.shape), op.residual->shape, -1, op.out.shape);
}

absl::Status RunCpu(const IntegerProductArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  IntegerSpec spec = op.attrs.spec;
  const std::span stages(spec.stages, spec.count);
  const auto* numbers = op.numbers.begin();
  for (Stage& stage : stages) {
    if (HasNumbers(stage)) stage.numbers = (*numbers++)->data;
  }
  LODE_ASSIGN_OR_RETURN(const Shape shape, ProductShape(op));
  const IntegerProduct product(op, shape);
  const simd::Encoded out = EncodedOf(op.out, spec.encodes ? op.numbers.back() : nullptr);
  const simd::Encoded residual =
      op.residual != nullptr ? EncodedOf(*op.residual, op.residual_grid) : simd::Encoded();
  if (op.residual == nullptr || op.residual->shape == shape)
    return CheckEncoded(product.Run(stages, residual, out));

  // Only now that sizes are known does it turn out that the sum broadcasts.
  const size_t add =
      std::ranges::find(stages, Stage::Kind::kAddResidual, &Stage::kind) - stages.begin();
  auto* own = op.scratch.Take<float>(shape.numel());
  auto* other = op.scratch.Take<float>(op.residual->numel());
  auto* sums = op.scratch.Take<float>(op.out.numel());
  product.Run(stages.first(add), {}, {own});
  simd::Requantize(residual, op.residual->numel(), {}, {other});
  CombinePairs(simd::Arithmetic::kAdd, {shape, op.residual->shape}, own, other, sums);
  return CheckEncoded(simd::Requantize({sums}, op.out.numel(), stages.subspan(add + 1), out));
}

}  // namespace lode::kernels
