// Every op, other spelling and rewrite that Lode has.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "framework/op/op_def.h"

namespace lode {

class Graph;
class Translation;

// proto/op_schema.proto explains the fields.
struct AliasDef {
  std::string_view type;
  absl::Status (*translate)(Translation&);
  absl::Span<const std::string_view> inputs;
  absl::Span<const std::string_view> attrs;
  std::string_view like;
  absl::Span<const ExtraAttrDef> extra_attrs;
};

struct OpRegistry {
  absl::Span<const OpDef* const> ops;
  absl::Span<const AliasDef> aliases;
  absl::Span<void (*const)(Graph&)> rewrites;   // In the order to run them.
  absl::Span<const ExtraAttrDef> common_attrs;  // Any op may have these.
};

// Defined by the code generated from ops/. This is the only way in which the framework and the
// executor reach that layer.
const OpRegistry& BuiltinOps();

// Null if there is none. Finds an op by its other names too.
const OpDef* FindOp(std::string_view type);
const AliasDef* FindAlias(std::string_view type);

}  // namespace lode
