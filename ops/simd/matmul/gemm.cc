#include "ops/simd/matmul/gemm.h"

#include <memory>
#include <new>

#include "framework/base/parallel.h"
#include "ops/simd/arrays/transpose.h"
#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/int8.h"
#include "ops/simd/matmul/repeated_rows.h"
#include "ops/simd/matmul/sparse_gemm.h"
#include "ops/simd/matmul/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/matmul/gemm.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/vector-inl.h"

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
    for (int64_t k = 0; k == 0 || k < p.depth; k += kDepth) {
      TiledProduct pass = p;
      pass.KeepColumns(column, std::min(column + kWidth, p.columns));
      pass.KeepDepth(k, std::min(k + kDepth, p.depth));
      PackPanels({pass.b, b.row_stride, b.column_stride}, pass.depth, pass.columns, packed);
      pass.SetPacked(packed, pass.depth);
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

// B starts at `b.data`, and is not packed.
TiledProduct UnpackedProduct(const GemmShape& shape, const MatrixView& a, const MatrixView& b,
                             float* c, int64_t c_stride, const Epilogue& epilogue) {
  TiledProduct product = ProductWithoutB(shape, a, c, c_stride, epilogue);
  product.b = b.data;
  product.b_step = b.row_stride;
  product.b_panel_stride = Lanes() * b.column_stride;
  return product;
}

MatrixView Transposed(const MatrixView& x) { return {x.data, x.column_stride, x.row_stride}; }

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

// A thread's working memory for large products. The blocks stay in L2 together.
struct alignas(64) Room {
  static constexpr int64_t kRows = 96;
  static constexpr int64_t kDepth = 512;
  static constexpr int64_t kWidth = 256;

  // Null if memory has run out.
  static Room* OfThread() {
    thread_local const std::unique_ptr<Room> room(new (std::nothrow) Room);
    return room.get();
  }

  float a[std::max(kDepth * SkewedStride(kRows), kSparseRoom)];
  float b[kDepth * kWidth];
};

// A size, in whole `units`, that cuts `total` into the fewest even pieces of at most `most`.
int64_t EvenPiece(int64_t total, int64_t most, int64_t unit) {
  return RoundUp(DivideUp(total, DivideUp(total, most)), unit);
}

void MultiplyGatheringRows(const TiledProduct& p, Room& room) {
  for (int64_t row = 0; row < p.rows; row += Room::kRows) {
    TiledProduct block = p;
    block.KeepRows(row, std::min(row + Room::kRows, p.rows));
    block.GatherTransposedA(room.a, SkewedStride(Room::kRows));
    Multiply(block);
  }
}

void MultiplyDense(const TiledProduct& p, const MatrixView& b, Room& room) {
  const int64_t depth = EvenPiece(p.depth, Room::kDepth, 1);
  const int64_t width = EvenPiece(p.columns, Room::kWidth, 4 * Lanes());
  for (int64_t column = 0; column < p.columns; column += width) {
    for (int64_t k = 0; k < p.depth; k += depth) {
      TiledProduct pass = p;
      pass.KeepColumns(column, std::min(column + width, p.columns));
      pass.KeepDepth(k, std::min(k + depth, p.depth));
      PackMatrix({pass.b, b.row_stride, b.column_stride}, pass.depth, pass.columns, room.b);
      pass.SetPacked(room.b, pass.depth);
      pass.a_step == 1 ? Multiply(pass) : MultiplyGatheringRows(pass, room);
    }
  }
}

void MultiplySparseA(const TiledProduct& p, const MatrixView& b, Room& room) {
  MultiplySparse(p, b, room.a);
}

// Computes the transpose, in which B comes first, a piece at a time. There is no epilogue.
void MultiplySparseB(const TiledProduct& p, const MatrixView& b, Room& room) {
  const int64_t width = EvenPiece(p.columns, kSparseBlockRows, 1);
  const int64_t height = EvenPiece(p.rows, std::ssize(room.b) / kSparseBlockRows, Lanes());
  for (int64_t column = 0; column < p.columns; column += width) {
    for (int64_t row = 0; row < p.rows; row += height) {
      const GemmShape piece = {std::min(width, p.columns - column), p.depth,
                               std::min(height, p.rows - row)};
      const MatrixView left = {p.b + column * b.column_stride, b.column_stride, b.row_stride};
      const MatrixView right = {p.a + row * p.a_stride, p.a_step, p.a_stride};
      MultiplySparse(UnpackedProduct(piece, left, right, room.b, height, {}), right, room.a);
      Transpose(room.b, piece.m, piece.n, height, p.c + row * p.c_stride + column, p.c_stride);
    }
  }
}

using LargeMethod = void (*)(const TiledProduct&, const MatrixView& b, Room&);

// Null for a product that is best packed on the stack.
LargeMethod ChooseLargeMethod(const GemmShape& s, const MatrixView& a, const MatrixView& b,
                              const Epilogue& epilogue) {
  constexpr int64_t kLeastWork = 1 << 22;
  constexpr int64_t kLeastRows = 64;
  const auto is_plain = [](const MatrixView& x) {
    return x.row_stride == 1 || x.column_stride == 1;
  };
  if (s.m < kLeastRows || s.k < kLeastRows || s.m * s.n < kLeastWork / s.k + 1 || !is_plain(a) ||
      !is_plain(b))
    return nullptr;
  const double in_a = ShareToSkip(s, a);
  // Passing over the zeros of B costs a transposition, so it must save more than that.
  constexpr double kTransposition = 1.0 / 16;
  const bool stores = OnlyStoresOrAdds(epilogue) && !epilogue.accumulate;
  if (stores && ShareToSkip({s.n, s.k, s.m}, Transposed(b)) > in_a + kTransposition)
    return MultiplySparseB;
  return in_a > 0 ? MultiplySparseA : MultiplyDense;
}

}  // namespace

int64_t PackedMatrixSize(int64_t k, int64_t n, Precision precision) {
  return DivideUp(n, Lanes()) * PanelSize(PackedRows(k, precision), Lanes());
}

void PackMatrix(const MatrixView& b, int64_t k, int64_t n, float* packed, Precision precision) {
  switch (precision) {
    case Precision::kFp32:
      return LODE_DISPATCH(PackPanels)(b, k, n, packed);
    case Precision::kBf16:
      return PackBf16Matrix(b, k, n, packed);
    case Precision::kInt8:
      return PackInt8Matrix(b, k, n, {}, packed);
  }
}

void Gemm(const GemmShape& shape, const MatrixView& a, const PackedMatrix& b, float* c,
          int64_t c_stride, const Epilogue& epilogue) {
  TiledProduct product = ProductWithoutB(shape, a, c, c_stride, epilogue);
  product.precision = b.precision;
  product.SetPacked(b.panels, shape.k);
  if (b.precision != Precision::kFp32) return ShareOut(product, MultiplyDistinctRows);
  if (b.finite && a.column_stride == 1 && ShareToSkip(shape, a) > 0) {
    return ShareOut(product, [](const TiledProduct& part) {
      MultiplySparse(part, {part.b, part.b_step}, /*room=*/nullptr);
    });
  }
  constexpr int64_t kFloatsInL1 = 8192;
  const bool streams = shape.m == 1 && shape.n >= 128 && shape.k * shape.n > kFloatsInL1;
  ShareOut(product, streams && b.finite ? MultiplySkippingZeros : MultiplyDistinctRows);
}

void GemmUnpacked(const GemmShape& shape, const MatrixView& a, const MatrixView& b, float* c,
                  int64_t c_stride, const Epilogue& epilogue) {
  // A lone column would fill one lane of each vector, but as a row it fills them all.
  if (shape.n == 1 && shape.m > 1 && a.row_stride == 1 && c_stride == 1 &&
      epilogue.bias == nullptr) {
    return GemmUnpacked({1, shape.k, shape.m}, Transposed(b), Transposed(a), c, shape.m, epilogue);
  }
  const LargeMethod method = ChooseLargeMethod(shape, a, b, epilogue);
  ShareOut(UnpackedProduct(shape, a, b, c, c_stride, epilogue), [&](const TiledProduct& part) {
    Room* room = method != nullptr ? Room::OfThread() : nullptr;
    room != nullptr ? method(part, b, *room) : LODE_DISPATCH(MultiplyUnpacked)(part, b);
  });
}

}  // namespace lode::simd
#endif
