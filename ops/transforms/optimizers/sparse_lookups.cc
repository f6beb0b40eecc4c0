#include "ops/transforms/optimizers/sparse_lookups.h"

#include <set>
#include <utility>

#include "framework/op/registry.h"
#include "ops/elementwise/args.h"
#include "ops/nn/args.h"
#include "ops/tables/args.h"

namespace lode::optimizer::internal {

bool SparseLookups::Add(std::string gradient) {
  int reader = std::ssize(ops_);
  while (TakeScaling(gradient, reader)) continue;
  // Each with the position of the op that reads it.
  std::vector<std::pair<std::string, int>> terms = {{gradient, reader}};
  // A term that comes twice is left to the dense path, as such repeats can double at each step.
  for (std::set<int> seen; !terms.empty();) {
    const int position = index_.LastWriter(terms.back().first);
    if (position < 0 || position >= terms.back().second || !seen.insert(position).second)
      return false;
    terms.pop_back();
    const OpDesc& op = ops_[position];
    const auto parts = op.inputs.find("X");
    if ((op.type == "reshape_like" || op.type == "sum") && parts != op.inputs.end()) {
      for (auto part = parts->second.rbegin(); part != parts->second.rend(); ++part) {
        terms.emplace_back(*part, position);
      }
    } else if (!AddLookup(op, position)) {
      return false;
    }
  }
  return true;
}

Var SparseLookups::ScaledAlike(Var sum, SourceLocation where) const {
  for (auto scaling = scalings_.rbegin(); scaling != scalings_.rend(); ++scaling) {
    ProgramBuilder::Inputs inputs = {{"X", {sum}}};
    if (scaling->factor.valid()) inputs["Y"] = {scaling->factor};
    const auto scaled =
        table_.builder()->AppendOp(scaling->op.type, inputs, scaling->op.attrs, 1, where);
    if (!scaled.empty()) sum = scaled[0][0];
  }
  return sum;
}

bool SparseLookups::TakeScaling(std::string& gradient, int& reader) {
  const int position = index_.LastWriter(gradient);
  if (position < 0 || position >= reader) return false;
  const OpDesc& op = ops_[position];
  Var scaled = Input(op, position, "X");
  Var factor;
  if (op.type == "elementwise_mul" || op.type == "elementwise_div") {
    factor = Input(op, position, "Y");
    if (op.type == "elementwise_mul" && scaled.shape().numel() == 1) std::swap(scaled, factor);
    if (!factor.valid() || factor.shape().numel() != 1) return false;
  } else if (op.type == "scale" && op.inputs.size() == 1) {
    const auto bound = BindAttrs(*FindOp(op.type), op.attrs);
    if (!bound.ok() || static_cast<const kernels::ScaleAttrs*>(bound->get())->bias != 0) {
      return false;
    }
  } else {
    return false;
  }
  if (!scaled.valid()) return false;
  scalings_.push_back({op, factor});
  gradient = scaled.name();
  reader = position;
  return true;
}

Var SparseLookups::Input(const OpDesc& op, int position, const char* slot) const {
  const auto names = op.inputs.find(slot);
  const bool kept = names != op.inputs.end() && names->second.size() == 1 &&
                    index_.LastWriter(names->second[0]) < position;
  return kept ? table_.builder()->Find(names->second[0]) : Var();
}

bool SparseLookups::AddLookup(const OpDesc& op, int position) {
  const bool keyed = op.type == "keyed_lookup_backward";
  if (!keyed && op.type != "lookup_table_v2_backward") return false;
  const auto bound = BindAttrs(*FindOp(op.type), op.attrs);
  if (!bound.ok()) return false;
  const void* settings = attrs.emplace_back(*bound).get();
  if (keyed) {
    if (!rows.emplace_back(Input(op, position, "Rows")).valid()) return false;
    padding_ids.push_back(static_cast<const kernels::KeyedLookupAttrs*>(settings)->padding_idx);
  } else {
    const auto& fixed = *static_cast<const kernels::LookupTableAttrs*>(settings);
    if (!fixed.is_sparse) return false;
    padding_ids.push_back(fixed.padding_idx);
  }
  ids.push_back(Input(op, position, "Ids"));
  gradients.push_back(Input(op, position, "Out@GRAD"));
  // A lookup in a reshaped table numbers other rows.
  const auto read = op.inputs.find("W");
  const bool same_rows =
      read != op.inputs.end() && read->second.size() == 1 &&
      Compatible(table_.builder()->Find(read->second[0]).shape(), table_.shape());
  return same_rows && ids.back().valid() && gradients.back().valid();
}

}  // namespace lode::optimizer::internal
