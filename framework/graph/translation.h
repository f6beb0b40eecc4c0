// What the function of an alias or a composite works with, to turn one op into ops that Lode has.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/op/operand.h"
#include "framework/program/program.h"

namespace lode {

struct AliasDef;

// The inputs of a binary op.
inline SlotMap XAndY(const std::string& x, const std::string& y) {
  return {{"X", {x}}, {"Y", {y}}};
}

// Keeps its first error, which the importer reports, so that a translation needs few checks.
class Translation {
 public:
  explicit Translation(const OpDesc& op) : op_(op) {}
  virtual ~Translation() = default;

  // Checks op() against the alias's entry, and translates it.
  absl::Status Run(const AliasDef& alias);

  const OpDesc& op() const { return op_; }

  // The one variable in a slot of op(). An empty slot is an error.
  std::string Input(std::string_view slot);
  std::string Output(std::string_view slot);

  // All the variables in an input slot, which may be none.
  std::vector<std::string> Inputs(std::string_view slot) const;

  // Attributes of op().
  int64_t Integer(std::string_view name, int64_t fallback);
  double Real(std::string_view name, double fallback);
  std::string Text(std::string_view name, std::string_view fallback = {}) const;
  std::vector<int64_t> Integers(std::string_view name);

  // The dtype, rank, LoD depth and Known sizes that a variable will have, or null if unforeseeable.
  virtual const Operand* TypeOf(const std::string& variable) = 0;

  // What a loaded file says of a variable, which may be stale. Null if there is no such file.
  virtual const VarDesc* Declared(const std::string& /*variable*/) const { return nullptr; }

  // A name for a value that passes between emitted ops.
  virtual std::string Temporary() = 0;

  // Adds an op, which takes op()'s guard. It may be another alias. Otherwise it keeps only the
  // attributes that it implements, so that those of op() can be passed on whole.
  void Emit(OpDesc op);
  // The same for an op whose result is in the slot "Out". Returns `out`, or if that is empty a new
  // temporary.
  std::string Emit(std::string type, SlotMap inputs, AttrMap attrs = {}, std::string out = {});

  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& error) { status_.Update(error); }

 private:
  virtual absl::Status Import(const OpDesc& op) = 0;
  std::string Only(const SlotMap& slots, std::string_view slot);
  const Attribute* Number(std::string_view name);

  const OpDesc& op_;
  absl::Status status_;
};

}  // namespace lode
