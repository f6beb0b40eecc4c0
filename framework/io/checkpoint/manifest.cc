#include "framework/io/checkpoint/manifest.h"

#include <zlib.h>

#include <algorithm>
#include <climits>

#include "framework/base/status.h"
#include "framework/io/content.h"
#include "framework/io/limited_parse.h"
#include "framework/io/load_limits.h"
#include "framework/io/model_files.h"

namespace lode::internal {
namespace {

// Raise it when a reader of the last version would misread a file.
constexpr uint32_t kFormatVersion = 2;

// Version 2 added keyed tables, so a checkpoint without one stays readable by earlier releases.
uint32_t LeastVersionFor(const Manifest& manifest) {
  for (const auto& part : manifest.part()) {
    for (const auto& piece : part.piece()) {
      if (piece.has_table_bytes()) return 2;
    }
  }
  return 1;
}

absl::Status IsPickle(const std::filesystem::path& file) {
  return Invalid(file.string(),
                 " is a Python pickle, such as Paddle's static.save writes, and Lode never "
                 "unpickles. Read it with paddle.static.load_program_state, and give the arrays to "
                 "lode.static.set_program_state");
}

absl::Status NoCheckpoint(const std::filesystem::path& prefix) {
  for (const char* suffix : {kPickleSuffix, ""}) {
    const std::filesystem::path file = prefix.string() + suffix;
    const Content content = ContentOfFile(file);
    if (content == Content::kPickle) return IsPickle(file);
    if (content != Content::kOther && content != Content::kCheckpoint)
      return WrongFile(file, "a checkpoint");
  }
  return Error(absl::StatusCode::kNotFound, "there is no checkpoint at '", prefix.string(),
               "': expected ", ManifestPath(prefix).string(),
               ", which static.save, SaveCheckpoint and lode train write");
}

absl::StatusOr<Manifest> UnsealManifest(const std::filesystem::path& path,
                                        const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(InputFile file, OpenAs(path, Content::kCheckpoint, "a checkpoint"));
  LODE_RETURN_IF_ERROR(CheckProgramSize(file.size(), limits));
  LODE_RETURN_IF_ERROR(file.Seek(kCheckpointMagic.size()));
  LODE_ASSIGN_OR_RETURN(const auto version, file.ReadNumber<uint32_t>());
  LODE_REQUIRE(version <= kFormatVersion, "its format is version ", version,
               ", but this Lode reads up to version ", kFormatVersion, "; use a newer Lode");
  LODE_ASSIGN_OR_RETURN(const auto size, file.ReadNumber<uint32_t>());
  LODE_ASSIGN_OR_RETURN(const auto crc, file.ReadNumber<uint32_t>());
  LODE_ASSIGN_OR_RETURN(const std::string bytes, file.ReadString(size));
  if (version == 0 || file.remaining() > 0 || ExtendCrc(0, bytes.data(), size) != crc) {
    return Damaged("it does not match its checksum");
  }
  google::protobuf::Arena arena;
  auto& manifest = *google::protobuf::Arena::CreateMessage<Manifest>(&arena);
  LODE_ASSIGN_OR_RETURN(const bool parsed, ParseWithinLimits(bytes, manifest, limits));
  if (!parsed) return Damaged("its manifest cannot be parsed");
  return manifest;
}

// Gives the piece's size in bytes.
absl::StatusOr<size_t> AddPiece(const proto::checkpoint::Piece& piece, size_t file, uint64_t offset,
                                StoredTensor& tensor) {
  const std::optional<DType> dtype = DTypeFromNumber(piece.dtype());
  LODE_REQUIRE(dtype, "it has the unknown dtype ", piece.dtype());
  const Shape shape(absl::MakeConstSpan(piece.dims().data(), piece.dims_size()));
  LODE_RETURN_IF_ERROR(ByteSize(*dtype, shape).status());
  const RowShare share = {piece.index(), piece.count()};
  LODE_REQUIRE(share.Suits(shape) && (share.whole() || piece.lod().empty()),
               "it cannot have a piece ", share.index, " of ", share.count);
  LODE_REQUIRE(tensor.pieces.empty() || (tensor.dtype == *dtype && tensor.shape == shape &&
                                         tensor.pieces[0].share.count == share.count),
               "its pieces differ in their dtype, shape or count");
  LoD::Levels levels;
  for (const auto& level : piece.lod()) {
    levels.emplace_back(level.offset().begin(), level.offset().end());
  }
  LODE_ASSIGN_OR_RETURN(tensor.lod, LoD::FromOffsets(std::move(levels)));
  LODE_RETURN_IF_ERROR(tensor.lod.CheckFits(shape));
  tensor.dtype = *dtype;
  tensor.shape = shape;
  tensor.pieces.push_back({share, file, offset, piece.crc(), piece.table_bytes()});
  LODE_REQUIRE(tensor.is_table() == (piece.table_bytes() > 0), "only some of it is a keyed table");
  if (tensor.is_table()) {
    LODE_REQUIRE(*dtype == DType::kFloat32 && shape.rank() == 2 && shape[0] == 0 &&
                     piece.table_bytes() <= INT64_MAX,
                 "a keyed table cannot be ", *dtype, " ", shape, " in ", piece.table_bytes(),
                 " bytes");
    return piece.table_bytes();
  }
  return ByteSize(*dtype, share.Of(shape));
}

absl::Status CheckComplete(std::vector<StoredPiece>& pieces) {
  std::ranges::sort(pieces, {}, [](const StoredPiece& piece) { return piece.share.index; });
  const int64_t count = pieces[0].share.count;
  LODE_REQUIRE(std::ssize(pieces) == count, "it has ", pieces.size(), " pieces, not ", count);
  for (int64_t i = 0; i < count; ++i) {
    LODE_REQUIRE(pieces[i].share.index == i, "it lacks piece ", i, " of ", count);
  }
  return absl::OkStatus();
}

absl::Status AddPart(const proto::checkpoint::Part& part, const std::filesystem::path& path,
                     CheckpointContents& contents) {
  if (!PathExists(path)) {
    return Error(absl::StatusCode::kNotFound,
                 "it is missing; a checkpoint's files must be copied and renamed together");
  }
  LODE_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  uint64_t offset = 0;
  for (const auto& piece : part.piece()) {
    const absl::StatusOr<size_t> bytes =
        AddPiece(piece, contents.files.size(), offset, contents.tensors[piece.name()]);
    LODE_RETURN_IF_ERROR(InContext(bytes.status(), "tensor '", piece.name(), "'"));
    LODE_RETURN_IF_ERROR(file.Expect(offset += *bytes));
  }
  if (offset != file.size()) return Damaged(Cat("it has ", file.size(), " bytes, not ", offset));
  contents.files.emplace_back(path, std::move(file));
  return absl::OkStatus();
}

}  // namespace

absl::Status Damaged(const std::string& how) {
  return Error(absl::StatusCode::kDataLoss, how,
               "; the file is damaged, so copy it again or use another checkpoint");
}

uint32_t ExtendCrc(uint32_t crc, const void* bytes, size_t size) {
  return crc32_z(crc, static_cast<const Bytef*>(bytes), size);
}

absl::StatusOr<std::string> SealManifest(const Manifest& manifest) {
  LODE_REQUIRE(manifest.ByteSizeLong() <= INT_MAX, "the program and notes exceed protobuf's 2 GB");
  const std::string bytes = manifest.SerializeAsString();
  const uint32_t header[] = {LeastVersionFor(manifest), static_cast<uint32_t>(bytes.size()),
                             ExtendCrc(0, bytes.data(), bytes.size())};
  return std::string(kCheckpointMagic)
      .append(reinterpret_cast<const char*>(header), sizeof header)
      .append(bytes);
}

absl::StatusOr<Manifest> ReadManifest(const std::filesystem::path& prefix,
                                      const LoadLimits& limits) {
  const std::filesystem::path path = ManifestPath(prefix);
  if (!PathExists(path)) return NoCheckpoint(prefix);
  if (ContentOfFile(path) == Content::kPickle) return IsPickle(path);
  absl::StatusOr<Manifest> manifest = UnsealManifest(path, limits);
  LODE_RETURN_IF_ERROR(InContext(manifest.status(), path.string()));
  return manifest;
}

absl::StatusOr<CheckpointContents> OpenContents(const std::filesystem::path& prefix,
                                                const Manifest& manifest) {
  CheckpointContents contents;
  const std::string name = ManifestPath(prefix);
  for (int i = 0; i < manifest.part_size(); ++i) {
    LODE_REQUIRE(manifest.part(i).number() == i, name, ": part ", i, " has the number ",
                 manifest.part(i).number());
    const std::filesystem::path path = GenerationPath(prefix, manifest.generation(), Cat(i));
    const absl::Status added = AddPart(manifest.part(i), path, contents);
    // Values may begin with any bytes, so only a file that does not fit is guessed at.
    if (absl::IsDataLoss(added) && ContentOfFile(path) == Content::kStandIn) {
      return WrongFile(path, "a checkpoint's values");
    }
    LODE_RETURN_IF_ERROR(InContext(added, path.string()));
  }
  for (auto& [key, tensor] : contents.tensors) {
    LODE_RETURN_IF_ERROR(InContext(CheckComplete(tensor.pieces), name, ": tensor '", key, "'"));
  }
  return contents;
}

}  // namespace lode::internal
