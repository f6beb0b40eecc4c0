// Decides, from the masks' values, which positions of a padded batch an encoder must compute.
#include <algorithm>
#include <cmath>

#include "ops/linalg/args.h"
#include "ops/linalg/kernels/padded_mask.h"

namespace lode::kernels {
namespace {

// A mask may repeat a single text.
int64_t TextCount(const ChooseRowsArgs& op) {
  return op.x.shape[0] == 1 ? PaddedMask(*op.masks[0]).size(PaddedMask::kBatch) : op.x.shape[0];
}

class RowChooser {
 public:
  explicit RowChooser(const ChooseRowsArgs& op)
      : op_(op),
        steps_(op.x.shape[1]),
        wanted_(op.scratch.Take<bool>(steps_)),
        kept_(op.scratch.Take<bool>(steps_)),
        open_(op.scratch.Take<int64_t>(steps_)) {}

  void Choose(int64_t text) {
    FindWanted(text);
    open_count_ = 0;
    std::fill_n(kept_, steps_, false);
    const double radius = LongestInputRow(text);
    const bool poisoned = !std::isfinite(radius) || MasksGiveNaN(text);
    for (int64_t step = 0; step < steps_; ++step) {
      // A NaN or an infinity passes through any mask, and through a factor of 0.
      wanted_[step] |= poisoned;
      if (wanted_[step]) Keep(step);
    }
    // Each position that is kept is a query in the earlier layers, and may need keys of its own.
    for (bool first = true; open_count_ > 0; first = false) {
      const int64_t query = open_[--open_count_];
      for (size_t layer = 0; layer < op_.masks.size(); ++layer) {
        const PaddedMask mask(*op_.masks[layer]);
        if (first || mask.size(PaddedMask::kQueries) > 1)
          KeepKeysOf(text, query, mask, Gap(layer, radius));
      }
    }
  }

  bool wanted(int64_t step) const { return wanted_[step]; }
  bool kept(int64_t step) const { return kept_[step]; }

 private:
  void FindWanted(int64_t text) {
    std::fill_n(wanted_, steps_, false);
    const auto clamp = [&](int64_t bound) {
      return std::clamp<int64_t>(bound < 0 ? bound + steps_ : bound, 0, steps_);
    };
    for (size_t i = 0; i < op_.attrs.starts.size(); ++i) {
      for (int64_t step = clamp(op_.attrs.starts[i]); step < clamp(op_.attrs.ends[i]); ++step)
        wanted_[step] = true;
    }
    for (const Operand* factor : op_.factors) {
      const Shape& shape = factor->shape;
      const bool fits =
          (shape[0] == 1 || shape[0] == TextCount(op_)) && (shape[1] == 1 || shape[1] == steps_);
      for (int64_t step = 0; step < steps_; ++step) {
        const float* row =
            fits ? factor->as<float>() + (text % shape[0] * shape[1] + step % shape[1]) * shape[2]
                 : nullptr;
        wanted_[step] |= !fits || std::any_of(row, row + shape[2], [](float x) { return x != 0; });
      }
    }
  }

  // As a row does that holds NaN or infinity, or nothing but minus infinity.
  bool MasksGiveNaN(int64_t text) const {
    for (size_t layer = 0; layer < op_.masks.size() && steps_ > 0; ++layer) {
      if (layer > 0 && op_.masks[layer] == op_.masks[layer - 1]) continue;
      const PaddedMask mask(*op_.masks[layer]);
      const int64_t keys = mask.size(PaddedMask::kKeys);
      const float* row = mask.Row(text, 0, 0);
      for (int64_t i = 0; i < mask.size(PaddedMask::kHeads) * mask.size(PaddedMask::kQueries);
           ++i, row += keys) {
        if (!std::isfinite(*std::max_element(row, row + keys)) ||
            std::any_of(row, row + keys, [](float m) { return std::isnan(m); }))
          return true;
      }
    }
    return false;
  }

  // Infinite if a row holds a NaN.
  double LongestInputRow(int64_t text) const {
    const int64_t size = op_.x.shape[2];
    const float* row = op_.x.as<float>() + text % op_.x.shape[0] * steps_ * size;
    float longest = 0;
    for (int64_t step = 0; step < steps_; ++step, row += size) {
      float square = 0;
      for (int64_t i = 0; i < size; ++i) square += row[i] * row[i];
      longest = std::isnan(square) ? INFINITY : std::max(longest, square);
    }
    return std::sqrt(longest);
  }

  // A key whose mask is this far below another's has no weight, whatever the scores turn out to be.
  double Gap(size_t layer, double radius) const {
    constexpr double kVanishes = 50;  // e^-50 is far below the rounding of a float.
    constexpr double kForRounding = 1.01;
    double score = std::abs(op_.attrs.scales[layer]) * kForRounding;
    for (const Operand* gain : op_.gains.subspan(2 * layer, 2))
      score *= gain->as<float>()[0] * radius + gain->as<float>()[1];
    return 2 * score + kVanishes;
  }

  void KeepKeysOf(int64_t text, int64_t query, const PaddedMask& mask, double gap) {
    const int64_t keys = mask.size(PaddedMask::kKeys);
    for (int64_t head = 0; head < mask.size(PaddedMask::kHeads); ++head) {
      const float* row = mask.Row(text, head, query);
      const double highest = *std::max_element(row, row + keys);
      // A large mask rounds the scores that it is added to. Written so that a NaN keeps the key.
      const double least = highest - gap - std::abs(highest) * 1e-6;
      for (int64_t key = 0; key < steps_; ++key) {
        if (!(row[keys == 1 ? 0 : key] < least)) Keep(key);
      }
    }
  }

  void Keep(int64_t step) {
    if (!std::exchange(kept_[step], true)) open_[open_count_++] = step;
  }

  const ChooseRowsArgs& op_;
  const int64_t steps_;
  bool* wanted_;
  bool* kept_;
  int64_t* open_;  // Kept positions whose keys have not been looked at.
  int64_t open_count_ = 0;
};

}  // namespace

absl::Status Infer(const ChooseRowsArgs& op) {
  const int64_t texts = TextCount(op);
  const int64_t steps = op.x.shape[1];
  for (const Operand* operand : op.masks) {
    const PaddedMask mask(*operand);
    const auto fits = [&](PaddedMask::Axis axis, int64_t size) {
      return mask.size(axis) == 1 || Compatible(mask.size(axis), size);
    };
    LODE_REQUIRE(fits(PaddedMask::kBatch, texts) && mask.size(PaddedMask::kHeads) != 0 &&
                     fits(PaddedMask::kQueries, steps) && fits(PaddedMask::kKeys, steps),
                 "the mask has shape ", operand->shape,
                 ", which does not broadcast to the scores of ", texts, " texts of ", steps,
                 " steps");
  }
  for (Operand* positions : {&op.kept, &op.wanted, &op.wanted_among_kept}) {
    positions->dtype = DType::kInt64;
    positions->shape = {MultiplySizes(texts, steps)};
    positions->lod = LoD::Unknown(1);
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const ChooseRowsArgs& op) {
  std::vector<int64_t>& kept_offsets = op.kept.NewLoD(1)[0];
  std::vector<int64_t>& wanted_offsets = op.wanted.NewLoD(1)[0];
  RowChooser chooser(op);
  const int64_t steps = op.x.shape[1];
  int64_t kept = 0;
  int64_t wanted = 0;
  for (int64_t text = 0; text < TextCount(op); ++text) {
    chooser.Choose(text);
    for (int64_t step = 0; step < steps; ++step) {
      if (chooser.wanted(step)) {
        op.wanted_among_kept.as<int64_t>()[wanted] = kept;
        op.wanted.as<int64_t>()[wanted++] = text * steps + step;
      }
      if (chooser.kept(step)) op.kept.as<int64_t>()[kept++] = text * steps + step;
    }
    kept_offsets.push_back(kept);
    wanted_offsets.push_back(wanted);
  }
  op.kept.shape = {kept};
  op.wanted.shape = {wanted};
  op.wanted_among_kept.ShapeLike(op.wanted);
  return absl::OkStatus();
}

}  // namespace lode::kernels
