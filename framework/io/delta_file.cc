#include "framework/io/delta_file.h"

#include <cstring>
#include <string_view>

#include "framework/base/status.h"
#include "framework/io/checkpoint/manifest.h"
#include "framework/io/content.h"
#include "framework/io/file.h"
#include "framework/io/folder.h"
#include "framework/io/load_limits.h"

namespace lode::internal {
namespace {

constexpr std::string_view kDeltaMagic = "LODEDLTA";
constexpr uint32_t kDeltaVersion = 1;

struct ChangeHead {
  uint64_t name_size;
  uint64_t payload_size;
  int64_t step_before;
  int64_t step_after;
  uint32_t fingerprint_before;
  uint32_t fingerprint_after;
  WeightChange::Kind kind;
  RowFormat format;
};
static_assert(sizeof(ChangeHead) == 48, "files hold it as it is, so it must have no padding");

absl::Status DamagedDelta() {
  return absl::DataLossError("the delta is damaged or cut short; copy it again");
}

absl::StatusOr<std::vector<WeightChange>> ParseChanges(const Memory& memory, size_t size) {
  std::vector<WeightChange> changes;
  for (size_t at = 0; at < size;) {
    ChangeHead head = {};
    if (size - at < sizeof head) return DamagedDelta();
    std::memcpy(&head, memory.bytes.get() + at, sizeof head);
    at += sizeof head;
    if (head.name_size > size - at || head.payload_size > size - at - head.name_size ||
        head.kind > WeightChange::Kind::kRows || head.format > RowFormat::kInt8) {
      return DamagedDelta();
    }
    const std::byte* name = memory.bytes.get() + at;
    changes.push_back({std::string(reinterpret_cast<const char*>(name), head.name_size),
                       {head.step_before, head.fingerprint_before},
                       {head.step_after, head.fingerprint_after},
                       head.kind,
                       head.format,
                       {memory.bytes, name + head.name_size},
                       head.payload_size});
    at += head.name_size + head.payload_size;
  }
  return changes;
}

}  // namespace

TableVersion VersionOfWeight(const Tensor& weight) {
  if (const KeyedTable* table = KeyedTable::Of(weight)) return table->version();
  return {0, ExtendCrc(0, weight.data(), weight.byte_size())};
}

bool IsDeltaFile(const std::filesystem::path& path) {
  absl::StatusOr<InputFile> file = InputFile::Open(path);
  return file.ok() && file->ReadString(kDeltaMagic.size()).value_or("") == kDeltaMagic;
}

absl::StatusOr<uint64_t> WriteDeltaFile(const std::filesystem::path& path,
                                        const std::vector<WeightChange>& changes) {
  RemoveLeftovers(path.parent_path());
  OutputFile file(path);
  file.Write(kDeltaMagic);
  file.WriteNumber(kDeltaVersion);
  uint32_t crc = 0;
  uint64_t total = kDeltaMagic.size() + sizeof kDeltaVersion + sizeof crc;
  const auto write = [&](const void* bytes, size_t size) {
    if (size > 0) crc = ExtendCrc(crc, bytes, size);
    file.Write(bytes, size);
    total += size;
  };
  for (const WeightChange& change : changes) {
    const ChangeHead head = {change.name.size(),
                             change.size,
                             change.before.step,
                             change.after.step,
                             change.before.fingerprint,
                             change.after.fingerprint,
                             change.kind,
                             change.format};
    write(&head, sizeof head);
    write(change.name.data(), change.name.size());
    write(change.payload.get(), change.size);
  }
  file.WriteNumber(crc);
  LODE_RETURN_IF_ERROR(file.Sync());
  LODE_RETURN_IF_ERROR(file.Commit());
  return total;
}

absl::StatusOr<std::vector<WeightChange>> ReadDeltaFile(const std::filesystem::path& path,
                                                        const LoadLimits& limits) {
  LODE_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  LODE_ASSIGN_OR_RETURN(const std::string head, ReadHead(file));
  if (!head.starts_with(kDeltaMagic)) return WrongContent(head, "a delta");
  LODE_RETURN_IF_ERROR(CheckWeightsSize(file.size(), limits));
  LODE_RETURN_IF_ERROR(file.Seek(kDeltaMagic.size()));
  LODE_ASSIGN_OR_RETURN(const auto version, file.ReadNumber<uint32_t>());
  LODE_REQUIRE(version == kDeltaVersion, "its format is version ", version,
               ", but this Lode reads version ", kDeltaVersion, "; use a newer Lode");
  LODE_RETURN_IF_ERROR(file.Expect(sizeof(uint32_t)));
  const size_t size = file.remaining() - sizeof(uint32_t);
  LODE_ASSIGN_OR_RETURN(const Memory memory, Allocate(CPUPlace(), size));
  LODE_RETURN_IF_ERROR(file.Read(memory.bytes.get(), size));
  LODE_ASSIGN_OR_RETURN(const auto crc, file.ReadNumber<uint32_t>());
  if (crc != ExtendCrc(0, memory.bytes.get(), size)) return DamagedDelta();
  return ParseChanges(memory, size);
}

}  // namespace lode::internal
