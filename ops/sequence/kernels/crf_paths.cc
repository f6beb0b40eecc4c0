#include "ops/sequence/kernels/crf_paths.h"

#include <algorithm>
#include <cmath>

namespace lode::kernels {
namespace {

const double* InDouble(const Operand& x, Scratch& scratch) {
  if (x.dtype == DType::kFloat64) return x.as<double>();
  auto* wide = scratch.Take<double>(x.numel());
  std::copy_n(x.as<float>(), x.numel(), wide);
  return wide;
}

}  // namespace

absl::Status LabelOutsideTags(int64_t label, int64_t row, int64_t tags) {
  return Invalid("label ", label, " at row ", row, " is outside the ", tags, " tags");
}

absl::Status PathOutsideTags(int64_t tag, int64_t row, int64_t tags) {
  return Invalid("tag ", tag, " at row ", row, " is outside the ", tags, " tags");
}

absl::Status CheckTags(const Operand& ids, const Sequences& sequences, int64_t tags,
                       absl::Status (*describe)(int64_t, int64_t, int64_t)) {
  LODE_RETURN_IF_ERROR(sequences.CheckLengths());
  for (int64_t s = 0; s < sequences.count; ++s) {
    for (int64_t step = 0; step < sequences.Length(s); ++step) {
      const int64_t row = sequences.Row(s, step);
      const int64_t tag = ids.IndexAt(row);
      if (tag < 0 || tag >= tags) return describe(tag, row, tags);
    }
  }
  return absl::OkStatus();
}

TagPaths::TagPaths(const Operand& emission, const Operand& transition, const Operand& label,
                   Scratch& scratch)
    : tags_(emission.shape.back()),
      label_(label),
      emission_(InDouble(emission, scratch)),
      transition_(InDouble(transition, scratch)),
      shifts_(scratch.Take<double>(tags_ + 1)),
      factors_(scratch.Take<double>((tags_ + 1) * tags_)),
      scores_(scratch.Take<double>(emission.numel())),
      odds_(scratch.Take<double>(tags_)),
      shares_(scratch.Take<double>(tags_)),
      visits_(scratch.Take<double>(2 * tags_)) {
  for (int64_t to = 0; to <= tags_; ++to) {
    double* factors = factors_ + to * tags_;
    for (int64_t from = 0; from < tags_; ++from) factors[from] = transition_[Move(from, to)];
    shifts_[to] = *std::max_element(factors, factors + tags_);
    for (int64_t from = 0; from < tags_; ++from)
      factors[from] = std::exp(factors[from] - shifts_[to]);
  }
}

void TagPaths::Leave(int64_t row) {
  leaving_ = scores_ + row * tags_;
  best_ = *std::max_element(leaving_, leaving_ + tags_);
  for (int64_t tag = 0; tag < tags_; ++tag) odds_[tag] = std::exp(leaving_[tag] - best_);
}

TagPaths::Arrival TagPaths::Arrive(int64_t to) {
  constexpr double kSafelyAboveUnderflow = 1e-200;
  double total = 0;
  for (int64_t from = 0; from < tags_; ++from) {
    total += shares_[from] = odds_[from] * factors_[to * tags_ + from];
  }
  if (total > kSafelyAboveUnderflow) return {total, best_ + shifts_[to]};

  for (int64_t from = 0; from < tags_; ++from) {
    shares_[from] = leaving_[from] + transition_[Move(from, to)];
  }
  const double shift = *std::max_element(shares_, shares_ + tags_);
  total = 0;
  for (int64_t from = 0; from < tags_; ++from) {
    total += shares_[from] = shares_[from] == shift ? 1 : std::exp(shares_[from] - shift);
  }
  return {total, shift};
}

double TagPaths::LogOfArrival(int64_t to) {
  const Arrival arrival = Arrive(to);
  return arrival.shift + std::log(arrival.total);
}

double TagPaths::Loss(int64_t first, int64_t steps) {
  if (steps == 0) return 0;
  const int64_t end = first + steps;
  double labelled = transition_[label_.IndexAt(first)];
  for (int64_t row = first; row < end; ++row) {
    for (int64_t tag = 0; tag < tags_; ++tag) {
      const double before = row == first ? transition_[tag] : LogOfArrival(tag);
      scores_[row * tags_ + tag] = before + emission_[row * tags_ + tag];
    }
    Leave(row);
    labelled += emission_[row * tags_ + label_.IndexAt(row)];
    labelled += transition_[LabelledMove(row, row + 1 == end)];
  }
  return LogOfArrival(tags_) - labelled;
}

// The gradient of a score is how likely paths are to use it, less one where the labels do.
void TagPaths::AddGradients(int64_t first, int64_t steps, double weight, const Gradients& sums) {
  if (steps == 0) return;
  Loss(first, steps);
  const int64_t last = first + steps - 1;
  double* visits = visits_;
  double* later_visits = visits_ + tags_;
  const auto share_out = [&](int64_t to, double arrivals) {
    const double scale = arrivals / Arrive(to).total;
    for (int64_t from = 0; from < tags_; ++from) {
      visits[from] += scale * shares_[from];
      sums.transition[Move(from, to)] += scale * shares_[from];
    }
  };
  for (int64_t row = last; row >= first; --row) {
    std::swap(visits, later_visits);
    std::fill_n(visits, tags_, 0);
    Leave(row);
    if (row == last) share_out(tags_, weight);
    for (int64_t to = 0; row < last && to < tags_; ++to) share_out(to, later_visits[to]);
    for (int64_t tag = 0; tag < tags_; ++tag) sums.emission[row * tags_ + tag] += visits[tag];
    sums.emission[row * tags_ + label_.IndexAt(row)] -= weight;
    sums.transition[LabelledMove(row, row == last)] -= weight;
  }
  for (int64_t tag = 0; tag < tags_; ++tag) sums.transition[tag] += visits[tag];
  sums.transition[label_.IndexAt(first)] -= weight;
}

}  // namespace lode::kernels
