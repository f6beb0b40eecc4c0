// How far training has come in its examples.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "tools/cli/train/batches.h"

namespace lode::cli {

class Cursor {
 public:
  Cursor(const Batches& batches, bool shuffle, int64_t seed)
      : examples_(batches.size().value_or(kUncounted)),
        fingerprint_(batches.fingerprint()),
        contents_(batches.contents()),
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
  // Whether the restored steps were plainly taken on other examples.
  bool data_has_changed() const { return data_has_changed_; }

 private:
  Cursor() = default;

  static constexpr int64_t kUncounted = INT64_MAX;

  int64_t examples_ = 0;
  std::string fingerprint_;
  std::string contents_;
  bool shuffle_ = false;
  int64_t seed_ = 0;
  bool data_has_changed_ = false;
  int64_t steps_ = 0;
  int64_t epochs_ = 0;
  int64_t taken_ = 0;
};

}  // namespace lode::cli
