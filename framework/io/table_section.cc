#include "framework/io/table_section.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

#include "framework/base/status.h"
#include "framework/io/checkpoint/manifest.h"
#include "framework/io/load_limits.h"
#include "framework/table/growing_table.h"
#include "framework/table/packed_table.h"

namespace lode::internal {
namespace {

// A record starts with four zeros, so this cannot be taken for the next one.
constexpr std::string_view kTableMagic = "LODETBL1";

std::string LastSystemError() { return std::generic_category().message(errno); }

// A file system that can will share the blocks of the two files.
absl::Status CopyFileRange(int from, off_t start, size_t size, int to) {
  const auto last_change = [&] {
    struct stat status = {};
    fstat(from, &status);
    return std::tuple(status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  };
  const auto before = last_change();
  while (size > 0) {
    ssize_t copied = copy_file_range(from, &start, to, nullptr, size, 0);
    if (copied < 0) copied = sendfile(to, from, &start, size);  // It crosses file systems.
    if (copied == 0) break;
    LODE_REQUIRE(copied > 0 || errno == EINTR, LastSystemError());
    if (copied > 0) size -= copied;
  }
  LODE_REQUIRE(size == 0 && last_change() == before, "the file was written to meanwhile");
  return absl::OkStatus();
}

// Maps a copy that has no name. A mapping of the file itself would give other rows, or kill the
// process, as soon as someone wrote over that file.
absl::StatusOr<std::shared_ptr<const std::byte>> MapPrivateCopy(const InputFile& file, size_t size,
                                                                std::filesystem::path folder) {
  OpenFile unnamed = CreateUnnamedFile(folder);
  // Not /tmp, which is often in memory.
  if (unnamed == nullptr) unnamed = CreateUnnamedFile(folder = TemporaryFolder("/var/tmp"));
  LODE_REQUIRE(unnamed != nullptr, "cannot make a file for its rows beside the model or in ",
               folder.string(), ": ", LastSystemError(), "; set TMPDIR to a folder on a disk");
  const int copy = fileno(unnamed.get());
  constexpr size_t kBlock = 64 << 10;  // Only whole blocks can be shared.
  const size_t start = file.size() - file.remaining();
  const size_t lead = start % kBlock;
  const size_t total = lead + size;
  LODE_RETURN_IF_ERROR(
      InContext(CopyFileRange(file.descriptor(), static_cast<off_t>(start - lead), total, copy),
                "cannot copy its ", size, " bytes into ", folder.empty() ? "." : folder.string()));
  void* mapping = mmap(nullptr, total, PROT_READ, MAP_SHARED, copy, 0);
  LODE_REQUIRE(mapping != MAP_FAILED, "cannot map its rows: ", LastSystemError());
  madvise(mapping, total, MADV_RANDOM);
  const std::shared_ptr<void> owner(mapping, [total](void* pages) { munmap(pages, total); });
  return std::shared_ptr<const std::byte>(owner, static_cast<const std::byte*>(mapping) + lead);
}

// A piece at a time, so that the process never holds them all.
uint32_t CrcOfMapped(const std::byte* bytes, size_t size) {
  constexpr size_t kPiece = 4 << 20;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  uint32_t crc = 0;
  for (size_t done = 0; done < size; done += kPiece) {
    const size_t count = std::min(kPiece, size - done);
    const size_t lead = reinterpret_cast<uintptr_t>(bytes + done) % page;
    void* pages = const_cast<std::byte*>(bytes + done - lead);
    madvise(pages, lead + count, MADV_WILLNEED);
    crc = ExtendCrc(crc, bytes + done, count);
    madvise(pages, lead + count, MADV_DONTNEED);
  }
  return crc;
}

absl::Status CheckCrcOfRows(InputFile& file, uint32_t crc) {
  LODE_ASSIGN_OR_RETURN(const auto saved, file.ReadNumber<uint32_t>());
  if (saved == crc) return absl::OkStatus();
  return absl::DataLossError(
      "its rows fail their checksum, so the file is damaged; copy or export it again");
}

absl::StatusOr<PackedRows> ReadPackedRows(InputFile& file, const TableReading& how,
                                          uint64_t& loaded) {
  const uint64_t start = file.size() - file.remaining();
  LODE_ASSIGN_OR_RETURN(const auto header, file.ReadNumber<PackedHeader>());
  LODE_RETURN_IF_ERROR(header.Check());
  const size_t size = header.total_bytes();
  LODE_RETURN_IF_ERROR(file.Seek(start));
  LODE_RETURN_IF_ERROR(file.Expect(size));
  if (how.versions_only && header.was_fixed == 0) {
    LODE_RETURN_IF_ERROR(file.Seek(start + size));
    LODE_RETURN_IF_ERROR(file.ReadNumber<uint32_t>().status());
    return PackedRows::Pack({header, {}, header.format, [](KeyedTable::RowVisitor) {}});
  }
  if (how.limits.map_tables) {
    LODE_ASSIGN_OR_RETURN(auto bytes, MapPrivateCopy(file, size, how.folder));
    LODE_RETURN_IF_ERROR(file.Seek(start + size));
    LODE_RETURN_IF_ERROR(CheckCrcOfRows(file, CrcOfMapped(bytes.get(), size)));
    return PackedRows::Open(std::move(bytes), size, /*mapped=*/true);
  }
  constexpr char kTooLarge[] = "it does not fit in memory, but map_tables serves it from disk";
  LODE_RETURN_IF_ERROR(InContext(CheckWeightsSize(loaded += size, how.limits), kTooLarge));
  const absl::StatusOr<Memory> memory = Allocate(CPUPlace(), size);
  if (!memory.ok()) return absl::ResourceExhaustedError(kTooLarge);
  LODE_RETURN_IF_ERROR(file.Read(memory->bytes.get(), size));
  LODE_RETURN_IF_ERROR(CheckCrcOfRows(file, ExtendCrc(0, memory->bytes.get(), size)));
  return PackedRows::Open(memory->bytes, size);
}

}  // namespace

absl::Status WriteTableSection(const KeyedTable& table, OutputFile& file) {
  LODE_RETURN_IF_ERROR(CheckWholeTable(table));
  file.Write(kTableMagic);
  uint32_t crc = 0;
  LODE_RETURN_IF_ERROR(UnlessOutOfMemory([&] {
    return WritePackedRows(
        RowSource::Of(table, table.format()), [&](const void* bytes, size_t size) {
          if (size > 0)
            crc = ExtendCrc(crc, bytes, size);  // Given a null pointer, zlib starts again.
          file.Write(bytes, size);
        });
  }));
  file.WriteNumber(crc);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ReadTableSection(InputFile& file, Tensor record, const TableReading& how,
                                        uint64_t& loaded) {
  if (record.numel() != 0 || file.remaining() < kTableMagic.size()) return record;
  const uint64_t start = file.size() - file.remaining();
  LODE_ASSIGN_OR_RETURN(const std::string magic, file.ReadString(kTableMagic.size()));
  if (magic != kTableMagic) {
    LODE_RETURN_IF_ERROR(file.Seek(start));
    return record;
  }
  LODE_ASSIGN_OR_RETURN(PackedRows rows, ReadPackedRows(file, how, loaded));
  Tensor table = PackedTable::TensorOf(std::move(rows));
  LODE_REQUIRE(table.dtype() == record.dtype() && table.shape() == record.shape(),
               "its rows are of ", table, ", but it is declared as ", record,
               "; the file is damaged");
  return table;
}

}  // namespace lode::internal
