#include "ops/sequence/kernels/pool.h"

#include <algorithm>

#include "ops/sequence/kernels/sequences.h"
#include "ops/simd/arrays/activation.h"

namespace lode::kernels {

absl::Status Infer(const SequencePoolArgs& op) {
  op.out.shape = op.x.shape.With(0, op.x.lod.sequences());
  op.out.lod = op.x.lod.WithoutInnermost();
  return absl::OkStatus();
}

absl::Status RunCpu(const SequencePoolArgs& op) {
  const absl::Span<const int64_t> offsets = op.x.lod.innermost();
  const int64_t width = op.x.row_size();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    for (int64_t s = 0; s < op.out.rows(); ++s) {
      for (int64_t i = 0; i < width; ++i) {
        const auto value = [&](int64_t row) { return op.x.as<T>()[row * width + i]; };
        op.out.as<T>()[s * width + i] = PoolColumn<T>(op.attrs, offsets[s], offsets[s + 1], value);
      }
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const SequenceSoftmaxArgs& op) {
  LODE_REQUIRE(Compatible(op.x.row_size(), 1), "input X has shape ", op.x.shape,
               ", but must have one value in each row; use softmax for the rows of a matrix");
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceSoftmaxArgs& op) {
  const Sequences sequences = Sequences::Ragged(op.x);
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    for (int64_t s = 0; s < sequences.count; ++s) {
      const int64_t length = sequences.Length(s);
      if (length == 0) continue;
      const T* x = op.x.as<T>() + sequences.Row(s, 0);
      T* out = op.out.as<T>() + sequences.Row(s, 0);
      const T largest = *std::max_element(x, x + length);
      double sum = 0;
      for (int64_t i = 0; i < length; ++i) sum += out[i] = std::exp(x[i] - largest);
      for (int64_t i = 0; i < length; ++i) out[i] /= sum;
    }
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const SequenceSoftmaxArgs& op) {
  const Sequences sequences = Sequences::Ragged(op.x);
  for (int64_t s = 0; s < sequences.count; ++s) {
    if (sequences.Length(s) == 0) continue;
    const int64_t first = sequences.Row(s, 0);
    simd::Softmax(op.x.as<float>() + first, op.out.as<float>() + first, 1, sequences.Length(s));
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
