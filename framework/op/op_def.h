// What the rest of Lode knows of an op. The generator writes one for each schema entry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "framework/op/operand.h"
#include "framework/program/attribute.h"

namespace lode {

class Control;
struct BatchCall;
struct CostCall;
struct GradientCall;
struct Node;

// A set of dtypes.
struct DTypeSet {
  uint64_t bits = 0;

  bool empty() const { return bits == 0; }
  bool contains(DType dtype) const { return ((bits >> static_cast<int>(dtype)) & 1) != 0; }
};

std::ostream& operator<<(std::ostream& out, DTypeSet dtypes);

// proto/op_schema.proto explains the fields of these structs.
struct SlotDef {
  std::string_view name;
  DTypeSet dtypes;  // If empty, the dtype of the first input.
  bool optional = false;
  bool list = false;
  bool host = false;
  bool shape_only = false;
  bool needs_lod = false;
  bool reads_lod = false;
  bool rows = false;
  // The attribute that this input gives at run time, or -1. The slot that takes the variables named
  // by the attribute itself has the attribute's name.
  int attr = -1;
  int updates = -1;  // The position of the input.
  std::optional<DType> saved_as = {};
  bool saved_as_first = false;
  bool takes_int8 = false;
};

// How a field of an Attrs struct is stored.
enum class FieldType {
  kBool,
  kInt64,
  kFloat,
  kDouble,
  kString,
  kInt64s,
  kFloats,
  kDoubles,
  kDType,
  kOptionalDType,
  kEnum,
  kAttribute,
  kOpaque,
};

struct AttrDef {
  std::string_view name;
  FieldType type;
  AttrType file_type;
  size_t offset;  // In the Attrs struct.
  size_t size;
  bool required = false;
  bool unknown_entries = false;
  absl::Span<const std::string_view> choices;  // Of an enum: each value's spellings, joined by '|'.
};

// An attribute that files may have, but that no kernel reads. Lists of these are sorted by name.
struct ExtraAttrDef {
  std::string_view name;
  absl::Span<const std::string_view> values;  // Those that it is fixed at. None if it is ignored.
};

// Ends the name of the slot, or of the variable, that holds another's gradient.
inline constexpr std::string_view kGradientSuffix = "@GRAD";

struct OpTraits {
  bool view = false;
  bool in_place = false;
  bool random = false;
  bool data_dependent = false;
  bool internal = false;
  bool control = false;
  bool flat = false;
  bool collective = false;
};

struct CostRule {
  double (*multiply_adds)(const CostCall&) = nullptr;
  double (*touched)(const CostCall&) = nullptr;
};

struct LayoutRule {
  // The attributes to change so that the op takes channels last, or nothing if this node cannot.
  std::optional<AttrMap> (*channels_last)(const Node&) = nullptr;
  bool broadcasts = false;
  bool preferred = false;
};

struct OpDef {
  using Function = absl::Status (*)(const OpCall&);

  std::string_view type;
  std::string_view entry;  // The name of its schema entry, which variants share.
  absl::Span<const std::string_view> other_names;
  absl::Span<const SlotDef> inputs;
  absl::Span<const SlotDef> outputs;
  absl::Span<const std::string_view> unused_outputs;
  absl::Span<const AttrDef> attrs;
  absl::Span<const ExtraAttrDef> extra_attrs;
  OpTraits traits;
  DTypeSet cuda_dtypes;

  void* (*new_attrs)(const OpDef&);  // Holding the defaults.
  void (*delete_attrs)(void*);
  Function infer;
  Function run_cpu;    // Null for a view or a control op.
  Function run_tuned;  // May be null.
  absl::Status (*run_control)(const OpCall&, Control&);

  // Any of these pointers may be null.
  const OpDef* backward;  // The op that computes this one's gradients.
  const OpDef* forward;   // The op whose gradients this one computes.
  void (*differentiate)(const GradientCall&);
  void (*follow_batch)(BatchCall&);
  CostRule cost;
  LayoutRule layout;

  // The position of a slot among the inputs or the outputs, or -1.
  int InputIndex(std::string_view slot) const;
  int OutputIndex(std::string_view slot) const;
  const AttrDef* FindAttr(std::string_view name) const;  // Null if there is none.
};

}  // namespace lode
