#include "absl/strings/str_cat.h"
#include "tools/opgen/attr_types.h"
#include "tools/opgen/writers.h"

namespace lode::opgen {

std::string WritePassHeader(const schema::Passes& passes) {
  std::string text =
      absl::StrCat(kBanner, "#pragma once\n\n#include \"framework/graph/graph.h\"\n\n",
                   "namespace lode::kernels {\n\n");
  for (const schema::Pass& pass : passes.pass()) {
    absl::StrAppend(&text, "// ", pass.doc(), "\nvoid ", CamelCase(pass.name()),
                    "(Graph& graph);\n");
  }
  return text + "\n}  // namespace lode::kernels\n";
}

std::string WritePassTable(const schema::Passes& passes) {
  std::string text = absl::StrCat(kBanner, R"(#include "ops/passes.h"

#include "framework/op/registry.h"

absl::Span<const lode::PassDef> lode::Passes() {
  static constexpr PassDef kPasses[] = {
)");
  for (const schema::Pass& pass : passes.pass()) {
    absl::StrAppend(&text, "      {", Quote(pass.name()), ", kernels::", CamelCase(pass.name()),
                    ", ", Quote(pass.needs()), "},\n");
  }
  return text + "  };\n  return kPasses;\n}\n";
}

}  // namespace lode::opgen
