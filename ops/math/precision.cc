#include "ops/math/precision.h"

#include "ops/math/args.h"
#include "ops/simd/bf16.h"

namespace lode::kernels {

void CheckPrecision(Graph& graph) {
  if (!graph.allows_bf16() || simd::HasBf16()) return;
  graph.AllowBf16(false);
  graph.Warn("precision bf16 needs a processor with AVX512_BF16, so the model runs in fp32");
}

void NoteBf16(const Value& value) {
  constexpr std::string_view kNote = ", in bf16";
  Node* node = value.producer;
  if (node != nullptr && !node->reason.ends_with(kNote)) node->reason += kNote;
}

}  // namespace lode::kernels
