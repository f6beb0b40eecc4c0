// A keyed table in a weights file, where its rows follow the record of its empty tensor.
#pragma once

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"
#include "framework/io/file.h"
#include "framework/io/model.h"
#include "framework/table/keyed_table.h"

namespace lode {

// How the tables of a weights file are read.
struct TableReading {
  LoadLimits limits = {};
  std::filesystem::path folder = {};  // Of the file. A table that is mapped is copied there.
  bool versions_only = false;         // Leaves out the rows, unless the table was a fixed one.
};

namespace internal {

absl::Status WriteTableSection(const KeyedTable& table, OutputFile& file);

// Gives `record` itself unless a table comes next. `loaded` counts the bytes taken of memory.
absl::StatusOr<Tensor> ReadTableSection(InputFile& file, Tensor record, const TableReading& how,
                                        uint64_t& loaded);

}  // namespace internal
}  // namespace lode
