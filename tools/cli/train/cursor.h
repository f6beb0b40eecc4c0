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
  Cursor() = default;
  Cursor(const Batches& batches, bool shuffle, int64_t seed)
      : examples_(batches.size().value_or(kUncounted)),
        fingerprint_(batches.fingerprint()),
        shuffle_(shuffle),
        seed_(seed) {}

  // How many have been finished.
  int64_t steps() const { return steps_; }
  int64_t epochs() const { return epochs_; }
  int64_t taken() const { return taken_; }  // Of this epoch's examples.
  // How many steps there will have been at the end of that many epochs, if that is known.
  std::optional<int64_t> StepsAfter(int64_t epochs, int64_t batch) const;

  // For the batch that `from` gave last.
  void Advance(Batches& from, const Batch& batch);

  // For a checkpoint.
  std::string ToNote() const;
  // If the note is for another order, warns and starts its epoch again.
  absl::Status Restore(std::string_view note);
  // Fails if `batches` are plainly not those that the restored steps took. It reads a batch.
  absl::Status CheckSameData(Batches& batches) const;

 private:
  static constexpr int64_t kUncounted = INT64_MAX;

  int64_t examples_ = 0;
  std::string fingerprint_;
  std::string first_example_;        // A hash of that of the latest epoch to have begun.
  int64_t first_example_epoch_ = 0;  // As it was restored.
  bool shuffle_ = false;
  int64_t seed_ = 0;
  int64_t steps_ = 0;
  int64_t epochs_ = 0;
  int64_t taken_ = 0;
};

}  // namespace lode::cli
