// Every op, other spelling and pass that Lode has.
#pragma once

#include <string_view>

#include <optional>
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "framework/op/op_def.h"
#include "framework/op/precision.h"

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
  absl::Span<const std::string_view> statistics;
  // Only a composite has these, which let it be built. The types are those of `attrs` in files.
  absl::Span<const SlotDef> outputs;
  absl::Span<const AttrType> attr_types;
};

struct PassDef {
  std::string_view name;
  void (*run)(Graph&);
  std::string_view needs;
};

struct OpRegistry {
  absl::Span<const OpDef* const> ops;
  absl::Span<const AliasDef> aliases;
  absl::Span<const ExtraAttrDef> common_attrs;  // Any op may have these.
};

// The layer ops/ defines these three, and the framework and the executor reach it in no other way.
const OpRegistry& BuiltinOps();
absl::Span<const PassDef> Passes();  // In the order to run them.
// OK if this processor has kernels for the precision, and otherwise says what it lacks.
absl::Status CheckProcessorHas(Precision precision);

// Null if there is none. Finds an op by its other names too, and those that AddOp was given.
const OpDef* FindOp(std::string_view type);
const AliasDef* FindAlias(std::string_view type);
const AliasDef* FindComposite(std::string_view type);

// The type that files give an attribute of an op or a composite, if there is such an attribute.
std::optional<AttrType> FileTypeOf(std::string_view op_type, std::string_view attr);

// Adds an application's op, which must never be destroyed. Fails if its type is taken.
absl::Status AddOp(const OpDef& def);

}  // namespace lode
