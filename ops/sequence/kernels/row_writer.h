// Fills an output on the host from front to back, with rows of any dtype.
#pragma once

#include <algorithm>
#include <cstddef>

#include "framework/op/operand.h"

namespace lode::kernels {

class RowWriter {
 public:
  explicit RowWriter(Operand& out) : RowWriter(out, out.row_bytes()) {}
  // For tensors whose rows, as counted here, are not their first axis.
  RowWriter(Operand& out, size_t row_bytes) : next_(out.as<std::byte>()), row_bytes_(row_bytes) {}

  void Append(const Operand& from, int64_t first_row, int64_t rows) {
    AppendBytes(from.as<std::byte>() + first_row * row_bytes_, rows * row_bytes_);
  }
  // An innermost one.
  void AppendSequence(const Operand& from, int64_t sequence) {
    const absl::Span<const int64_t> offsets = from.lod.innermost();
    Append(from, offsets[sequence], offsets[sequence + 1] - offsets[sequence]);
  }
  // Repeats all of `pattern`, whose size divides a row's.
  void AppendRepeated(const Operand& pattern, int64_t rows) {
    const size_t bytes = pattern.byte_size();
    for (size_t done = 0; done < rows * row_bytes_; done += bytes) {
      AppendBytes(pattern.as<std::byte>(), bytes);
    }
  }
  void AppendZeros(int64_t rows) { next_ = std::fill_n(next_, rows * row_bytes_, std::byte{}); }

 private:
  void AppendBytes(const std::byte* from, size_t bytes) { next_ = std::copy_n(from, bytes, next_); }

  std::byte* next_;
  size_t row_bytes_;
};

}  // namespace lode::kernels
