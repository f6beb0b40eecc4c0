#include "tools/cli/train/examples.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "framework/base/status.h"
#include "tools/cli/requests.h"
#include "tools/cli/train/joiner.h"

namespace lode::cli {

absl::StatusOr<Examples> Examples::Open(const std::string& path, const Program& program,
                                        int64_t max_request_size) {
  LineReader reader;
  LODE_RETURN_IF_ERROR(reader.Open(path, max_request_size));
  std::error_code ignored;
  const bool is_pipe = path == "-" || !std::filesystem::is_regular_file(path, ignored);
  Examples examples(path, program, max_request_size);
  examples.file_.reset(is_pipe ? std::tmpfile() : std::fopen(path.c_str(), "rbe"));
  std::FILE* file = examples.file_.get();
  const auto failure = [&] {
    return Invalid(is_pipe ? "cannot copy '" : "cannot read '", path,
                   is_pipe ? "' to a temporary file: " : "': ", std::strerror(errno));
  };
  if (file == nullptr) return failure();
  for (uint64_t copied = 0;;) {
    const absl::StatusOr<std::optional<std::string_view>> next = reader.Next([] {});
    if (absl::IsResourceExhausted(next.status()))
      return InContext(next.status(), path, ", line ", reader.line_number());
    LODE_ASSIGN_OR_RETURN(const std::optional<std::string_view> line, next);
    if (!line) break;
    examples.lines_.push_back(
        {reader.line_number(), is_pipe ? copied : reader.OffsetOf(*line), line->size()});
    if (is_pipe && std::fwrite(line->data(), line->size(), 1, file) != 1) return failure();
    copied += line->size();
  }
  if (is_pipe && std::fflush(file) != 0) return failure();
  LODE_REQUIRE(examples.size() > 0, "'", path,
               R"(' has no examples; each is {"feeds": {NAME: TENSOR}} on one line)");
  return examples;
}

absl::StatusOr<TensorMap> Examples::Batch(absl::Span<const int64_t> examples,
                                          const std::vector<VarDesc>& feeds) {
  std::vector<Joiner> joiners(feeds.begin(), feeds.end());
  for (const int64_t example : examples) {
    const absl::Status added = [&] {
      LODE_ASSIGN_OR_RETURN(const TensorMap given, Read(lines_[example]));
      for (Joiner& joiner : joiners)
        LODE_RETURN_IF_ERROR(joiner.Add(given, lines_[example].number));
      return absl::OkStatus();
    }();
    if (!added.ok()) return InContext(added, Where({example}));
  }
  TensorMap batch;
  for (size_t i = 0; i < feeds.size(); ++i) {
    LODE_ASSIGN_OR_RETURN(batch[feeds[i].name], joiners[i].Join());
  }
  return batch;
}

std::string Examples::Where(absl::Span<const int64_t> examples) const {
  constexpr size_t kShown = 16;
  std::string text = path_ == "-" ? "standard input" : path_;
  for (const int64_t& example : examples.subspan(0, kShown)) {
    const char* lead = &example != examples.data() ? "" : examples.size() > 1 ? "lines " : "line ";
    text += Cat(", ", lead, lines_[example].number);
  }
  return examples.size() > kShown ? Cat(text, " and ", examples.size() - kShown, " more") : text;
}

absl::StatusOr<TensorMap> Examples::Read(const Line& line) {
  text_.resize(line.size);
  for (size_t done = 0; done < line.size;) {
    const ssize_t count = pread(fileno(file_.get()), &text_[done], line.size - done,
                                static_cast<off_t>(line.offset + done));
    LODE_REQUIRE(count > 0, "cannot read it: ",
                 count == 0 ? "the file has become shorter" : std::strerror(errno));
    done += count;
  }
  LODE_ASSIGN_OR_RETURN(const Json request, ParseJson(parser_, text_));
  return FeedsOfRequest(request, *program_, FolderOfRequests(path_), max_request_size_);
}

}  // namespace lode::cli
