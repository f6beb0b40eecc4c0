// Which examples each step of training takes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace lode::cli {

// An epoch's order follows from the seed and the epoch's number alone, on any machine.
class Cursor {
 public:
  Cursor(int64_t examples, bool shuffle, int64_t seed)
      : examples_(examples), shuffle_(shuffle), seed_(seed) {}

  // How many have been finished.
  int64_t steps() const { return steps_; }
  int64_t epochs() const { return epochs_; }
  bool between_epochs() const { return taken_ == 0; }
  // How many steps there will have been at the end of that many epochs.
  int64_t StepsAfter(int64_t epochs, int64_t batch) const;

  // The examples of the next step, valid until the next call. An epoch's last batch may be short.
  absl::Span<const int64_t> Peek(int64_t batch);
  void Advance(int64_t examples);

  // For a checkpoint.
  std::string ToNote() const;
  // If the note is for another order, warns and starts its epoch again.
  absl::Status Restore(std::string_view note);

 private:
  int64_t examples_;
  bool shuffle_;
  int64_t seed_;
  int64_t steps_ = 0;
  int64_t epochs_ = 0;
  int64_t taken_ = 0;  // Of this epoch's examples.
  std::vector<int64_t> order_;
};

}  // namespace lode::cli
