// Reads a checkpoint's tensors one by one, whole or any share of their rows.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/checkpoint/row_share.h"
#include "framework/io/file.h"
#include "framework/io/model.h"
#include "framework/program/program.h"
#include "framework/table/keyed_table.h"
#include "framework/tensor/tensor.h"

namespace lode::internal {

class TableAssembler;

struct StoredPiece {
  RowShare share;
  size_t file;
  uint64_t offset;
  uint32_t crc;
  uint64_t table_bytes = 0;  // Of a keyed table.
};

struct StoredTensor {
  bool is_table() const { return pieces[0].table_bytes > 0; }
  // About what that share of it takes in memory.
  uint64_t BytesOf(RowShare share) const;

  DType dtype = DType::kFloat32;
  Shape shape;  // Of the whole.
  LoD lod;
  std::vector<StoredPiece> pieces;
};

struct CheckpointContents {
  std::map<std::string, StoredTensor, std::less<>> tensors;
  std::vector<std::pair<std::filesystem::path, InputFile>> files;
};

// Needs only the manifest.
absl::StatusOr<Program> ReadCheckpointProgram(const std::filesystem::path& prefix,
                                              const LoadLimits& limits = {});

// Keeps the data files open, so a later save to the same prefix does not disturb it. Beyond what it
// returns it takes one chunk of memory. One thread at a time may use it.
class CheckpointReader {
 public:
  // Checks the manifest, and the data files' sizes. The limit on weights is for all that is read.
  static absl::StatusOr<CheckpointReader> Open(const std::filesystem::path& prefix,
                                               const LoadLimits& limits = {});

  const Program& program() const { return program_; }
  const CheckpointNotes& notes() const { return notes_; }
  const auto& tensors() const { return contents_.tensors; }

  // Fails unless each of `vars` is there, with its declared dtype and shape.
  absl::Status CheckHolds(const std::vector<const VarDesc*>& vars) const;

  // On the CPU. It reads, and checks, only the pieces that may hold some of the rows.
  absl::StatusOr<Tensor> Read(const std::string& name, RowShare share = {});
  // The whole of each of `vars`.
  absl::StatusOr<TensorMap> ReadAll(const std::vector<const VarDesc*>& vars);

  // The steps of Read, for a caller that must know that it will succeed.
  absl::StatusOr<Tensor> Allocate(const std::string& name, RowShare share = {});
  // `into` is what Allocate gave, or null only to check the values. A keyed table replaces it, and
  // has its optimizer's state only if `with_state`.
  absl::Status Fill(const std::string& name, RowShare share, Tensor* into, bool with_state = true);

  // Of a keyed table. It reads none of the rows.
  absl::StatusOr<TableVersion> ReadTableVersion(const std::string& name);

 private:
  absl::Status OpenFiles(const std::filesystem::path& prefix);
  absl::Status ReadPiece(const StoredTensor& tensor, const StoredPiece& piece, RowShare share,
                         std::byte* into);
  // With no assembler, only checks it.
  absl::Status ReadTablePiece(const StoredPiece& piece, TableAssembler* into);

  std::string manifest_path_;
  LoadLimits limits_;
  uint64_t allocated_ = 0;
  Program program_;
  CheckpointNotes notes_;
  CheckpointContents contents_;
};

}  // namespace lode::internal
