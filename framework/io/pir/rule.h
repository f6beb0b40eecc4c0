// How an op of Paddle 3 becomes ops of Lode's. The generator makes a rule of each `pir` in the
// schemas, and proto/op_schema.proto explains the fields.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "framework/io/pir/translator.h"

namespace lode::pir {

struct OperandRule {
  std::string_view slot = {};
  std::string_view list_slot = {};  // For an attribute whose numbers come from a list of tensors.
  std::string_view attr = {};       // With no slots, it names the variables itself.
  bool promote = false;
};

struct ResultRule {
  std::string_view slot;
  int operand;  // The one whose variable it holds, or -1.
};

struct Rename {
  std::string_view from;
  std::string_view to;  // Empty if it is dropped.
};

struct Setting {
  std::string_view name;
  AttrType type;
  int64_t number;
};

struct Rule {
  std::string_view name;
  std::string_view type;
  absl::Span<const OperandRule> operands;
  absl::Span<const ResultRule> results;
  absl::Span<const Rename> renames;
  absl::Span<const Setting> settings;
  void (*function)(const Op&, Translator&);
  absl::Span<const std::string_view> reads;
  bool passes_attrs;
  bool expand;
};

absl::Span<const Rule> Rules();  // Sorted by name. Generated, in the layer ops/.

// For a rule's function: emits the one op that the rest of the rule describes.
void ApplyRule(const Op& op, Translator& t);

}  // namespace lode::pir
