// The sizes and offsets of a schedule's buffers, for one call after another. It allocates nothing
// for them, so a report can use it too.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "executor/compile/schedule.h"

namespace lode::internal {

class Layout {
 public:
  struct Site {
    int block = -1;  // What a packed buffer or a LoD is in. None for a tensor with no LoD.
    size_t offset = 0;
    size_t bytes = 0;
    // Not to be staged: a feed that is pinned already, or a LoD equal to one that is uploaded.
    bool skipped = false;
  };

  // `operands` has an entry for each slot.
  Layout(const Schedule& schedule, absl::Span<const Operand> operands);

  // Call it for each segment in turn, once that is inferred. The arenas' offsets stay as they are
  // while every buffer fits. An unknown size counts as none.
  void Update(int segment, absl::FunctionRef<bool(int buffer)> is_pinned_feed);

  const Site& buffer(int index) const { return buffers_[index]; }
  const Site& lod(int index) const { return lods_[index]; }
  const std::map<Place, size_t>& arenas(int segment) const { return arenas_[segment]; }
  // The bytes at the start of a pack's blocks that travel together. Skipped feeds come after them.
  size_t transfer_bytes(const Pack& pack) const { return buffers_[pack.host_block].bytes; }
  size_t BytesOf(int slot) const;

 private:
  bool StillFits(int buffer);
  void LayOutArenas(int segment);
  void LayOutPack(const Pack& pack, absl::FunctionRef<bool(int buffer)> is_pinned_feed);
  const Site* FindUploaded(const LoD& lod, Place gpu) const;

  const Schedule& schedule_;
  absl::Span<const Operand> operands_;
  std::vector<Site> buffers_;
  std::vector<Site> lods_;
  std::vector<std::map<Place, size_t>> arenas_;
  std::vector<size_t> room_;    // What each buffer has in its arena. It never shrinks.
  std::vector<bool> in_place_;  // Until a buffer differs in size from the one it would overwrite.
  std::vector<size_t> tenant_of_;   // By buffer, while its arena is being laid out.
  std::vector<int> uploaded_lods_;  // In this call.
};

}  // namespace lode::internal
