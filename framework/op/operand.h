// What inference and kernels see of a tensor.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include <cstddef>
#include <type_traits>
#include <utility>
#include "absl/types/span.h"
#include "framework/base/scratch.h"
#include "framework/tensor/dtype.h"
#include "framework/tensor/lod.h"
#include "framework/tensor/shape.h"

namespace lode {

class Tensor;

// For a kernel that meets a dtype which it has no code for, as when a schema allows too much.
// Throws std::domain_error, which becomes the op's error.
[[noreturn]] void RefuseDType(DType dtype);

// Owns no data. While a program is being built or compiled, sizes may be kUnknown and the LoD may
// not be known(); while it runs, both are exact and the LoD fits the rows.
struct Operand {
  DType dtype = DType::kFloat32;
  Shape shape;
  LoD lod;
  // On the kernel's place. Infer may read only that of a `host` input, and only if it is not null.
  void* data = nullptr;
  // For CUDA kernels, on slots whose schema has `lod`: all the levels, end to end, on the GPU.
  const int64_t* device_lod = nullptr;

  // Points at a tensor, which must outlive this.
  void View(const Tensor& tensor);

  // Refuses a T that is not the dtype's own. Bytes, unsigned integers and structs of them are for
  // kernels that only move data, and suit any dtype.
  template <class T>
  const T* as() const {
    constexpr bool kRaw = std::is_same_v<T, std::byte> || std::is_same_v<T, char> ||
                          std::is_class_v<T> || (std::is_unsigned_v<T> && !std::is_same_v<T, bool>);
    if constexpr (!kRaw) {
      if (dtype != kDTypeOf<T>) RefuseDType(dtype);
    }
    return static_cast<const T*>(data);
  }
  template <class T>
  T* as() {
    return const_cast<T*>(std::as_const(*this).template as<T>());
  }

  int rank() const { return shape.rank(); }
  int64_t numel() const { return shape.numel(); }
  size_t byte_size() const { return numel() * SizeOf(dtype); }
  // These three need a rank of at least 1.
  int64_t rows() const { return shape[0]; }
  int64_t row_size() const { return shape.Product(1, rank()); }
  size_t row_bytes() const { return row_size() * SizeOf(dtype); }

  // Element `i` of an int32 or int64 operand on the host.
  int64_t IndexAt(int64_t i) const {
    return dtype == DType::kInt32 ? as<int32_t>()[i] : as<int64_t>()[i];
  }

  const int64_t* DeviceOffsets(int level) const {
    const int64_t* offsets = device_lod;
    for (int outer = 0; outer < level; ++outer) offsets += lod[outer].size();
    return offsets;
  }
  const int64_t* DeviceInnermost() const { return DeviceOffsets(lod.levels() - 1); }

  // Takes the shape and the LoD of another operand.
  void ShapeLike(const Operand& other) {
    shape = other.shape;
    lod = other.lod;
  }

  // Gives this output a LoD of its own and returns the levels to fill in, each holding {0}. Reuses
  // the previous call's storage when nothing else holds it.
  absl::Span<std::vector<int64_t>> NewLoD(int levels);
  // The same with the outer levels of `like`, which is known. Returns the innermost to fill in.
  std::vector<int64_t>& NewInnermost(const LoD& like);

  std::shared_ptr<LoD::Levels> own_offsets;  // For NewLoD alone.
};

using InputList = absl::Span<const Operand* const>;
using OutputList = absl::Span<Operand* const>;

// In an attribute with `unknown_entries`, a number that is not known until the program runs.
inline constexpr int64_t kUnknownEntry = std::numeric_limits<int64_t>::min();

// One op's arguments with their types erased. Generated code turns it into the op's Args struct.
struct OpCall {
  Operand* const* operands;
  // Where each slot starts in `operands`, inputs first, and then where the last one ends.
  const int* slot_starts;
  int first_output;  // The slot number of the first output.
  void* attrs;
  Scratch* scratch;  // On the kernel's place; on the host for Infer.

  OutputList list(int slot) const {
    return absl::MakeSpan(operands + slot_starts[slot], operands + slot_starts[slot + 1]);
  }
  Operand& required(int slot) const { return *operands[slot_starts[slot]]; }
  Operand* optional(int slot) const { return list(slot).empty() ? nullptr : &required(slot); }
};

}  // namespace lode
