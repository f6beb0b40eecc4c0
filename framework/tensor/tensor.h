// Public API: a dense, row-major tensor with an optional LoD.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "framework/device/memory.h"
#include "framework/tensor/dtype.h"
#include "framework/tensor/lod.h"
#include "framework/tensor/shape.h"

namespace lode {

struct EmptyOptions {
  // The CPU by default; for Tensor::NewEmpty, that tensor's place. An absent one is an error.
  std::optional<Place> place = std::nullopt;
  // Asks for pinned host memory, whichever place is named. Where there is none to be had, gives
  // ordinary host memory and warns once.
  bool pin_memory = false;
};

// Behaves as a value. Copies share their bytes until one of them is written, so a copy is cheap
// and nothing that was handed to a Scope or a running plan can change behind its back.
class Tensor {
 public:
  Tensor() = default;  // float32 of shape [0].

  static absl::StatusOr<Tensor> FromBytes(DType dtype, const Shape& shape, const void* bytes,
                                          size_t size, LoD lod = {});
  template <class T>
  static absl::StatusOr<Tensor> FromValues(const Shape& shape, absl::Span<const T> values,
                                           LoD lod = {}) {
    return FromBytes(kDTypeOf<T>, shape, values.data(), values.size() * sizeof(T), std::move(lod));
  }
  // One column of values, with a LoD of one level.
  template <class T>
  static absl::StatusOr<Tensor> FromSequences(const std::vector<std::vector<T>>& sequences);
  // Takes `memory` as it is, which must be large enough.
  static Tensor FromMemory(DType dtype, const Shape& shape, Memory memory, LoD lod = {});

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  const LoD& lod() const { return lod_; }
  Place place() const { return memory_.place; }
  bool is_pinned() const { return place() == CUDAPinnedPlace(); }
  int64_t numel() const { return shape_.numel(); }
  size_t byte_size() const { return numel() * SizeOf(dtype_); }

  // Fails, changing nothing, unless the offsets fit the rows.
  absl::Status SetLoD(LoD lod);

  // An address on place().
  const void* data() const { return memory_.bytes.get(); }
  // First copies the bytes if they are shared; like a container, it throws std::bad_alloc if it
  // cannot. The pointer must not be written through once this tensor has been copied again.
  void* mutable_data();

  // T must be the element type, and the tensor on the host.
  template <class T>
  absl::Span<const T> values() const {
    CheckHostElements(kDTypeOf<T>);
    // With braces, a span of bool would take its two arguments for a list of values.
    return absl::Span<const T>(static_cast<const T*>(data()), numel());
  }
  template <class T>
  absl::Span<T> mutable_values() {
    CheckHostElements(kDTypeOf<T>);
    return {static_cast<T*>(mutable_data()), static_cast<size_t>(numel())};
  }

  // An uninitialised tensor of this one's dtype, on its place unless `options` say otherwise.
  absl::StatusOr<Tensor> NewEmpty(const Shape& shape, const EmptyOptions& options = {}) const;
  // The same values and LoD on `place`. Returns when they have arrived.
  absl::StatusOr<Tensor> To(Place place) const;

  const Memory& memory() const { return memory_; }

 private:
  friend absl::StatusOr<Tensor> PinMemory(const Tensor& tensor);

  void CheckHostElements(DType wanted) const;
  absl::StatusOr<Tensor> CopyInto(absl::StatusOr<Memory> memory) const;

  DType dtype_ = DType::kFloat32;
  Shape shape_ = {0};
  LoD lod_;
  Memory memory_;
};

using TensorMap = std::map<std::string, Tensor, std::less<>>;

// An uninitialised tensor.
absl::StatusOr<Tensor> Empty(const Shape& shape, DType dtype, const EmptyOptions& options = {});

// The same values and LoD in pinned memory, or as `pin_memory` falls back.
absl::StatusOr<Tensor> PinMemory(const Tensor& tensor);

// Such as "float32 [5, 2] lod [[0, 3, 5]]", without the values.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

template <class T>
absl::StatusOr<Tensor> Tensor::FromSequences(const std::vector<std::vector<T>>& sequences) {
  std::vector<T> values;
  std::vector<int64_t> offsets = {0};
  for (const std::vector<T>& sequence : sequences) {
    values.insert(values.end(), sequence.begin(), sequence.end());
    offsets.push_back(std::ssize(values));
  }
  absl::StatusOr<LoD> lod = LoD::FromOffsets({std::move(offsets)});
  if (!lod.ok()) return lod.status();
  return FromValues<T>({std::ssize(values), 1}, values, *std::move(lod));
}

}  // namespace lode
