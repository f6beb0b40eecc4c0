// The state of a translation from PIR, and the steps that the translations of all ops are made of.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "framework/base/status.h"
#include "framework/io/model.h"
#include "framework/io/pir/document.h"
#include "framework/program/program.h"

namespace lode::pir {

// What a PIR value has become.
struct Binding {
  std::vector<std::string> names;  // None if it is absent, and one unless it is a list.
  Type type;
  std::optional<Attribute> constant;  // Its numbers, if they are few and never change.
  // The values that were combined into this list, or the numbers stacked into this vector.
  std::vector<ValueId> members;
};

// Keeps its first error and gives harmless values after it, so that translations need few checks.
class Translator {
 public:
  // `changed` are the values that some op writes over. `bytes` count against the limits already.
  Translator(int64_t version, std::set<ValueId> changed, const LoadLimits& limits, uint64_t bytes)
      : version_(version), changed_(std::move(changed)), limits_(limits), bytes_(bytes) {}

  int64_t version() const { return version_; }
  Program& program() { return program_; }
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& error) { status_.Update(error); }
  void NameOpInError(ptrdiff_t index, const Op& op) {
    status_ = InContext(status_, "op ", index, ", ", op.name);
  }

  // Reading an op.

  // Counts as a copy against the limits, since a long list or name may be read by any number of
  // ops.
  const Binding& ValueOf(ValueId id);
  std::string NameOf(ValueId id);  // Of a value that is known to be one variable.
  const Binding& Operand(const Op& op, size_t index);  // Absent beyond the last.
  std::string Input(const Op& op, size_t index);       // Must be one variable.
  const Result& ResultOf(const Op& op, size_t index = 0);
  Attribute Attr(const Op& op, std::string_view name, const Attribute& fallback);
  std::string Text(const Op& op, std::string_view name);
  bool Changes(ValueId id) const { return changed_.contains(id); }

  // Variables and values.

  VarDesc& Declare(std::string name, const Type& type);
  std::string Temporary(const Type& type);
  void Bind(ValueId id, Binding binding);
  // These add to a binding, unless the value changes.
  void NoteConstant(ValueId id, Attribute numbers);
  void NoteMembers(ValueId id, std::vector<ValueId> members);
  // Gives a result new variables, or those of the operand that the op writes over.
  std::vector<std::string> Outputs(const Op& op, size_t index);
  std::string Output(const Op& op);  // The first result, which must be one variable.

  // Writing ops.

  void Emit(OpDesc op);
  void EmitExpanded(const OpDesc& composite);  // Emits the ops that it stands for.
  OpDesc TakeLastOp();                         // To change it and emit it again.
  // An op whose result is in the slot "Out". Returns `out`.
  std::string Emit(std::string type, SlotMap inputs, AttrMap attrs, std::string out);
  std::string Assign(const std::string& from, const std::string& to);
  // Returns a variable with the values of `name` as `dtype`.
  std::string As(const std::string& name, DType dtype);
  // Returns a variable with the members of a list, end to end.
  std::string Joined(const Binding& list);
  // Returns the number of a new block, which gets all that `fill` emits and declares.
  int InNewBlock(absl::FunctionRef<void()> fill);

 private:
  class Expansion;

  void Count(size_t bytes);  // Against the limits.

  int64_t version_;
  Program program_;
  int block_ = 0;
  int temporaries_ = 0;
  // Not hash tables, as a file can choose ids that all collide.
  std::set<ValueId> changed_;
  std::map<ValueId, Binding> bindings_;
  LoadLimits limits_;
  uint64_t bytes_;
  absl::Status status_;
};

Type TensorType(DType dtype, const Shape& shape);

// The operand that an op such as add_ writes its first result over, if any.
std::optional<size_t> OverwrittenOperand(const Op& op);

// Translates the ops of a region, up to its yield, into the current block.
void TranslateOps(const Region& region, Translator& translator);

// Each of these translates one op, or returns false if it is not one of its own. `name` lacks the
// final underscore of an op that works in place.
bool TranslateStructure(std::string_view name, const Op& op, Translator& translator);
bool TranslateByRule(const Op& op, Translator& translator);

// Lists, in the slots of each op that has a block, the outer variables that it reads and writes.
void ListOuterVariables(Program& program);

}  // namespace lode::pir
