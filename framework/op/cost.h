// How much arithmetic and memory traffic a launch stands for.
#pragma once

#include <string_view>

#include "framework/op/op_def.h"

namespace lode {

// FLOPs are those of the plain definition, whatever a kernel saves, and are counted only for the
// ops that are made of products. Bytes count each operand once, or the rows that are used of it.
struct OpCost {
  double flops = 0;
  double bytes = 0;  // Read and written.
};

// Needs only the operands' types and shapes, which must be known.
OpCost CostOf(const OpDef& def, const OpCall& call);

// What the functions of a schema's `cost` see. A backward op's operands go by the slots of its
// forward op, so that one function serves both.
struct CostCall {
  InputList List(std::string_view slot) const;
  const Shape& shape(std::string_view slot) const { return List(slot)[0]->shape; }
  double Elements(std::string_view slot) const;
  // The product of all the sizes but the first.
  double RowSize(std::string_view slot) const { return List(slot)[0]->row_size(); }
  // The product of all the sizes but the last.
  double Vectors(std::string_view slot) const {
    return shape(slot).Product(0, shape(slot).rank() - 1);
  }
  template <class Attrs>
  const Attrs& attrs() const {
    return *static_cast<const Attrs*>(call.attrs);
  }

  const OpDef& def;
  const OpCall& call;
};

}  // namespace lode
