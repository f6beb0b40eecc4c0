// The PIR ops that become one op each.
#pragma once

#include <string_view>

#include "absl/types/span.h"

namespace lode::pir {

// Each field is a list of words. PIR's operands and results have no names, so theirs go by
// position.
struct Rule {
  // "add>elementwise_add", or one name for both. The rule holds for each op named.
  std::string_view ops;
  // "X"             the input slot
  // "X!"            the same, after a cast to the result's dtype
  // "k=K,KList"     the attribute k if the operand is constant; else the slot K for a tensor, and
  //                 KList for a list. With no slots, the attribute names the variables.
  // "?Weight"       a slot that Lode's op lacks, so that it is refused by name if it is given
  // "-"             not needed
  std::string_view operands = "X";
  // "Out"           the output slot
  // "MeanOut=1"     the same, holding the variable of operand 1
  // "-"             not computed
  std::string_view results = "Out";
  // "perm>axis"     a change of name; attributes not mentioned keep theirs
  // "dtype>"        dropped
  // "lower=true"    added: true, false, an integer or a list of one, such as [0]
  std::string_view attrs = "";
};

absl::Span<const Rule> Rules();

}  // namespace lode::pir
