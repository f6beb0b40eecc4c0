#include "ops/simd/gemm.h"

#include "framework/base/parallel.h"
#include "ops/simd/targets.h"
#include "ops/simd/tiles.h"
#include "ops/simd/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/gemm.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// Packs `columns` columns, at most a vector of them.
void PackPanel(const MatrixView& b, int64_t k, int64_t columns, float* panel) {
  if (b.column_stride == 1) {
    for (int64_t r = 0; r < k; ++r)
      Store(Load(b.data + r * b.row_stride, columns), panel + r * kLanes);
    return;
  }
  if (columns < kLanes) std::fill_n(panel, k * kLanes, 0.0F);
  if (b.row_stride == 1) return Transpose(b.data, columns, k, b.column_stride, panel, kLanes);
  for (int64_t r = 0; r < k; ++r) {
    for (int64_t c = 0; c < columns; ++c) {
      panel[r * kLanes + c] = b.data[r * b.row_stride + c * b.column_stride];
    }
  }
}

void PackPanels(const MatrixView& b, int64_t k, int64_t n, float* packed) {
  // A few rows at a time, so that a tall matrix is read from memory once.
  constexpr int64_t kRows = 64;
  for (int64_t r = 0; r < k; r += kRows) {
    for (int64_t c = 0; c < n; c += kLanes) {
      PackPanel({b.data + r * b.row_stride + c * b.column_stride, b.row_stride, b.column_stride},
                std::min(kRows, k - r), std::min(kLanes, n - c),
                packed + c / kLanes * PanelSize(k, kLanes) + r * kLanes);
    }
  }
}

// Packs B piece by piece on the stack. B starts at `p.b`, and has the strides of `b`.
void MultiplyPacking(const TiledProduct& p, const MatrixView& b) {
  constexpr int64_t kWidth = (kRegisters == 32 ? 4 : 6) * kLanes;
  constexpr int64_t kDepth = 192;
  HWY_ALIGN float packed[kWidth / kLanes * PanelSize(kDepth, kLanes)];
  for (int64_t column = 0; column < p.columns; column += kWidth) {
    TiledProduct pass = p;
    pass.KeepColumns(column, std::min(column + kWidth, p.columns));
    const Epilogue epilogue = pass.epilogue;
    const float* source = pass.b;
    for (int64_t k = 0; k == 0 || k < p.depth; k += kDepth) {
      pass.depth = std::min(kDepth, p.depth - k);
      pass.a = p.a + k * p.a_step;
      pass.SetPacked(packed, pass.depth);
      pass.epilogue = EpilogueOfPass(epilogue, k == 0, k + kDepth >= p.depth);
      PackPanels({source + k * b.row_stride, b.row_stride, b.column_stride}, pass.depth,
                 pass.columns, packed);
      Multiply(pass);
    }
  }
}

void MultiplyUnpacked(const TiledProduct& p, const MatrixView& b) {
  // Packing does not pay when B is read just once or twice, or is small enough to stay in L1.
  const bool in_place = b.column_stride == 1 && (p.rows <= 8 || p.depth * b.row_stride <= 4096);
  if (!in_place) return MultiplyPacking(p, b);
  const int64_t whole = p.columns / kLanes * kLanes;
  if (whole == p.columns) return Multiply(p);
  TiledProduct part = p;
  part.KeepColumns(0, whole);
  Multiply(part);
  part.KeepColumns(whole, p.columns);
  MultiplyPacking(part, b);
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

namespace {

TiledProduct ProductWithoutB(const GemmShape& shape, const MatrixView& a, float* c,
                             int64_t c_stride, const Epilogue& epilogue) {
  return {.rows = shape.m,
          .columns = shape.n,
          .depth = shape.k,
          .a = a.data,
          .a_stride = a.row_stride,
          .a_step = a.column_stride,
          .c = c,
          .c_stride = c_stride,
          .epilogue = epilogue};
}

// Gives each thread some rows, or some columns when the rows are few.
template <class Function>
void ShareOut(const TiledProduct& whole, const Function& multiply) {
  if (whole.rows == 0 || whole.columns == 0) return;
  // Under four rows, the time goes to reading B.
  const int64_t tasks =
      TasksFor(std::max<int64_t>(whole.rows / 4, 1) * whole.columns * whole.depth);
  if (tasks == 1) return multiply(whole);
  const bool by_rows = whole.rows >= std::min(whole.columns, 64 * tasks);
  const int64_t size = by_rows ? whole.rows : whole.columns;
  const int64_t share = RoundUp(DivideUp(size, tasks), by_rows ? 4 : 16);
  ParallelFor(DivideUp(size, share), [&](int64_t task) {
    TiledProduct part = whole;
    const int64_t end = std::min((task + 1) * share, size);
    by_rows ? part.KeepRows(task * share, end) : part.KeepColumns(task * share, end);
    multiply(part);
  });
}

// A lone row is limited by how fast B arrives, and after a ReLU half of it or more is zeros. So
// this reads only the rows of B that count.
void MultiplySkippingZeros(const TiledProduct& whole) {
  constexpr int64_t kMaxTaps = 512;
  Tap taps[kMaxTaps];
  TiledProduct pass = whole;
  pass.depth = 1;
  for (int64_t k = 0; k < whole.depth;) {
    const bool first = k == 0;
    size_t count = 0;
    for (; k < whole.depth && count < kMaxTaps; ++k) {
      taps[count] = {k * whole.a_step, k};
      count += whole.a[k * whole.a_step] != 0;
    }
    pass.taps = {taps, count};
    pass.epilogue = EpilogueOfPass(whole.epilogue, first, k == whole.depth);
    Multiply(pass);
  }
}

}  // namespace

int64_t PackedMatrixSize(int64_t k, int64_t n) {
  return DivideUp(n, Lanes()) * PanelSize(k, Lanes());
}

void PackMatrix(const MatrixView& b, int64_t k, int64_t n, float* packed) {
  LODE_DISPATCH(PackPanels)(b, k, n, packed);
}

void Gemm(const GemmShape& shape, const MatrixView& a, const float* packed_b, float* c,
          int64_t c_stride, const Epilogue& epilogue, bool b_is_finite) {
  TiledProduct product = ProductWithoutB(shape, a, c, c_stride, epilogue);
  product.SetPacked(packed_b, shape.k);
  constexpr int64_t kFloatsInL1 = 8192;
  const bool streams = shape.m == 1 && shape.n >= 128 && shape.k * shape.n > kFloatsInL1;
  ShareOut(product, streams && b_is_finite ? MultiplySkippingZeros : Multiply);
}

void GemmUnpacked(const GemmShape& shape, const MatrixView& a, const MatrixView& b, float* c,
                  int64_t c_stride, const Epilogue& epilogue) {
  TiledProduct product = ProductWithoutB(shape, a, c, c_stride, epilogue);
  product.b = b.data;
  product.b_step = b.row_stride;
  product.b_panel_stride = Lanes() * b.column_stride;
  ShareOut(product, [&](const TiledProduct& part) { LODE_DISPATCH(MultiplyUnpacked)(part, b); });
}

}  // namespace lode::simd
#endif
