// Public API: joining requests into one batch, and splitting its results. See docs/serving.md.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode {

struct JoinedBatch {
  TensorMap feeds;

  // For Split, by request: how many sequences and rows it has in each feed, and how many steps.
  std::vector<std::vector<int64_t>> counts;
  std::vector<int64_t> steps;
};

// Each request gets the results that it would get alone, but for rounding. Immutable and cheap to
// copy, so any number of threads may share one.
class Batcher {
 public:
  using Results = std::vector<Tensor>;
  using Runner = std::function<absl::StatusOr<Results>(const TensorMap& feeds)>;

  struct Options {
    bool pin_memory = false;  // Joins into pinned memory, for a plan that uses a GPU.
    // Is told how many requests each run had, and whether it gave them their results.
    std::function<void(int64_t requests, bool succeeded)> on_run = nullptr;
  };

  // Fails, and says why, unless it can prove that the program keeps its examples apart. `fetch` is
  // as in CompileOptions.
  static absl::StatusOr<Batcher> For(const Program& program,
                                     const std::vector<std::string>& fetch = {});

  // The program to compile and to run the batches on. If requests are padded, it has one more
  // input, which hides that padding and which Join supplies.
  const Program& program() const;
  // Why requests to a padded input join only if they are equally long. Empty if there is no such
  // input, or if any lengths join.
  const std::string& why_lengths_must_match() const;

  // Requests with equal keys can be joined. One with no key must run alone.
  std::optional<std::string> KeyOf(const TensorMap& request) const;

  // Takes requests with equal keys, or any one request.
  absl::StatusOr<JoinedBatch> Join(absl::Span<const TensorMap> requests,
                                   bool pin_memory = false) const;
  // Gives each request its share of the batch's results, which must be on the host.
  absl::StatusOr<std::vector<Results>> Split(const JoinedBatch& batch,
                                             const Results& results) const;

  // Joins those of any requests that can be joined, runs them and splits the results. A batch that
  // fails is halved and run again, so a bad request fails alone.
  std::vector<absl::StatusOr<Results>> Run(absl::Span<const TensorMap> requests, const Runner& run,
                                           const Options& options) const;
  std::vector<absl::StatusOr<Results>> Run(absl::Span<const TensorMap> requests,
                                           const Runner& run) const;

 private:
  class Impl;
  explicit Batcher(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

}  // namespace lode
