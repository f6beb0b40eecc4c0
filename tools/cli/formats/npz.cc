#include "tools/cli/formats/npz.h"

#include <minizip/unzip.h>

#include <algorithm>

#include "framework/base/status.h"
#include "framework/io/content.h"
#include "tools/cli/formats/npy.h"

namespace lode::cli {
namespace {

constexpr char kDamagedArchive[] = "the archive is damaged or truncated; copy or save it again";

}  // namespace

void NpzFile::Closer::operator()(void* archive) const { unzClose(archive); }

bool NpzFile::Seems(const std::string& path) {
  absl::StatusOr<InputFile> file = InputFile::Open(path);
  return file.ok() && file->ReadString(kZipMagic.size()).value_or("") == kZipMagic;
}

absl::StatusOr<NpzFile> NpzFile::Open(const std::string& path) {
  constexpr std::string_view kSuffix = ".npy";
  NpzFile file;
  file.archive_.reset(unzOpen64(path.c_str()));
  unzFile archive = file.archive_.get();
  LODE_REQUIRE(archive != nullptr, kDamagedArchive);
  std::string buffer(UINT16_MAX + 1, '\0');
  for (int next = unzGoToFirstFile(archive); next != UNZ_END_OF_LIST_OF_FILE;
       next = unzGoToNextFile(archive)) {
    unz64_file_pos position = {};
    LODE_REQUIRE(next == UNZ_OK && unzGetFilePos64(archive, &position) == UNZ_OK &&
                     unzGetCurrentFileInfo64(archive, nullptr, buffer.data(), buffer.size(),
                                             nullptr, 0, nullptr, 0) == UNZ_OK,
                 kDamagedArchive);
    std::string_view name = buffer.c_str();
    LODE_REQUIRE(name.ends_with(kSuffix), "it is a zip archive that holds '", name,
                 "', and so not the arrays that numpy.savez writes; unpack it first");
    name.remove_suffix(kSuffix.size());
    const std::pair<uint64_t, uint64_t> at = {position.pos_in_zip_directory, position.num_of_file};
    LODE_REQUIRE(file.positions_.emplace(name, at).second, "it holds '", name, "' twice");
  }
  return file;
}

std::vector<std::string> NpzFile::Names() const {
  std::vector<std::string> names;
  names.reserve(positions_.size());
  for (const auto& [name, position] : positions_) names.push_back(name);
  return names;
}

absl::StatusOr<Tensor> NpzFile::Read(const std::string& name, std::optional<DType> dtype,
                                     int64_t room) {
  unzFile archive = archive_.get();
  const unz64_file_pos position = {positions_.at(name).first, positions_.at(name).second};
  unz_file_info64 info = {};
  LODE_REQUIRE(
      unzGoToFilePos64(archive, &position) == UNZ_OK &&
          unzGetCurrentFileInfo64(archive, &info, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK &&
          unzOpenCurrentFile(archive) == UNZ_OK,
      kDamagedArchive);
  const auto read = [&](void* to, size_t bytes) {
    constexpr size_t kMostAtOnce = 1 << 30;
    for (size_t done = 0; done < bytes;) {
      const int count = unzReadCurrentFile(archive, static_cast<char*>(to) + done,
                                           std::min(bytes - done, kMostAtOnce));
      LODE_REQUIRE(count > 0, kDamagedArchive);
      done += count;
    }
    return absl::OkStatus();
  };
  absl::StatusOr<Tensor> tensor = ReadNpyFrom(read, info.uncompressed_size, dtype, room);
  // Closing compares the checksum, but only of a member that was read to its end.
  const bool ended = unzeof(archive) == 1;
  const bool sound = unzCloseCurrentFile(archive) == UNZ_OK;
  LODE_REQUIRE(sound && (ended || !tensor.ok()), kDamagedArchive);
  return tensor;
}

}  // namespace lode::cli
