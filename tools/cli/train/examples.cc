#include "tools/cli/train/examples.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "framework/base/status.h"
#include "tools/cli/requests.h"
#include "tools/cli/train/joiner.h"

namespace lode::cli {

absl::StatusOr<Examples> Examples::Open(const std::string& path, const Program& program,
                                        int64_t max_request_size, const data::DataFile* pipe) {
  Examples examples(path, program, max_request_size);
  LODE_ASSIGN_OR_RETURN(std::optional<Archive> archive, Archive::Open(path, max_request_size));
  if (archive) {
    absl::StatusOr<TensorMap> arrays = archive->Feeds(program, /*outputs=*/{});
    if (!arrays.ok()) return InContext(arrays.status(), path);
    examples.arrays_ = *std::move(arrays);
    LODE_RETURN_IF_ERROR(InContext(examples.CountRows(), path));
  } else {
    LODE_RETURN_IF_ERROR(examples.FindRequests(pipe));
  }
  LODE_REQUIRE(examples.size() > 0, "'", path,
               R"(' has no examples; each is {"feeds": {NAME: TENSOR}})");
  return examples;
}

absl::Status Examples::FindRequests(const data::DataFile* pipe) {
  RequestReader reader;
  LODE_RETURN_IF_ERROR(reader.Open(path_, max_request_size_, pipe));
  const bool is_pipe = IsStream(PathOfInput(path_));
  file_ =
      is_pipe ? CreateUnnamedFile(TemporaryFolder()) : OpenFile(std::fopen(path_.c_str(), "rbe"));
  const auto failure = [&] {
    return Invalid(is_pipe ? "cannot copy '" : "cannot read '", path_,
                   is_pipe ? "' to a temporary file: " : "': ", std::strerror(errno));
  };
  if (file_ == nullptr) return failure();
  by_line_ = true;
  for (uint64_t copied = 0;;) {
    LODE_ASSIGN_OR_RETURN(const std::optional<RequestReader::Request> request, reader.Next([] {}));
    if (!request) break;
    if (!request->text.ok())
      return InContext(request->text.status(), path_, ", line ", request->line);
    const std::string_view text = *request->text;
    by_line_ &= request->index_on_line == 0;
    extents_.push_back(is_pipe
                           ? Extent{request->line, copied, text.size()}
                           : Extent{request->line, request->begin, request->end - request->begin});
    if (is_pipe && std::fwrite(text.data(), text.size(), 1, file_.get()) != 1) return failure();
    copied += text.size();
  }
  size_ = std::ssize(extents_);
  return is_pipe && std::fflush(file_.get()) != 0 ? failure() : absl::OkStatus();
}

absl::Status Examples::CountRows() {
  const std::string* counted = nullptr;
  for (const auto& [name, array] : *arrays_) {
    if (IsSetting(*program_->FindVar(name), array)) continue;
    const int64_t count = array.lod().empty() ? array.shape()[0] : std::ssize(array.lod()[0]) - 1;
    LODE_REQUIRE(counted == nullptr || count == size_, "'", name, "' has ", count,
                 " examples, but '", *counted, "' has ", size_);
    counted = &name;
    size_ = count;
  }
  if (counted == nullptr) size_ = arrays_->empty() ? 0 : 1;
  for (const auto& [name, array] : *arrays_) {
    const VarDesc& feed = *program_->FindVar(name);
    LODE_REQUIRE(size_ <= 1 || !IsSetting(feed, array) || array.shape().rank() == 0 ||
                     array.shape()[0] != size_,
                 "'", name, "' has a row for each example, but as ", feed,
                 " it cannot be cut into batches; declare its first size as -1");
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorMap> Examples::Batch(absl::Span<const int64_t> examples,
                                          const std::vector<VarDesc>& feeds) {
  std::vector<Joiner> joiners(feeds.begin(), feeds.end());
  for (const int64_t example : examples) {
    const absl::Status added = [&] {
      LODE_ASSIGN_OR_RETURN(const TensorMap given, Read(example));
      const std::string label = absl::StrCat(noun(), " ", NumberOf(example));
      for (Joiner& joiner : joiners) LODE_RETURN_IF_ERROR(joiner.Add(given, label));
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
    const std::string lead = Cat(noun(), examples.size() > 1 ? "s " : " ");
    text += Cat(", ", &example == examples.data() ? lead : "", NumberOf(example));
  }
  return examples.size() > kShown ? Cat(text, " and ", examples.size() - kShown, " more") : text;
}

absl::StatusOr<TensorMap> Examples::Read(int64_t example) {
  if (arrays_) {
    TensorMap feeds = *arrays_;
    for (auto& [name, value] : feeds) {
      if (IsSetting(*program_->FindVar(name), value)) continue;
      LODE_ASSIGN_OR_RETURN(value, ExampleOf(value, example));
    }
    return feeds;
  }
  const Extent& extent = extents_[example];
  text_.resize(extent.size);
  for (size_t done = 0; done < extent.size;) {
    const ssize_t count = pread(fileno(file_.get()), &text_[done], extent.size - done,
                                static_cast<off_t>(extent.offset + done));
    LODE_REQUIRE(count > 0, "cannot read it: ",
                 count == 0 ? "the file has become shorter" : std::strerror(errno));
    done += count;
  }
  LODE_ASSIGN_OR_RETURN(const Json request, ParseJson(parser_, text_));
  return FeedsOfRequest(request, *program_, files_, max_request_size_);
}

}  // namespace lode::cli
