// Writes a checkpoint, from one process or from each rank of a job.
//
// All agree on a generation, each writes its part, and then one commits what the others returned.
// Until then the last checkpoint stands, whatever fails or is killed.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/checkpoint/row_share.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode::internal {

// Each share of a tensor must come from exactly one part.
struct TensorPiece {
  std::string name;
  Tensor values;  // On any place.
  RowShare share = {};
  int64_t total_rows = 0;  // Of the whole tensor, if this is only a share of it.
};

// The whole of each of `vars`. Fails, listing them, if some have no value.
absl::StatusOr<std::vector<TensorPiece>> WholePieces(const std::vector<const VarDesc*>& vars,
                                                     const TensorMap& values);

uint64_t NewGeneration();

// Returns, once the data file is on the disk, the bytes that describe it. Parts count from 0.
absl::StatusOr<std::string> WriteCheckpointPart(const std::filesystem::path& prefix,
                                                uint64_t generation, int part,
                                                const std::vector<TensorPiece>& pieces);

// Checks that `parts`, in order, make up whole tensors and that their files are here. Then renames
// the manifest into place, and removes other generations. If it fails, it removes this one.
absl::Status CommitCheckpoint(const std::filesystem::path& prefix, uint64_t generation,
                              const std::vector<std::string>& parts, const Program& program,
                              const CheckpointNotes& notes);

// For when some part could not be written.
void DiscardGeneration(const std::filesystem::path& prefix, uint64_t generation);

}  // namespace lode::internal
