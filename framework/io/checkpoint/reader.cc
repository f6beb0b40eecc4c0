#include "framework/io/checkpoint/reader.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include <memory>
#include <new>
#include "framework/base/status.h"
#include "framework/io/checkpoint/manifest.h"
#include "framework/io/checkpoint/table_piece.h"
#include "framework/io/load_limits.h"
#include "framework/io/program_desc.h"
#include "framework/io/weights.h"

namespace lode::internal {
namespace {

absl::StatusOr<Program> ProgramOf(const Manifest& manifest, const std::filesystem::path& prefix,
                                  const LoadLimits& limits) {
  absl::StatusOr<Program> program =
      ParseProgram(manifest.program(), ProgramFormat::kBinary, limits);
  LODE_RETURN_IF_ERROR(InContext(program.status(), ManifestPath(prefix).string()));
  auto& vars = program->blocks[0].vars;
  for (const std::string& name : manifest.exact_feed()) {
    if (const auto var = vars.find(name); var != vars.end()) var->second.exact = true;
  }
  return program;
}

// `chunk` lies at `position` in a piece that holds the rows `from`. Copies what belongs to `to`.
void DealRows(absl::Span<const std::byte> chunk, size_t position, size_t row_bytes, RowShare from,
              RowShare to, std::byte* into) {
  while (!chunk.empty()) {
    const auto row = static_cast<int64_t>(position / row_bytes) * from.count + from.index;
    const size_t column = position % row_bytes;
    const size_t bytes = std::min(chunk.size(), row_bytes - column);
    if (row % to.count == to.index) {
      std::memcpy(into + row / to.count * row_bytes + column, chunk.data(), bytes);
    }
    chunk.remove_prefix(bytes);
    position += bytes;
  }
}

}  // namespace

uint64_t StoredTensor::BytesOf(RowShare share) const {
  uint64_t table_bytes = 0;
  for (const StoredPiece& piece : pieces) table_bytes += piece.table_bytes;
  return share.Of(shape).numel() * SizeOf(dtype) + table_bytes / share.count;
}

absl::StatusOr<Program> ReadCheckpointProgram(const std::filesystem::path& prefix,
                                              const LoadLimits& limits) {
  return UnlessOutOfMemory([&]() -> absl::StatusOr<Program> {
    LODE_ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(prefix, limits));
    return ProgramOf(manifest, prefix, limits);
  });
}

absl::StatusOr<CheckpointReader> CheckpointReader::Open(const std::filesystem::path& prefix,
                                                        const LoadLimits& limits) {
  CheckpointReader reader;
  reader.manifest_path_ = ManifestPath(prefix);
  reader.limits_ = limits;
  LODE_RETURN_IF_ERROR(UnlessOutOfMemory([&] { return reader.OpenFiles(prefix); }));
  return reader;
}

absl::Status CheckpointReader::OpenFiles(const std::filesystem::path& prefix) {
  LODE_ASSIGN_OR_RETURN(Manifest manifest, ReadManifest(prefix, limits_));
  absl::StatusOr<CheckpointContents> contents = OpenContents(prefix, manifest);
  while (!contents.ok()) {  // A save may have replaced that generation just now.
    const uint64_t tried = manifest.generation();
    LODE_ASSIGN_OR_RETURN(manifest, ReadManifest(prefix, limits_));
    if (manifest.generation() == tried) return contents.status();
    contents = OpenContents(prefix, manifest);
  }
  contents_ = *std::move(contents);
  LODE_ASSIGN_OR_RETURN(program_, ProgramOf(manifest, prefix, limits_));
  for (const auto& note : manifest.note()) notes_[note.key()] = note.value();
  return absl::OkStatus();
}

absl::Status CheckpointReader::CheckHolds(const std::vector<const VarDesc*>& vars) const {
  std::vector<std::string> missing;
  bool only_state = true;
  for (const VarDesc* var : vars) {
    const auto found = tensors().find(var->name);
    if (found == tensors().end()) {
      missing.push_back(var->name);
      only_state &= !var->is_parameter;
      continue;
    }
    const StoredTensor& stored = found->second;
    LODE_REQUIRE(FitsDeclaration(*var, stored.dtype, stored.shape), manifest_path_, " has '",
                 var->name, "' as ", stored.dtype, " ", stored.shape, ", but the program declares ",
                 *var, "; it was saved for another program");
  }
  LODE_REQUIRE(missing.empty(), manifest_path_, " lacks ", QuoteSome(missing), "; ",
               only_state ? "if the optimizer or its schedule has changed, load with weights_only"
                          : "it was saved for another program, or with other names");
  return absl::OkStatus();
}

absl::StatusOr<Tensor> CheckpointReader::Read(const std::string& name, RowShare share) {
  LODE_ASSIGN_OR_RETURN(Tensor tensor, Allocate(name, share));
  LODE_RETURN_IF_ERROR(Fill(name, share, &tensor));
  return tensor;
}

absl::StatusOr<TensorMap> CheckpointReader::ReadAll(const std::vector<const VarDesc*>& vars) {
  LODE_RETURN_IF_ERROR(CheckHolds(vars));
  TensorMap values;
  for (const VarDesc* var : vars) {
    LODE_ASSIGN_OR_RETURN(values[var->name], Read(var->name));
  }
  return values;
}

absl::StatusOr<Tensor> CheckpointReader::Allocate(const std::string& name, RowShare share) {
  const auto found = tensors().find(name);
  LODE_REQUIRE(found != tensors().end(), manifest_path_, " lacks '", name, "'");
  const StoredTensor& stored = found->second;
  LODE_REQUIRE(share.Suits(stored.shape), "'", name, "' of shape ", stored.shape, " has no share ",
               share.index, " of ", share.count);
  const Shape shape = share.Of(stored.shape);
  allocated_ += stored.BytesOf(share);
  LODE_RETURN_IF_ERROR(InContext(CheckWeightsSize(allocated_, limits_), manifest_path_));
  LODE_ASSIGN_OR_RETURN(Tensor tensor, Empty(shape, stored.dtype));
  if (share.whole()) LODE_RETURN_IF_ERROR(tensor.SetLoD(stored.lod));
  return tensor;
}

absl::Status CheckpointReader::Fill(const std::string& name, RowShare share, Tensor* into,
                                    bool with_state) try {
  const StoredTensor& stored = tensors().at(name);
  auto* bytes = into != nullptr ? static_cast<std::byte*>(into->mutable_data()) : nullptr;
  std::unique_ptr<TableAssembler> table;
  if (stored.is_table() && into != nullptr) {
    table = std::make_unique<TableAssembler>(stored.shape[1], share, with_state);
  }
  for (const StoredPiece& piece : stored.pieces) {
    if ((piece.share.index - share.index) % std::gcd(piece.share.count, share.count) != 0) continue;
    LODE_RETURN_IF_ERROR(InContext(stored.is_table() ? ReadTablePiece(piece, table.get())
                                                     : ReadPiece(stored, piece, share, bytes),
                                   contents_.files[piece.file].first.string(), ": tensor '", name,
                                   "'"));
  }
  if (table != nullptr) *into = std::move(*table).Finish();
  if (into != nullptr) NormaliseBools(*into);
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return OutOfMemoryReading();
}

absl::StatusOr<TableVersion> CheckpointReader::ReadTableVersion(const std::string& name) {
  TableVersion whole;
  for (const StoredPiece& piece : tensors().at(name).pieces) {
    InputFile& file = contents_.files[piece.file].second;
    LODE_RETURN_IF_ERROR(file.Seek(piece.offset));
    LODE_ASSIGN_OR_RETURN(const TableVersion part, ReadTablePieceVersion(file));
    whole = {part.step, whole.fingerprint + part.fingerprint};
  }
  return whole;
}

absl::Status CheckpointReader::ReadTablePiece(const StoredPiece& piece, TableAssembler* into) {
  InputFile& file = contents_.files[piece.file].second;
  LODE_RETURN_IF_ERROR(file.Seek(piece.offset));
  uint32_t crc = 0;
  const auto read = [&](void* to, size_t size) {
    LODE_RETURN_IF_ERROR(file.Read(to, size));
    crc = ExtendCrc(crc, to, size);
    return absl::OkStatus();
  };
  if (into != nullptr) {
    LODE_RETURN_IF_ERROR(into->Add(piece.share, piece.table_bytes, read));
  } else {
    std::vector<std::byte> chunk(kCheckpointChunk);
    for (size_t done = 0; done < piece.table_bytes; done += chunk.size()) {
      LODE_RETURN_IF_ERROR(read(chunk.data(), std::min(piece.table_bytes - done, chunk.size())));
    }
  }
  return crc == piece.crc ? absl::OkStatus() : Damaged("its values do not match their checksum");
}

absl::Status CheckpointReader::ReadPiece(const StoredTensor& tensor, const StoredPiece& piece,
                                         RowShare share, std::byte* into) {
  InputFile& file = contents_.files[piece.file].second;
  LODE_RETURN_IF_ERROR(file.Seek(piece.offset));
  const size_t total = piece.share.Of(tensor.shape).numel() * SizeOf(tensor.dtype);
  const bool direct = into != nullptr && piece.share.count == share.count;
  std::vector<std::byte> buffer(direct ? 0 : std::min(total, kCheckpointChunk));
  const size_t row_bytes = tensor.shape.Product(1, tensor.shape.rank()) * SizeOf(tensor.dtype);
  uint32_t crc = 0;
  for (size_t done = 0; done < total; done += kCheckpointChunk) {
    const size_t bytes = std::min(total - done, kCheckpointChunk);
    std::byte* chunk = direct ? into + done : buffer.data();
    LODE_RETURN_IF_ERROR(file.Read(chunk, bytes));
    crc = ExtendCrc(crc, chunk, bytes);
    if (into != nullptr && !direct) {
      DealRows({chunk, bytes}, done, row_bytes, piece.share, share, into);
    }
  }
  return crc == piece.crc ? absl::OkStatus() : Damaged("its values do not match their checksum");
}

}  // namespace lode::internal
