// The sizes and offsets of a schedule's buffers, for one run after another. It allocates nothing
// for them, so a report can use it too.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "executor/compile/schedule.h"

namespace lode::internal {

class Layout {
 public:
  struct Site {
    BufferId within = {};  // The transfer's buffer that it is part of, if any.
    size_t offset = 0;
    size_t bytes = 0;
    // Not to be staged: a feed that is pinned already, or a LoD equal to one that is uploaded.
    bool skipped = false;
    bool resident = false;  // A given tensor that is on the GPU already, and is used where it is.
  };

  enum class Source { kPlain, kPinnedFeed, kResident };
  // Says what the buffer holds that a transfer is to take to a GPU.
  using SourceOf = absl::FunctionRef<Source(BufferId buffer, Place gpu)>;

  Layout(const Schedule& schedule, const Table<PlacedValue, Operand>& operands);

  // Call it for each segment in turn, once that is inferred. The arenas' offsets stay as they are
  // while every buffer fits. An unknown size counts as none.
  void Update(int segment, SourceOf source_of);

  const Site& buffer(BufferId index) const { return buffers_[index]; }
  const Site& lod(LoDId index) const { return lods_[index]; }
  const std::map<Place, size_t>& arenas(int segment) const { return arenas_[segment]; }
  // The bytes at the start of a transfer's buffers that travel together. Skipped feeds come after
  // them.
  size_t transfer_bytes(const Transfer& transfer) const {
    return buffers_[transfer.host_buffer].bytes;
  }
  size_t BytesOf(PlacedId placed) const;

 private:
  bool StillFits(BufferId buffer);
  void LayOutArenas(int segment);
  void LayOutTransfer(const Transfer& transfer, SourceOf source_of);
  const Site* FindUploaded(const LoD& lod, Place gpu) const;

  const Schedule& schedule_;
  const Table<PlacedValue, Operand>& operands_;
  Table<Buffer, Site> buffers_;
  Table<UploadedLoD, Site> lods_;
  std::vector<std::map<Place, size_t>> arenas_;
  Table<Buffer, size_t> room_;    // What each buffer has in its arena. It never shrinks.
  Table<Buffer, bool> in_place_;  // Until a buffer differs in size from the one it would overwrite.
  Table<Buffer, size_t> tenant_of_;   // Used while its arena is being laid out.
  std::vector<LoDId> uploaded_lods_;  // In this run.
};

}  // namespace lode::internal
