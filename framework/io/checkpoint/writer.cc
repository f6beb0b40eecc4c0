#include "framework/io/checkpoint/writer.h"

#include <algorithm>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "framework/base/status.h"
#include "framework/io/checkpoint/manifest.h"
#include "framework/io/checkpoint/table_piece.h"
#include "framework/io/folder.h"
#include "framework/io/program_desc.h"
#include "framework/io/weights.h"

namespace lode::internal {
namespace {

// Gives the checksum.
absl::StatusOr<uint32_t> WriteValues(const Tensor& tensor, OutputFile& file) {
  const size_t total = tensor.byte_size();
  std::vector<std::byte> staged(tensor.place().is_host() ? 0 : std::min(total, kCheckpointChunk));
  uint32_t crc = 0;
  for (size_t done = 0; done < total; done += kCheckpointChunk) {
    const size_t bytes = std::min(total - done, kCheckpointChunk);
    const std::byte* chunk = static_cast<const std::byte*>(tensor.data()) + done;
    if (!staged.empty()) {
      LODE_RETURN_IF_ERROR(CopyBytes(staged.data(), CPUPlace(), chunk, tensor.place(), bytes));
      chunk = staged.data();
    }
    crc = ExtendCrc(crc, chunk, bytes);
    file.Write(chunk, bytes);
  }
  return crc;
}

absl::Status WriteTable(const TensorPiece& piece, const KeyedTable& table, OutputFile& file,
                        proto::checkpoint::Piece& to) {
  const GrowingTable* growing = GrowingTable::From(&table);
  LODE_REQUIRE(growing != nullptr, "the table '", piece.name,
               "' comes from an export or a delta, so it cannot go into a checkpoint; export it");
  const RowShare held = growing->ledger().share;
  LODE_REQUIRE(held.index == piece.share.index && held.count == piece.share.count, "the table '",
               piece.name, "' has the keys of rank ", held.index, " of ", held.count,
               ", so it cannot be saved as rank ", piece.share.index, " of ", piece.share.count);
  WriteTablePiece(*growing, [&](const void* bytes, size_t size) {
    to.set_crc(ExtendCrc(to.crc(), bytes, size));
    to.set_table_bytes(to.table_bytes() + size);
    file.Write(bytes, size);
  });
  return absl::OkStatus();
}

absl::Status WritePiece(const TensorPiece& piece, OutputFile& file, proto::checkpoint::Piece& to) {
  const auto& [name, values, share, total_rows] = piece;
  const Shape& held = values.shape();
  const Shape whole = share.whole() || held.rank() == 0 ? held : held.With(0, total_rows);
  LODE_REQUIRE(share.Suits(whole) && share.Of(whole) == held, "'", name, "' is ", values,
               ", which is not share ", share.index, " of ", share.count, " of ", whole);
  to.set_name(name);
  to.set_dtype(static_cast<int32_t>(values.dtype()));
  to.mutable_dims()->Add(whole.begin(), whole.end());
  for (const std::vector<int64_t>& level : values.lod().ToOffsets()) {
    to.add_lod()->mutable_offset()->Add(level.begin(), level.end());
  }
  to.set_index(share.index);
  to.set_count(share.count);
  if (const KeyedTable* table = KeyedTable::Of(values)) return WriteTable(piece, *table, file, to);
  LODE_ASSIGN_OR_RETURN(const uint32_t crc, WriteValues(values, file));
  to.set_crc(crc);
  return absl::OkStatus();
}

absl::StatusOr<Manifest> JoinParts(uint64_t generation, const std::vector<std::string>& parts,
                                   const Program& program, const CheckpointNotes& notes) {
  Manifest manifest;
  manifest.set_generation(generation);
  LODE_ASSIGN_OR_RETURN(*manifest.mutable_program(),
                        SerializeProgram(program, ProgramFormat::kBinary));
  for (const auto& [name, var] : program.blocks[0].vars) {
    if (var.exact) manifest.add_exact_feed(name);
  }
  for (const auto& [key, value] : notes) {
    proto::checkpoint::Note& note = *manifest.add_note();
    note.set_key(key);
    note.set_value(value);
  }
  for (const std::string& part : parts) {
    LODE_REQUIRE(manifest.add_part()->ParseFromString(part), "a part's description is damaged");
  }
  return manifest;
}

}  // namespace

absl::StatusOr<std::vector<TensorPiece>> WholePieces(const std::vector<const VarDesc*>& vars,
                                                     const TensorMap& values) {
  LODE_RETURN_IF_ERROR(CheckWeights(vars, values));
  std::vector<TensorPiece> pieces;
  pieces.reserve(vars.size());
  for (const VarDesc* var : vars) pieces.push_back({var->name, values.at(var->name)});
  return pieces;
}

uint64_t NewGeneration() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>()(entropy);
}

absl::StatusOr<std::string> WriteCheckpointPart(const std::filesystem::path& prefix,
                                                uint64_t generation, int part,
                                                const std::vector<TensorPiece>& pieces) {
  LODE_RETURN_IF_ERROR(CheckPrefix(prefix));
  RemoveLeftovers(prefix.parent_path());
  OutputFile file(GenerationPath(prefix, generation, Cat(part)), CheckpointFiles(prefix));
  proto::checkpoint::Part description;
  description.set_number(part);
  for (const TensorPiece& piece : pieces) {
    LODE_RETURN_IF_ERROR(WritePiece(piece, file, *description.add_piece()));
  }
  LODE_RETURN_IF_ERROR(file.Sync());
  LODE_RETURN_IF_ERROR(file.Commit());
  return description.SerializeAsString();
}

absl::Status CommitCheckpoint(const std::filesystem::path& prefix, uint64_t generation,
                              const std::vector<std::string>& parts, const Program& program,
                              const CheckpointNotes& notes) {
  absl::Cleanup discard = [&] { DiscardGeneration(prefix, generation); };
  LODE_ASSIGN_OR_RETURN(const Manifest manifest, JoinParts(generation, parts, program, notes));
  LODE_ASSIGN_OR_RETURN(const std::string bytes, SealManifest(manifest));

  // Of two saves at once, one then finds its files gone, and fails before it replaces the other.
  const OpenFile turn = LockFolder(prefix.parent_path());
  LODE_RETURN_IF_ERROR(InContext(OpenContents(prefix, manifest).status(),
                                 "cannot finish the checkpoint, as its parts do not add up or "
                                 "another save has removed them"));
  OutputFile file(ManifestPath(prefix));
  file.Write(bytes);
  LODE_RETURN_IF_ERROR(file.Sync());
  LODE_RETURN_IF_ERROR(file.Commit());
  std::move(discard).Cancel();
  RemoveGenerations(prefix, [&](uint64_t other) { return other != generation; });
  return absl::OkStatus();
}

void DiscardGeneration(const std::filesystem::path& prefix, uint64_t generation) {
  RemoveGenerations(prefix, [&](uint64_t other) { return other == generation; });
}

}  // namespace lode::internal
