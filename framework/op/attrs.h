// Turns an op's attributes, by name, into the typed struct that its kernels read.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "framework/op/op_def.h"
#include "framework/program/attribute.h"

namespace lode {

// An op's Attrs struct.
using BoundAttrs = std::shared_ptr<void>;

// Takes any kind of number for a number, as files of different ages differ. Refuses by name an
// attribute that is missing or of the wrong kind. Those that `def` lacks are support.h's concern.
absl::StatusOr<BoundAttrs> BindAttrs(const OpDef& def, const AttrMap& attrs);

// Overwrites a numeric attribute with the numbers in some host operands, one after another. An
// operand whose values are not known yet gives `unknown(position)` for each.
absl::Status SetAttrFromOperands(const AttrDef& attr, InputList operands, void* attrs,
                                 int64_t (*unknown)(int64_t position));

// The same numbers with the types that files give the op's attributes, as Paddle insists on them.
AttrMap WithFileTypes(const OpDef& def, AttrMap attrs);

}  // namespace lode
