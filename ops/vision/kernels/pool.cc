#include "ops/vision/kernels/pool.h"

#include "ops/simd/arrays/resample.h"
#include "ops/vision/kernels/window.h"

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

// Of equal maxima the first gets it all, as in Paddle.
template <class T>
void SpreadOverWindow(const Pooling& pooling, const Position& p, T gradient, const T* x, T* d_x) {
  const PoolAxis::Window rows = pooling.rows.At(p.y);
  const PoolAxis::Window columns = pooling.columns.At(p.x);
  const T largest = pooling.maximum ? pooling.Reduce(x, p) : 0;
  const T share = pooling.Finish(gradient, p);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      const int64_t at = pooling.in.At({p.image, p.channel, row, column});
      if (pooling.maximum && x[at] != largest) continue;
      d_x[at] += share;
      if (pooling.maximum) return;
    }
  }
}

}  // namespace

absl::StatusOr<Pooling> Pooling::Of(const Operand& x, const Pool2dAttrs& a) {
  LODE_ASSIGN_OR_RETURN(const Images in, CheckImages("X", x, a.data_format));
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

absl::Status RunCpu(const Pool2dBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  LODE_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Of(op.x, op.attrs));
  ZeroIfWanted({op.d_x});
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    pooling.out.ForEach([&](const Position& p, int64_t i) {
      SpreadOverWindow(pooling, p, op.d_out.as<T>()[i], op.x.as<T>(), op.d_x->as<T>());
    });
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const Pool2dBackwardArgs& op) {
  if (op.attrs.data_format != ImageLayout::kNhwc || op.d_x == nullptr || op.x.numel() == 0)
    return RunCpu(op);
  LODE_ASSIGN_OR_RETURN(const Pooling pooling, Pooling::Of(op.x, op.attrs));
  simd::PoolBackward(
      SizesOf(pooling.in, pooling.out), pooling.in.channels,
      TabulateWindows(pooling.rows, op.scratch), TabulateWindows(pooling.columns, op.scratch),
      pooling.maximum ? op.x.as<float>() : nullptr, op.d_out.as<float>(), op.d_x->as<float>());
  return absl::OkStatus();
}

}  // namespace lode::kernels
