#include "tools/cli/formats/text.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "framework/base/status.h"

namespace lode::cli {
namespace {

// Of more than `limit` items only the first and last few are shown.
void PrintSome(int64_t count, int64_t limit, const char* separator, std::ostream& out,
               absl::FunctionRef<void(int64_t)> print) {
  const int64_t kept = limit / 3;
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) out << separator;
    if (count > limit && i == kept) {
      out << "..." << separator;
      i = count - kept;
    }
    print(i);
  }
}

void PrintElement(const Tensor& tensor, int64_t index, std::ostream& out) {
  VisitDType(tensor.dtype(), [&]<class T>(T) {
    const T value = tensor.values<T>()[index];
    if constexpr (std::is_same_v<T, bool>) {
      out << (value ? "true" : "false");
    } else if constexpr (std::is_integral_v<T>) {
      out << int64_t{value};
    } else {
      out << static_cast<double>(value);
    }
  });
}

// Counts an empty list as a value, since it takes as long to print.
int64_t CountLeaves(const Shape& shape) {
  return shape.Product(0,
                       static_cast<int>(std::find(shape.begin(), shape.end(), 0) - shape.begin()));
}

// Prints as nested lists the elements that start at `first` and have this shape.
void PrintBlock(const Tensor& tensor, int64_t first, const Shape& shape, std::ostream& out) {
  if (shape.rank() == 0) return PrintElement(tensor, first, out);
  const Shape inner = shape.Slice(1, shape.rank());
  constexpr int64_t kShortBlock = 64;
  const int64_t limit = CountLeaves(shape) <= kShortBlock ? kShortBlock : inner.rank() == 0 ? 9 : 3;
  out << '[';
  PrintSome(shape[0], limit, ", ", out,
            [&](int64_t i) { PrintBlock(tensor, first + i * inner.numel(), inner, out); });
  out << ']';
}

}  // namespace

void PrintElements(const Tensor& tensor, std::ostream& out) {
  constexpr int64_t kLines = 24;
  const Shape& shape = tensor.shape();
  out << "  ";
  if (tensor.lod().empty() && (shape.rank() < 2 || shape[0] == 0)) {
    PrintBlock(tensor, 0, shape, out);
  } else if (const Shape row = shape.Slice(1, shape.rank()); tensor.lod().empty()) {
    PrintSome(shape[0], kLines, "\n  ", out,
              [&](int64_t i) { PrintBlock(tensor, i * row.numel(), row, out); });
  } else {
    const absl::Span<const int64_t> offsets = tensor.lod().innermost();
    PrintSome(tensor.lod().sequences(), kLines, "\n  ", out, [&](int64_t i) {
      Shape sequence = {offsets[i + 1] - offsets[i]};
      if (row != Shape{1}) sequence.Append(row.dims());
      PrintBlock(tensor, offsets[i] * row.numel(), sequence, out);
    });
  }
  out << '\n';
}

std::string Counted(int64_t count, std::string_view noun) {
  return Cat(count, ' ', noun, count == 1 ? "" : "s");
}

}  // namespace lode::cli
