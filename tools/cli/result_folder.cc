#include "tools/cli/result_folder.h"

#include <functional>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "framework/base/status.h"
#include "framework/io/content.h"
#include "framework/io/folder.h"
#include "tools/cli/formats/npy.h"
#include "tools/cli/overwrites.h"

namespace lode::cli {
namespace {

std::string ResultName(uint64_t request, uint64_t output) {
  return absl::StrFormat("%06d-out%d.npy", request, output);
}

bool IsNamedAsResult(const std::filesystem::path& file) {
  const std::pair<std::string, std::string> numbers = absl::StrSplit(file.stem().string(), "-out");
  uint64_t request = 0;
  uint64_t output = 0;
  return absl::SimpleAtoi(numbers.first, &request) && absl::SimpleAtoi(numbers.second, &output) &&
         file.filename() == ResultName(request, output);
}

// The files of feeds that are, or lead to, a file with the name of a result.
std::vector<std::filesystem::path> ResultsThatAreFed(const Flags& flags, const Program& program,
                                                     Requests& requests) {
  if (requests.are_rows()) return {};
  std::set<std::filesystem::path> fed;
  const auto add = [&](Requests& from) {
    for (const std::filesystem::path& file : from.Files()) {
      std::error_code ignored;
      if (IsNamedAsResult(file) || IsNamedAsResult(std::filesystem::canonical(file, ignored))) {
        fed.insert(file);
      }
    }
  };
  add(requests);
  Flags again = flags;
  again.input = PathOfInput(flags.input);
  if (std::error_code ignored; std::filesystem::is_regular_file(again.input, ignored)) {
    for (Requests all(again, program); all.Next();) add(all);
  }
  return {fed.begin(), fed.end()};
}

}  // namespace

absl::StatusOr<std::set<std::filesystem::path>> ClearResults(const Flags& flags,
                                                             const Session& session,
                                                             Requests& requests) {
  RemoveLeftovers(flags.out);
  std::vector<std::filesystem::path> earlier = EntriesOf(flags.out);
  std::erase_if(earlier, std::not_fn(IsNamedAsResult));
  std::set<std::filesystem::path> removed;
  if (earlier.empty()) return removed;
  OverwriteCheck check(flags, session.model_files);
  for (const std::filesystem::path& file : earlier) {
    LODE_RETURN_IF_ERROR(check.SparesInputs("--out", file));
  }
  for (const std::filesystem::path& file : ResultsThatAreFed(flags, session.program, requests)) {
    std::error_code ignored;
    for (const std::filesystem::path& name : {file, std::filesystem::canonical(file, ignored)}) {
      LODE_REQUIRE(!IsNamedAsResult(name) || !SameFile(name, flags.out / name.filename()),
                   "--out would remove the feed in ", file.string(), "; name another folder");
    }
  }
  for (const std::filesystem::path& file : earlier) {
    std::error_code error;
    if (ContentOfFile(file) == Content::kNpy) std::filesystem::remove(file, error);
    LODE_REQUIRE(!error, "cannot remove the earlier result ", file.string(), ": ", error.message());
    removed.insert(file.filename());
  }
  return removed;
}

absl::Status CheckReadsNoReplacement(const Flags& flags,
                                     const std::set<std::filesystem::path>& removed,
                                     Requests& request) {
  if (removed.empty()) return absl::OkStatus();
  for (const std::filesystem::path& file : request.Files()) {
    LODE_REQUIRE(
        !removed.contains(file.filename()) || !SameFile(file, flags.out / file.filename()),
        file.string(),
        " was a result of an earlier run, which --out has replaced; write to another folder");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> WriteResults(const std::string& folder, int64_t request,
                                                      const std::vector<Tensor>& outputs) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(folder, error);
  LODE_REQUIRE(!error, "cannot write to ", folder, ": ", error.message());
  std::vector<std::string> files;
  for (const Tensor& output : outputs) {
    files.push_back(absolute / ResultName(request, files.size()));
    LODE_RETURN_IF_ERROR(WriteNpy(files.back(), output));
  }
  return files;
}

}  // namespace lode::cli
