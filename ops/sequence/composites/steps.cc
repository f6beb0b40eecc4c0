#include <string>
#include <vector>

#include "framework/graph/translation.h"
#include "ops/sequence/args.h"

namespace lode::kernels {
namespace {

enum RankColumn : uint8_t { kIndices, kLengths };

std::string EmitRankColumn(Translation& t, RankColumn column) {
  using List = std::vector<int32_t>;
  return t.Emit("slice", {{"Input", {t.Input("RankTable")}}},
                {{"axes", List{1}},
                 {"starts", List{column}},
                 {"ends", List{column + 1}},
                 {"decrease_axis", List{1}}});
}

}  // namespace

absl::Status TranslateMaxSequenceLen(Translation& t) {
  // The zero serves a batch of no sequences.
  const std::string zero =
      t.Emit("fill_constant", {}, {{"shape", std::vector<int64_t>{1}}, {"dtype", DType::kInt64}});
  t.Emit("reduce_max", {{"X", {t.Emit("concat", {{"X", {zero, EmitRankColumn(t, kLengths)}}})}}},
         {{"dim", std::vector<int32_t>{0}}, {"keep_dim", true}}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateReorderByRank(Translation& t) {
  t.Emit("sequence_gather", {{"X", {t.Input("X")}}, {"Index", {EmitRankColumn(t, kIndices)}}},
         {{"permutes", true}}, t.Output("Out"));
  return absl::OkStatus();
}

absl::Status TranslateShrinkRnnMemory(Translation& t) {
  const std::string goes_on =
      t.Emit("greater_than", XAndY(EmitRankColumn(t, kLengths), t.Input("I")));
  t.Emit("sequence_gather",
         {{"X", {t.Input("X")}}, {"Index", {t.Emit("where_index", {{"Condition", {goes_on}}})}}},
         {}, t.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
