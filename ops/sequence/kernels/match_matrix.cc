#include <algorithm>

#include "ops/elementwise/kernels/optional.h"
#include "ops/linalg/kernels/plain_products.h"
#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {
namespace {

template <class T>
struct Matching {
  template <class Args>
  Matching(const Args& op, Operand* kept)
      : x(Sequences::Ragged(op.x)),
        y(Sequences::Ragged(op.y)),
        channels(op.attrs.dim_t),
        width(op.y.shape[1]),
        weights{op.w.template as<T>(), op.w.rows(), op.w.row_size()},
        projected(ZerosFor<T>(kept, {.shape = {MultiplySizes(op.x.rows(), weights.columns)}},
                              op.scratch)) {
    for (int64_t row = 0; row < op.x.rows(); ++row) {
      weights.AddProduct(op.x.template as<T>() + row * weights.rows,
                         projected + row * weights.columns);
    }
  }

  // Calls visit(index in Out, offset in `projected`, offset in Y) for each score.
  template <class Visitor>
  void ForEachScore(const Visitor& visit) const {
    for (int64_t s = 0, index = 0; s < x.count; ++s) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t i = 0; i < x.Length(s); ++i) {
          for (int64_t j = 0; j < y.Length(s); ++j)
            visit(index++, (x.Row(s, i) * channels + channel) * width, y.Row(s, j) * width);
        }
      }
    }
  }

  Sequences x;
  Sequences y;
  int64_t channels;
  int64_t width;
  PlainMatrix<T> weights;
  T* projected;  // X times the weights.
};

}  // namespace

absl::Status Infer(const MatchMatrixTensorArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, 2));
  LODE_RETURN_IF_ERROR(CheckRank("Y", op.y, 2));
  LODE_REQUIRE(op.attrs.dim_t > 0, "dim_t is ", op.attrs.dim_t, ", but must be positive");
  LODE_RETURN_IF_ERROR(CheckShape("W", op.w, {op.x.shape[1], op.attrs.dim_t, op.y.shape[1]}));
  LODE_REQUIRE(Compatible(op.x.lod.sequences(), op.y.lod.sequences()), "X has ",
               op.x.lod.sequences(), " sequences, but Y has ", op.y.lod.sequences());
  if (op.tmp != nullptr) op.tmp->shape = {MultiplySizes(op.x.rows(), op.w.row_size()), 1};
  op.out.shape = {0, 1};
  if (!op.x.lod.known() || !op.y.lod.known()) return LeaveRowsUnknown(op.out, 1);
  const Sequences x = Sequences::Ragged(op.x);
  const Sequences y = Sequences::Ragged(op.y);
  std::vector<int64_t>& offsets = op.out.NewLoD(1)[0];
  for (int64_t s = 0; s < x.count; ++s) {
    const int64_t scores = MultiplySizes(op.attrs.dim_t, MultiplySizes(x.Length(s), y.Length(s)));
    offsets.push_back(AddSizes(offsets.back(), scores));
  }
  op.out.shape[0] = offsets.back();
  return absl::OkStatus();
}

absl::Status RunCpu(const MatchMatrixTensorArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const Matching<T> m(op, op.tmp);
    m.ForEachScore([&](int64_t index, int64_t left, int64_t right) {
      op.out.as<T>()[index] = DotOf(m.projected + left, op.y.as<T>() + right, m.width);
    });
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const MatchMatrixTensorBackwardArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const Matching<T> m(op, nullptr);
    const int64_t size = op.x.rows() * m.weights.columns;
    T* d_projected = ZerosFor<T>(nullptr, {.shape = {size}}, op.scratch);
    if (op.d_tmp != nullptr) std::copy_n(op.d_tmp->as<T>(), size, d_projected);
    T* d_x = ZerosFor<T>(op.d_x, op.x, op.scratch);
    T* d_y = ZerosFor<T>(op.d_y, op.y, op.scratch);
    T* d_w = ZerosFor<T>(op.d_w, op.w, op.scratch);
    m.ForEachScore([&](int64_t index, int64_t left, int64_t right) {
      const T d_score = op.d_out.as<T>()[index];
      AddMultiple(d_score, op.y.as<T>() + right, m.width, d_projected + left);
      AddMultiple(d_score, m.projected + left, m.width, d_y + right);
    });
    for (int64_t row = 0; row < op.x.rows(); ++row) {
      const int64_t at = row * m.weights.rows;
      m.weights.AddGradients(op.x.as<T>() + at, d_projected + row * m.weights.columns, d_x + at,
                             d_w);
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
