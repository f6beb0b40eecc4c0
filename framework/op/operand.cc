#include "framework/op/operand.h"

#include <stdexcept>
#include "framework/base/status.h"
#include "framework/tensor/tensor.h"

namespace lode {

void RefuseDType(DType dtype) {
  throw std::domain_error(Cat("its kernel has no code for ", dtype, "; cast the input first"));
}

void Operand::View(const Tensor& tensor) {
  // A default-made tensor has no memory, but null would mean that its values are unknown.
  alignas(kMemoryAlignment) static std::byte nothing;
  dtype = tensor.dtype();
  shape = tensor.shape();
  lod = tensor.lod();
  data = tensor.data() != nullptr ? const_cast<void*>(tensor.data()) : &nothing;
}

absl::Span<std::vector<int64_t>> Operand::NewLoD(int levels) {
  lod = {};
  // Copying the pointer, unlike use_count alone, synchronises with a thread that dropped it.
  if (std::shared_ptr<LoD::Levels>(own_offsets).use_count() != 2) {
    own_offsets = std::make_shared<LoD::Levels>();
  }
  own_offsets->resize(levels);
  for (std::vector<int64_t>& level : *own_offsets) level.assign(1, 0);
  lod = LoD(own_offsets, levels);
  return absl::MakeSpan(*own_offsets);
}

std::vector<int64_t>& Operand::NewInnermost(const LoD& like) {
  const absl::Span<std::vector<int64_t>> levels = NewLoD(like.levels());
  for (int level = 0; level + 1 < like.levels(); ++level) {
    levels[level].assign(like[level].begin(), like[level].end());
  }
  return levels.back();
}

}  // namespace lode
