#include "ops/vision/pool.h"

#include "ops/simd/resample.h"
#include "ops/vision/window.h"

namespace lode::kernels {
namespace {

const simd::PoolWindow* TabulateWindows(const PoolAxis& axis, Scratch& scratch) {
  auto* table = scratch.Take<simd::PoolWindow>(axis.outputs);
  for (int64_t i = 0; i < axis.outputs; ++i) {
    const PoolAxis::Window window = axis.At(i);
    table[i] = {window.begin, window.end, static_cast<float>(window.divisor)};
  }
  return table;
}

}  // namespace

absl::StatusOr<Pooling> Pooling::Of(const Pool2dArgs& op) {
  const Pool2dAttrs& a = op.attrs;
  LODE_ASSIGN_OR_RETURN(const Images in, CheckImages("X", op.x, a.data_format));
  Pooling pooling = {.in = in,
                     .out = in,
                     .rows = {{}, in.height, 1, /*adaptive=*/true, a.exclusive},
                     .columns = {{}, in.width, 1, /*adaptive=*/true, a.exclusive},
                     .maximum = a.pooling_type == PoolingType::kMax};
  if (!a.global_pooling) {
    LODE_REQUIRE(a.ksize.size() == 2, "'ksize' has ", a.ksize.size(), " entries, but needs 2");
    for (const int64_t size : a.ksize) {
      LODE_REQUIRE(size > 0 || size == kUnknownEntry, "'ksize' holds ", size,
                   ", but must be positive");
    }
    LODE_ASSIGN_OR_RETURN(const Slides slides,
                          ReadSlides(std::max(a.ksize[0], kUnknown), std::max(a.ksize[1], kUnknown),
                                     a.strides, {1, 1}, a.paddings, a.padding_algorithm));
    for (const auto& [axis, slide] : {std::pair(&pooling.rows, slides.y),  //
                                      std::pair(&pooling.columns, slides.x)}) {
      axis->adaptive = a.adaptive;
      axis->outputs = slide.size;
      if (a.adaptive) continue;
      axis->slide = slide.Over(axis->inputs);
      LODE_ASSIGN_OR_RETURN(axis->outputs, CountWindows(slide, axis->inputs, a.ceil_mode));
    }
  }
  pooling.out.height = pooling.rows.outputs;
  pooling.out.width = pooling.columns.outputs;
  return pooling;
}

absl::Status Infer(const Pool2dArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Of(op));
  op.out.shape = pooling.out.shape();
  op.out.lod = op.x.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const Pool2dArgs& op) {
  LODE_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Of(op));
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    pooling.out.ForEach([&](const Position& p, int64_t i) {
      op.out.as<T>()[i] = pooling.Finish(pooling.Reduce(op.x.as<T>(), p), p);
    });
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const Pool2dArgs& op) {
  if (op.attrs.data_format != ImageLayout::kNhwc || op.out.numel() == 0) return RunCpu(op);
  LODE_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Of(op));
  const int64_t channels = pooling.in.channels;
  (pooling.maximum ? simd::MaxPool : simd::AveragePool)(
      SizesOf(pooling.in, pooling.out), channels, TabulateWindows(pooling.rows, op.scratch),
      TabulateWindows(pooling.columns, op.scratch), op.x.as<float>(),
      {op.out.as<float>(), channels});
  return absl::OkStatus();
}

}  // namespace lode::kernels
