#include <cstddef>
#include <string>
#include <vector>

#include "framework/graph/translation.h"
#include "ops/nn/args.h"

namespace lode::kernels {

absl::Status TranslateLookupTable(Translation& translation) {
  std::string ids = translation.Input("Ids");
  // Unlike a squeeze, a reshape refuses a last size other than 1, but it needs the rank.
  if (const Operand* type = translation.TypeOf(ids); type != nullptr && type->rank() > 1) {
    ids = translation.Emit("reshape2", {{"X", {ids}}},
                           {{"shape", std::vector<int32_t>(type->rank() - 1, 0)}});
  } else {
    ids = translation.Emit("squeeze2", {{"X", {ids}}}, {{"axes", std::vector<int32_t>{-1}}});
  }
  translation.Emit("lookup_table_v2", {{"W", {translation.Input("W")}}, {"Ids", {ids}}},
                   {{"padding_idx", translation.Integer("padding_idx", -1)},
                    {"is_sparse", translation.Integer("is_sparse", 0) != 0}},
                   translation.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
