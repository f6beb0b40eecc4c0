#include "tools/cli/train/cursor.h"

#include <sstream>

#include "framework/base/status.h"
#include "tools/cli/formats/json_tensor.h"
#include "tools/cli/formats/json_writer.h"

namespace lode::cli {

std::optional<int64_t> Cursor::StepsAfter(int64_t epochs, int64_t batch) const {
  if (epochs <= epochs_) return steps_;
  if (examples_ == kUncounted) return std::nullopt;
  const auto steps_for = [&](int64_t examples) { return (examples + batch - 1) / batch; };
  return steps_ + steps_for(examples_ - taken_) + (epochs - epochs_ - 1) * steps_for(examples_);
}

void Cursor::Advance(Batches& from, const Batch& batch) {
  if (taken_ == 0) first_example_ = from.HashOfFirstExample(batch);
  ++steps_;
  epochs_ += batch.ends_epoch;
  taken_ = batch.ends_epoch ? 0 : taken_ + batch.examples;
}

absl::Status Cursor::CheckSameData(Batches& batches) const {
  if (first_example_.empty()) return absl::OkStatus();
  batches.Seek(first_example_epoch_, 0);
  LODE_ASSIGN_OR_RETURN(const Batch batch, batches.Next());
  const std::string first = batches.HashOfFirstExample(batch);
  LODE_REQUIRE(first.empty() || first == first_example_,
               "the run has finished, on other data or in another order, so --resume would take no "
               "step; to train on this data, give its checkpoint as PREFIX and leave out --resume, "
               "or to only export it, give --epochs 0");
  return absl::OkStatus();
}

std::string Cursor::ToNote() const {
  std::ostringstream note;
  {
    JsonLine json(note);
    json.Key("steps").Integer(steps_).Key("epochs").Integer(epochs_).Key("taken").Integer(taken_);
    json.Key("examples")
        .Integer(examples_)
        .Key("shuffle")
        .Bool(shuffle_)
        .Key("seed")
        .Integer(seed_);
    if (!fingerprint_.empty()) json.Key("files").String(fingerprint_);
    if (!first_example_.empty()) json.Key("first").String(first_example_);
  }
  return note.str();
}

absl::Status Cursor::Restore(std::string_view note) {
  simdjson::dom::parser parser;
  const absl::StatusOr<Json> json = ParseJson(parser, note);
  const auto read = [&](const char* key, auto& to) {
    return json.ok() && (*json)[key].get(to) == simdjson::SUCCESS;
  };
  constexpr int64_t kMostSteps = int64_t{1} << 60;
  Cursor saved;
  if (std::string_view first; read("first", first)) first_example_ = first;
  if (std::string_view files; read("files", files)) saved.fingerprint_ = files;
  LODE_REQUIRE(read("steps", saved.steps_) && read("epochs", saved.epochs_) &&
                   read("taken", saved.taken_) && read("examples", saved.examples_) &&
                   read("shuffle", saved.shuffle_) && read("seed", saved.seed_) &&
                   saved.epochs_ >= 0 && saved.epochs_ <= saved.steps_ &&
                   saved.steps_ < kMostSteps && saved.taken_ >= 0 && saved.taken_ < saved.examples_,
               "the checkpoint's position in the data makes no sense; leave out --resume");
  first_example_epoch_ = saved.epochs_ - (saved.taken_ == 0);
  steps_ = saved.steps_;
  epochs_ = saved.epochs_;
  if (saved.examples_ == examples_ && saved.fingerprint_ == fingerprint_ &&
      saved.shuffle_ == shuffle_ && (!shuffle_ || saved.seed_ == seed_)) {
    taken_ = saved.taken_;
  } else if (saved.taken_ > 0) {
    WarnOnce(Cat("epoch ", epochs_ + 1, " starts again, since the checkpoint was saved with ",
                 saved.examples_ != kUncounted        ? Cat(saved.examples_, " examples")
                 : saved.fingerprint_ == fingerprint_ ? "these files"
                                                      : "other files or another --shuffle-buffer",
                 " and ", saved.shuffle_ ? Cat("--seed ", saved.seed_) : "--no-shuffle"));
  }
  return absl::OkStatus();
}

}  // namespace lode::cli
