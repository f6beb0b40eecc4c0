#include "tools/cli/input.h"

#include <filesystem>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "framework/base/status.h"
#include "framework/data/row_reader.h"
#include "framework/io/content.h"

namespace lode::cli {
namespace {

std::string_view Unindented(std::string_view head) {
  return head.substr(std::min(head.find_first_not_of(" \t\r\n\xef\xbb\xbf"), head.size()));
}

// None if these first bytes do not tell. `spec` is null if no rows could feed the program.
std::optional<bool> BeginsAsRows(std::string_view head, const data::RowSpec* spec) {
  if (head.starts_with(data::kGzipMagic)) return true;
  const std::string_view text = Unindented(head);
  const size_t key = text.find("\"feeds\"");  // Unless it is a quoted name in a header.
  const bool has_request = key != text.npos && text.rfind('{', key) != text.npos;
  if (text.starts_with('{') || has_request || text.find('\0') != text.npos) return false;
  if (spec != nullptr && data::ShowsLayout(head, *spec)) return true;
  if (text.starts_with('[') || text.find('{') != text.npos) return false;
  return std::nullopt;
}

// A bad first line costs requests only that line, so what is neither is taken for requests, unless
// it has the look of a table. Then the reader of data files says better what is wrong.
absl::StatusOr<bool> HoldsRows(const std::string& path, data::DataFile& file,
                               const data::RowSpec* spec, bool serves) {
  constexpr size_t kEnough = 1 << 16;
  constexpr int kPatienceMs = 1000;  // The sender of a bad request may be waiting for its answer.
  for (const char* suffix : {".csv", ".tsv"}) {
    if (absl::EndsWithIgnoreCase(path, suffix) && !Unindented(file.head()).starts_with('{'))
      return true;
  }
  for (bool more = true; more;) {
    if (const std::optional<bool> verdict = BeginsAsRows(file.head(), spec)) return *verdict;
    if (file.head().size() >= kEnough) break;
    const bool may_wait = !serves || Unindented(file.head()).empty();
    LODE_ASSIGN_OR_RETURN(more, file.Peek(may_wait ? -1 : kPatienceMs));
  }
  const std::string_view text = Unindented(file.head());
  const std::string_view line = text.substr(0, text.find('\n'));
  return GuessContent(text) == Content::kOther && Unindented(text.substr(line.size())).size() > 0 &&
         line.find_first_of("\t,;|0123456789") != line.npos;
}

}  // namespace

absl::StatusOr<Input> OpenInput(const std::vector<std::string>& paths, const Flags& flags,
                                const Program& program, const std::vector<VarDesc>& needed,
                                const data::Batching& batching) {
  data::ReadOptions options = flags.read_options;
  if (options.format == "json") {
    LODE_REQUIRE(paths.size() == 1, "requests in JSON must come as one file or pipe");
    return Input();
  }
  if (options.format == "tsv") {
    options.format = "csv";
    if (options.separator.empty()) options.separator = "tab";
  }
  options.max_row_size = flags.max_request_size;
  options.are_flags = true;
  absl::StatusOr<data::RowSpec> spec = data::MakeRowSpec(options, needed, program.feeds);

  std::shared_ptr<data::DataFile> file;
  const absl::StatusOr<std::vector<std::string>> listed = data::ListFiles(paths);
  if (paths.size() == 1 && listed.value_or(paths) == paths && options.format.empty() &&
      options.columns.empty() && options.separator.empty() && options.skip_lines == 0) {
    file = data::DataFile::Open(paths[0]).value_or(nullptr);
    if (file == nullptr) return Input();  // The reader of requests says why.
    const absl::StatusOr<bool> holds_rows =
        HoldsRows(paths[0], *file, spec.ok() ? &*spec : nullptr, batching.serves);
    if (!holds_rows.value_or(false)) return Input{.pipe = file->is_stream() ? file : nullptr};
  }
  LODE_RETURN_IF_ERROR(spec.status());
  LODE_ASSIGN_OR_RETURN(auto dataset, data::Dataset::Open(paths, *std::move(spec), batching, file));
  return Input{.dataset = std::move(dataset)};
}

}  // namespace lode::cli
