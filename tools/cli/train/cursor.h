// How far training has come in its examples.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"

namespace lode::cli {

class Cursor {
 public:
  // The arguments are what the order of an epoch follows from, as Batches has them.
  Cursor(std::optional<int64_t> examples, std::string fingerprint, bool shuffle, int64_t seed)
      : examples_(examples.value_or(kUncounted)),
        fingerprint_(std::move(fingerprint)),
        shuffle_(shuffle),
        seed_(seed) {}

  // How many have been finished.
  int64_t steps() const { return steps_; }
  int64_t epochs() const { return epochs_; }
  int64_t taken() const { return taken_; }  // Of this epoch's examples.
  // How many steps there will have been at the end of that many epochs, if that is known.
  std::optional<int64_t> StepsAfter(int64_t epochs, int64_t batch) const;

  void Advance(int64_t examples, bool ends_epoch);

  // For a checkpoint.
  std::string ToNote() const;
  // If the note is for another order, warns and starts its epoch again.
  absl::Status Restore(std::string_view note);

 private:
  static constexpr int64_t kUncounted = INT64_MAX;

  int64_t examples_;
  std::string fingerprint_;
  bool shuffle_;
  int64_t seed_;
  int64_t steps_ = 0;
  int64_t epochs_ = 0;
  int64_t taken_ = 0;
};

}  // namespace lode::cli
