#include "ops/transforms/batching/batcher.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <new>
#include <numeric>
#include <utility>

#include "framework/base/status.h"
#include "ops/transforms/batching/hidden_padding.h"
#include "ops/transforms/batching/joinable.h"
#include "ops/transforms/batching/pieces.h"

namespace lode {

class Batcher::Impl : public internal::Joinable {
 public:
  using Requests = std::vector<const TensorMap*>;

  explicit Impl(Joinable joinable) : Joinable(std::move(joinable)) {}

  std::optional<std::string> KeyOf(const TensorMap& request) const {
    if (!HasDeclaredFeeds(request)) return std::nullopt;
    std::string key;
    const auto add = [&](int64_t number) {
      key.append(reinterpret_cast<const char*>(&number), sizeof number);
    };
    // Lengths join within a factor of two, or else short requests would pay for a long one.
    constexpr uint64_t kShort = 32;
    const int64_t steps = StepsOf(request);
    add(steps == 0 ? -1 : static_cast<int64_t>(std::bit_width((steps - 1) / kShort)));
    for (const Feed& feed : feeds) {
      const Tensor& tensor = request.at(feed.var.name);
      for (int axis = 0; axis < tensor.shape().rank(); ++axis) {
        if (axis != feed.axis && (axis != feed.steps_axis || steps == 0)) add(tensor.shape()[axis]);
      }
      if (feed.axis == kNoAxis && tensor.numel() > 0)
        key.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
    }
    const std::vector<int64_t> counts = CountsOf(request);
    for (const auto& [a, b] : shares.lined_up) {
      if (counts[a] == counts[b]) continue;
      const int64_t common = std::gcd(counts[a], counts[b]);
      for (const int64_t number : {int64_t{a}, int64_t{b}, counts[a] / common, counts[b] / common})
        add(number);
    }
    return key;
  }

  // Of one request, or of several whose keys are equal.
  absl::StatusOr<JoinedBatch> Join(const Requests& requests, bool pin_memory) const {
    JoinedBatch batch;
    if (requests.size() == 1) {
      batch = {*requests[0], {{}}, {0}};
    } else {
      for (const TensorMap* request : requests) {
        batch.counts.push_back(CountsOf(*request));
        batch.steps.push_back(StepsOf(*request));
      }
      const int64_t longest = std::ranges::max(batch.steps);
      for (const Feed& feed : feeds) {
        LODE_ASSIGN_OR_RETURN(batch.feeds[feed.var.name],
                              JoinFeed(feed, requests, longest, pin_memory));
      }
    }
    if (has_padding_feed) {
      LODE_ASSIGN_OR_RETURN(batch.feeds[internal::kPaddingFeed], PaddingOf(requests, batch.steps));
    }
    return batch;
  }

  absl::StatusOr<std::vector<Results>> Split(const JoinedBatch& batch,
                                             const Results& results) const {
    LODE_REQUIRE(results.size() == fetches.size(), "the program gives ", fetches.size(),
                 " results, but there are ", results.size(), " to split");
    LODE_REQUIRE(!batch.steps.empty(), "the batch is not one that Join gave");
    if (batch.steps.size() == 1) return std::vector<Results>{results};
    std::vector<Results> split(batch.steps.size());
    for (size_t i = 0; i < fetches.size(); ++i) {
      LODE_RETURN_IF_ERROR(
          InContext(SplitResult(batch, i, results[i], split), "output '", fetches[i].name, "'"));
    }
    return split;
  }

  void Run(absl::Span<const TensorMap> all, absl::Span<const size_t> chosen, const Runner& run,
           const Options& options, std::vector<absl::StatusOr<Results>>& outcomes) const {
    Requests requests;
    for (const size_t i : chosen) requests.push_back(&all[i]);
    absl::StatusOr<std::vector<Results>> split = RunOnce(requests, run, options.pin_memory);
    if (options.on_run) options.on_run(std::ssize(chosen), split.ok());
    if (split.ok()) {
      for (size_t i = 0; i < chosen.size(); ++i) outcomes[chosen[i]] = std::move((*split)[i]);
    } else if (chosen.size() == 1 || absl::IsCancelled(split.status())) {
      for (const size_t i : chosen) outcomes[i] = split.status();
    } else {
      Run(all, chosen.first(chosen.size() / 2), run, options, outcomes);
      Run(all, chosen.subspan(chosen.size() / 2), run, options, outcomes);
    }
  }

 private:
  // The proof rests on the declared sizes, though a loaded program may run on others.
  bool HasDeclaredFeeds(const TensorMap& request) const {
    constexpr int64_t kLargest = int64_t{1} << 31;  // No sum or product of sizes then overflows.
    for (const auto& [name, tensor] : request) {
      if (!accepted.contains(name)) return false;
    }
    return std::ranges::all_of(feeds, [&](const Feed& feed) {
      const auto given = request.find(feed.var.name);
      if (given == request.end()) return false;
      const Tensor& tensor = given->second;
      return tensor.place().is_host() && tensor.dtype() == feed.var.dtype &&
             tensor.lod().levels() == feed.var.lod_level &&
             Compatible(tensor.shape(), feed.var.shape) &&
             std::ranges::all_of(tensor.shape(), [](int64_t size) { return size < kLargest; }) &&
             (tensor.numel() > 0 || feed.var.lod_level > 0);
    });
  }

  std::vector<int64_t> CountsOf(const TensorMap& request) const {
    std::vector<int64_t> counts;
    for (const Feed& feed : feeds) {
      if (feed.axis == kNoAxis) continue;
      const Tensor& tensor = request.at(feed.var.name);
      for (int level = 0; level < tensor.lod().levels(); ++level)
        counts.push_back(std::ssize(tensor.lod()[level]) - 1);
      counts.push_back(tensor.shape()[feed.axis]);
    }
    return counts;
  }

  // 0 if the request cannot be padded.
  int64_t StepsOf(const TensorMap& request) const {
    const Shape* first = nullptr;
    int64_t steps = 0;
    for (const Feed& feed : feeds) {
      if (feed.steps_axis == kNoAxis) continue;
      const Shape& shape = request.at(feed.var.name).shape();
      if (first != nullptr && (shape[feed.steps_axis] != steps || shape[0] != (*first)[0]))
        return 0;
      first = &shape;
      steps = shape[feed.steps_axis];
    }
    return steps >= least_steps ? steps : 0;
  }

  static absl::StatusOr<Tensor> JoinFeed(const Feed& feed, const Requests& requests,
                                         int64_t longest, bool pin_memory) {
    if (feed.axis == kNoAxis) return requests[0]->at(feed.var.name);
    std::vector<Tensor> pieces;
    for (const TensorMap* request : requests) {
      Tensor& piece = pieces.emplace_back(request->at(feed.var.name));
      if (feed.steps_axis == kNoAxis || longest == 0) continue;
      // A copy of a real step is sure to be valid, as an id for example, and to stay finite.
      LODE_ASSIGN_OR_RETURN(piece, internal::RepeatLast(piece, feed.steps_axis, longest));
    }
    return internal::JoinPieces(pieces, feed.axis, pin_memory);
  }

  absl::StatusOr<Tensor> PaddingOf(const Requests& requests,
                                   const std::vector<int64_t>& steps) const {
    const int64_t longest = std::ranges::max(steps);
    if (std::ranges::min(steps) == longest) return Tensor::FromValues<float>({1, 1}, {0});
    const auto is_padded = [](const Feed& feed) { return feed.steps_axis != kNoAxis; };
    const std::string& name = std::ranges::find_if(feeds, is_padded)->var.name;
    std::vector<float> values;
    for (size_t i = 0; i < requests.size(); ++i) {
      for (int64_t row = 0; row < requests[i]->at(name).shape()[0]; ++row) {
        values.insert(values.end(), steps[i], 0);
        values.insert(values.end(), longest - steps[i], -INFINITY);
      }
    }
    return Tensor::FromValues<float>({std::ssize(values) / longest, longest}, values);
  }

  absl::Status SplitResult(const JoinedBatch& batch, size_t index, const Tensor& result,
                           std::vector<Results>& split) const {
    const Fetch& fetch = fetches[index];
    const int share = shares.of_fetch[index];
    const Shape& shape = result.shape();
    LODE_REQUIRE(result.place().is_host(), "it must be on the host to be split");
    LODE_REQUIRE(result.lod().levels() == fetch.lod_level && fetch.axis < shape.rank() &&
                     fetch.steps_axes >> shape.rank() == 0,
                 "it is ", result, ", which is not what the program declares");
    // Every `units` of the requests' counts have `positions` of the result.
    int64_t units = 1;
    int64_t positions = 0;
    if (share >= 0) {
      const int64_t size =
          fetch.lod_level > 0 ? std::ssize(result.lod()[0]) - 1 : shape[fetch.axis];
      int64_t total = 0;
      for (const std::vector<int64_t>& counts : batch.counts) total += counts[share];
      LODE_REQUIRE(total > 0 || size == 0, "it has rows, but the batch has none");
      if (total > 0) {
        units = total / std::gcd(total, size);
        positions = size / std::gcd(total, size);
      }
    }
    const int64_t longest = std::ranges::max(batch.steps);
    int64_t begin = 0;
    for (size_t i = 0; i < split.size(); ++i) {
      Tensor& own = split[i].emplace_back(result);
      if (share >= 0) {
        LODE_REQUIRE(batch.counts[i][share] % units == 0, "it is ", result,
                     ", which the requests cannot share");
        const int64_t end = begin + batch.counts[i][share] / units * positions;
        LODE_ASSIGN_OR_RETURN(own, fetch.lod_level > 0
                                       ? internal::CutOuterSequences(result, begin, end)
                                       : internal::CutPositions(result, fetch.axis, begin, end));
        begin = end;
      }
      for (int axis = 0; axis < shape.rank() && batch.steps[i] < longest; ++axis) {
        if (((fetch.steps_axes >> axis) & 1) == 0) continue;
        LODE_REQUIRE(shape[axis] == longest, "it is ", result, ", but the batch has ", longest,
                     " steps");
        LODE_ASSIGN_OR_RETURN(own, internal::CutPositions(own, axis, 0, batch.steps[i]));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Results>> RunOnce(const Requests& requests, const Runner& run,
                                               bool pin_memory) const try {
    LODE_ASSIGN_OR_RETURN(const JoinedBatch batch, Join(requests, pin_memory));
    LODE_ASSIGN_OR_RETURN(const Results results, run(batch.feeds));
    return Split(batch, results);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of host memory; use a smaller batch");
  }
};

Batcher::Batcher(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

absl::StatusOr<Batcher> Batcher::For(const Program& program,
                                     const std::vector<std::string>& fetch) {
  absl::StatusOr<internal::Joinable> joinable = internal::Joinable::Of(program, fetch);
  LODE_RETURN_IF_ERROR(InContext(joinable.status(), "requests cannot be joined"));
  return Batcher(std::make_shared<const Impl>(*std::move(joinable)));
}

const Program& Batcher::program() const { return impl_->program; }
const std::string& Batcher::why_lengths_must_match() const { return impl_->why_lengths_must_match; }

std::optional<std::string> Batcher::KeyOf(const TensorMap& request) const {
  return impl_->KeyOf(request);
}

absl::StatusOr<JoinedBatch> Batcher::Join(absl::Span<const TensorMap> requests,
                                          bool pin_memory) const {
  LODE_REQUIRE(!requests.empty(), "there are no requests to join");
  const std::optional<std::string> key = KeyOf(requests[0]);
  Impl::Requests joined;
  for (const TensorMap& request : requests) {
    LODE_REQUIRE(joined.empty() || (key && KeyOf(request) == key), "request ", joined.size(),
                 " cannot share a batch with request 0; join only requests whose keys are equal");
    joined.push_back(&request);
  }
  return impl_->Join(joined, pin_memory);
}

absl::StatusOr<std::vector<Batcher::Results>> Batcher::Split(const JoinedBatch& batch,
                                                             const Results& results) const {
  return impl_->Split(batch, results);
}

std::vector<absl::StatusOr<Batcher::Results>> Batcher::Run(absl::Span<const TensorMap> requests,
                                                           const Runner& run,
                                                           const Options& options) const {
  std::vector<absl::StatusOr<Results>> outcomes(requests.size());
  std::map<std::string, std::vector<size_t>> groups;
  for (size_t i = 0; i < requests.size(); ++i) {
    if (const auto key = requests.size() > 1 ? KeyOf(requests[i]) : std::nullopt) {
      groups[*key].push_back(i);
    } else {
      impl_->Run(requests, {i}, run, options, outcomes);
    }
  }
  for (const auto& [key, group] : groups) impl_->Run(requests, group, run, options, outcomes);
  return outcomes;
}

std::vector<absl::StatusOr<Batcher::Results>> Batcher::Run(absl::Span<const TensorMap> requests,
                                                           const Runner& run) const {
  return Run(requests, run, Options());
}

}  // namespace lode
