#include <iostream>

#include "framework/base/status.h"
#include "tools/cli/formats/json_writer.h"
#include "tools/cli/formats/text.h"
#include "tools/cli/requests.h"
#include "tools/cli/result_folder.h"
#include "tools/cli/session.h"

namespace lode::cli {
namespace {

// Prints one result for each request.
class ResultPrinter {
 public:
  ResultPrinter(const Flags& flags, const std::vector<std::string>& names)
      : flags_(flags), names_(names) {}

  void Print(const std::string& label, const absl::StatusOr<std::vector<Tensor>>& outputs) {
    const absl::StatusOr<std::vector<std::string>> files =
        outputs.ok() ? WriteFiles(*outputs) : outputs.status();
    ++count_;
    failed_ |= !files.ok();
    if (!files.ok() && flags_.json) {
      JsonLine(std::cout).Key("error").String(Cat(files.status().message()));
    } else if (!files.ok()) {
      PrintRequestError(label, files.status());
    } else if (flags_.json) {
      PrintJson(*outputs, *files);
    } else {
      PrintText(label, *outputs, *files);
    }
  }

  int64_t count() const { return count_; }
  bool failed() const { return failed_; }

 private:
  absl::StatusOr<std::vector<std::string>> WriteFiles(const std::vector<Tensor>& outputs) const {
    if (flags_.out.empty()) return std::vector<std::string>();
    return WriteResults(flags_.out, count_, outputs);
  }

  void PrintJson(const std::vector<Tensor>& outputs, const std::vector<std::string>& files) const {
    JsonLine json(std::cout);
    json.Key("outputs").BeginList();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& output = outputs[i];
      json.BeginObject().Key("name").String(names_[i]);
      json.Key("dtype").String(DTypeName(output.dtype()));
      json.Key("shape").Integers(output.shape().dims());
      json.Key("lod").BeginList();
      for (int level = 0; level < output.lod().levels(); ++level)
        json.Integers(output.lod()[level]);
      json.End();
      if (files.empty()) {
        json.Key("data").Elements(output);
      } else {
        json.Key("file").String(files[i]);
      }
      json.End();
    }
  }

  void PrintText(const std::string& label, const std::vector<Tensor>& outputs,
                 const std::vector<std::string>& files) const {
    if (!label.empty()) std::cout << "# " << label << '\n';
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::cout << names_[i] << ": " << outputs[i] << '\n';
      if (files.empty()) {
        PrintElements(outputs[i], std::cout);
      } else {
        std::cout << "  " << files[i] << '\n';
      }
    }
    std::cout.flush();
  }

  const Flags& flags_;
  const std::vector<std::string>& names_;
  int64_t count_ = 0;
  bool failed_ = false;
};

// On a GPU it keeps one request in flight while the next is read, staged and uploaded.
class Pipeline {
 public:
  Pipeline(Session& session, ResultPrinter& printer) : session_(session), printer_(printer) {}

  void Add(std::string label, const absl::StatusOr<TensorMap>& feeds) {
    Scope& scope = *session_.scope;
    if (!feeds.ok()) {
      Drain();
      printer_.Print(label, feeds.status());
    } else if (overlap_) {
      PendingRun started = session_.plan.Start(scope, *feeds);
      Drain();
      pending_ = std::move(started);
      pending_label_ = std::move(label);
    } else {
      // A program that writes its scope must finish one request before the next reads it.
      const uint64_t version = scope.version();
      const absl::StatusOr<std::vector<Tensor>> outputs = session_.plan.Run(scope, *feeds);
      overlap_ = session_.plan.uses_gpu() && outputs.ok() && scope.version() == version;
      printer_.Print(label, outputs);
    }
  }

  void Drain() {
    if (pending_) printer_.Print(pending_label_, pending_->Finish());
    pending_.reset();
  }

 private:
  Session& session_;
  ResultPrinter& printer_;
  bool overlap_ = false;
  std::optional<PendingRun> pending_;
  std::string pending_label_;
};

}  // namespace

absl::Status RunCommand(const Flags& flags) {
  LODE_ASSIGN_OR_RETURN(Session session, Session::Open(flags));
  ResultPrinter printer(flags, session.plan.fetches());
  Pipeline pipeline(session, printer);
  Requests requests(flags, session.program, &session.plan);
  bool more = requests.Next();
  LODE_RETURN_IF_ERROR(requests.status());
  std::set<std::filesystem::path> removed;
  if (!flags.out.empty()) {
    LODE_ASSIGN_OR_RETURN(removed, ClearResults(flags, session, requests));
  }
  while (more) {
    const absl::Status readable = CheckReadsNoReplacement(flags, removed, requests);
    pipeline.Add(requests.Label(), readable.ok() ? requests.Feeds() : readable);
    // Whoever writes the next request may be waiting for the last result.
    more = std::cout && requests.Next([&] { pipeline.Drain(); });
  }
  pipeline.Drain();
  LODE_RETURN_IF_ERROR(requests.status());
  if (printer.count() == 0) WarnOnce(Cat("'", flags.input, "' has no requests, so nothing ran"));
  return printer.failed() ? AlreadyReported() : absl::OkStatus();
}

}  // namespace lode::cli
