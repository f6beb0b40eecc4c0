// check_cases FOLDER PLACE: does `lode check` on each N.pdmodel under a folder, with the N.jsonl
// beside it. All run in one process, because starting CUDA takes far longer than a case does.

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <vector>

#include "framework/base/status.h"
#include "framework/device/backend.h"
#include "tools/cli/commands.h"

namespace lode {
namespace {

namespace fs = std::filesystem;

absl::Status CheckCases(const fs::path& folder, const std::string& place) {
  LODE_ASSIGN_OR_RETURN(const Place where, ParsePlace(place));
  LODE_REQUIRE(fs::is_directory(folder), "there is no folder ", folder.string());
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".jsonl") files.push_back(entry.path());
  }
  LODE_REQUIRE(!files.empty(), folder.string(), " has no cases");
  std::sort(files.begin(), files.end());

  std::string failed;
  for (const fs::path& file : files) {
    std::cout << file.string() << '\n' << std::flush;
    cli::Flags flags;
    flags.model = fs::path(file).replace_extension(".pdmodel");
    flags.input = file;
    flags.place = place;
    const absl::Status verdict = cli::CheckCommand(flags);
    if (verdict.ok()) continue;
    if (!verdict.message().empty()) std::cout << "FAIL  " << verdict.message() << '\n';
    failed += Cat(" ", fs::relative(file, folder).string());
    if (!where.is_gpu()) continue;
    // A GPU that a kernel has crashed would fail all the rest, and hide which was at fault.
    LODE_ASSIGN_OR_RETURN(Backend * backend, GpuBackend(where.index));
    LODE_RETURN_IF_ERROR(InContext(backend->Synchronize(where.index), "stopping after", failed));
  }
  LODE_REQUIRE(failed.empty(), "these failed:", failed);
  std::cout << "All " << files.size() << " files of cases passed.\n";
  return absl::OkStatus();
}

}  // namespace

void cli::PrintError(const absl::Status& error) {
  std::cerr << "check_cases: " << error.message() << '\n';
}

}  // namespace lode

int main(int argc, char** argv) {
  const absl::Status status = argc == 3 ? lode::CheckCases(argv[1], argv[2])
                                        : lode::Invalid("usage: check_cases FOLDER PLACE");
  if (!status.ok()) lode::cli::PrintError(status);
  return status.ok() ? 0 : 1;
}
