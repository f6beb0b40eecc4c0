#include <algorithm>
#include <cmath>

#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"
#include "ops/sequence/kernels/steps.h"

namespace lode::kernels {
namespace {

template <class T>
struct Extension {
  // As in Paddle, a later prefix wins a tie.
  bool IsWorseThan(const Extension& other) const {
    return score < other.score || (score == other.score && prefix < other.prefix);
  }

  int64_t prefix;
  int64_t id;
  T score;
};

// Leaves in `beam` the best extensions of some prefixes, best first, and returns how many they are.
template <class T>
int64_t FillBeam(const BeamSearchArgs& op, Entries::Rows prefixes, Extension<T>* beam) {
  int64_t size = 0;
  const auto offer = [&](const Extension<T>& candidate) {
    if (size == op.attrs.beam_size && candidate.IsWorseThan(beam[size - 1])) return;
    int64_t at = (size = std::min(size + 1, op.attrs.beam_size)) - 1;
    for (; at > 0 && beam[at - 1].IsWorseThan(candidate); --at) beam[at] = beam[at - 1];
    beam[at] = candidate;
  };
  const int64_t width = op.scores.row_size();
  const auto* ids = op.ids != nullptr ? op.ids->as<int64_t>() : nullptr;
  const auto has_ended = [&](int64_t prefix) {
    return op.pre_ids.as<int64_t>()[prefix] == op.attrs.end_id;
  };
  for (int64_t prefix = prefixes.first; prefix < prefixes.first + prefixes.count; ++prefix) {
    const T so_far = op.pre_scores.as<T>()[prefix];
    if (has_ended(prefix)) {
      offer({prefix, op.attrs.end_id, so_far});
      continue;
    }
    const T* scores = op.scores.as<T>() + prefix * width;
    for (int64_t i = 0; i < width; ++i) {
      offer({prefix, ids != nullptr ? ids[prefix * width + i] : i,
             op.attrs.is_accumulated ? scores[i] : so_far + std::log(scores[i])});
    }
  }
  // A source whose best prefixes have all ended drops out of the search.
  return std::all_of(beam, beam + size,
                     [&](const Extension<T>& kept) { return has_ended(kept.prefix); })
             ? 0
             : size;
}

int64_t MostExtensions(const BeamSearchArgs& op) {
  return MultiplySizes(op.scores.rows(), std::max<int64_t>(op.scores.row_size(), 1));
}

template <class T>
void ExtendBeams(const BeamSearchArgs& op) {
  const Entries sources = {op.scores.lod, static_cast<int>(op.attrs.level)};
  auto* beam = op.scratch.Take<Extension<T>>(std::min(op.attrs.beam_size, MostExtensions(op)));
  const absl::Span<std::vector<int64_t>> lod = op.selected_ids.NewLoD(2);
  int64_t rows = 0;
  for (int64_t source = 0; source + 1 < std::ssize(op.scores.lod[sources.level]); ++source) {
    const Entries::Rows prefixes = sources.RowsOf(source);
    const absl::Span<Extension<T>> kept(beam, FillBeam(op, prefixes, beam));
    std::stable_sort(kept.begin(), kept.end(),
                     [](const auto& a, const auto& b) { return a.prefix < b.prefix; });
    const Extension<T>* next = kept.begin();
    for (int64_t prefix = prefixes.first; prefix < prefixes.first + prefixes.count; ++prefix) {
      for (; next != kept.end() && next->prefix == prefix; ++next, ++rows) {
        op.selected_ids.as<int64_t>()[rows] = next->id;
        op.selected_scores.as<T>()[rows] = next->score;
        if (op.parent_idx != nullptr)
          op.parent_idx->as<int32_t>()[rows] = static_cast<int32_t>(prefix);
      }
      lod[1].push_back(rows);
    }
    lod[0].push_back(prefixes.first + prefixes.count);
  }
  op.selected_ids.shape[0] = rows;
  op.selected_scores.ShapeLike(op.selected_ids);
  if (op.parent_idx != nullptr) op.parent_idx->shape[0] = rows;
}

}  // namespace

absl::Status Infer(const BeamSearchArgs& op) {
  const LoD& lod = op.scores.lod;
  LODE_REQUIRE(op.attrs.beam_size > 0, "beam_size is ", op.attrs.beam_size,
               ", but must be at least 1");
  LODE_REQUIRE(op.attrs.level >= 0 && op.attrs.level < lod.levels(), "level is ", op.attrs.level,
               ", but the scores have ", lod.levels(), " LoD levels");
  LODE_RETURN_IF_ERROR(CheckOneValueEach("pre_ids", op.pre_ids, op.scores.rows(), "row of scores"));
  LODE_RETURN_IF_ERROR(
      CheckOneValueEach("pre_scores", op.pre_scores, op.scores.rows(), "row of scores"));
  if (op.ids != nullptr) LODE_RETURN_IF_ERROR(CheckShape("ids", *op.ids, op.scores.shape));
  const int64_t sources =
      lod.known() ? std::ssize(lod[static_cast<int>(op.attrs.level)]) - 1 : kUnknown;
  const int64_t most = std::min(MultiplySizes(sources, op.attrs.beam_size), MostExtensions(op));
  op.selected_ids.dtype = DType::kInt64;
  op.selected_ids.shape = {most, 1};
  op.selected_ids.lod = LoD::Unknown(2);
  op.selected_scores.ShapeLike(op.selected_ids);
  if (op.parent_idx == nullptr) return absl::OkStatus();
  op.parent_idx->dtype = DType::kInt32;
  op.parent_idx->shape = {most};
  return absl::OkStatus();
}

absl::Status RunCpu(const BeamSearchArgs& op) {
  VisitFloat(op.scores.dtype, [&]<class T>(T) { ExtendBeams<T>(op); });
  return absl::OkStatus();
}

}  // namespace lode::kernels
