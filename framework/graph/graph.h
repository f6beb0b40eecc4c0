// A block of a program while it is being compiled. Each write of a variable is a Value of its own.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "framework/device/place.h"
#include "framework/op/attrs.h"
#include "framework/op/op_def.h"
#include "framework/op/precision.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode {

class Graph;
struct Node;

struct Value {
  enum class Source { kComputed, kFeed, kScope, kConstant };

  int id = 0;
  std::string name;  // Of the program's variable, or made up.
  Source source = Source::kComputed;
  Tensor constant;

  // What holds in every call: dtype, rank, LoD depth and the Known sizes, and a constant's data.
  // Meaningless unless `typed`, which is false after an op whose result could not be foreseen.
  Operand type;
  bool typed = false;
  // An array that is still empty, or a variable that only a sub-block writes, before that has run.
  // The `type` of an array that is not empty is that of its elements.
  bool undefined = false;

  // Follows from constants and weights that the program does not write. It is computed once, before
  // the first call, and again only when one of those weights changes.
  bool stable = false;
  // In the body of a loop: it is the same in every iteration, so only the first computes it.
  bool invariant = false;
  int exports = 0;  // How often it is fetched or written to the scope.

  Node* producer = nullptr;
  std::vector<Node*> readers;  // One entry for each use.

  bool Is(DType dtype) const { return typed && type.dtype == dtype; }
  bool Is(DType dtype, int rank) const { return Is(dtype) && type.rank() == rank; }
};

// The value whose bytes this one is a view of, or else itself.
const Value& BehindViews(const Value& value);
// The weight that a stable value is chiefly made from, or else itself.
const Value& WeightBehind(const Value& value);

// An op of the program, as its file spells it.
struct Origin {
  int index;
  std::string type;

  friend auto operator<=>(const Origin&, const Origin&) = default;
};

struct Node {
  using Slots = std::vector<std::vector<Value*>>;

  const OpDef* def = nullptr;
  Slots inputs;
  Slots outputs;
  AttrMap attrs;
  BoundAttrs bound_attrs;
  std::vector<Origin> origins;  // What it carries out, alone or with other nodes.
  std::shared_ptr<Graph> body;  // The sub-block of a control op; see framework/op/control.h.

  std::string guard;                       // The place asked for.
  Place place;                             // The place given,
  std::string reason;                      // and why.
  Precision precision = Precision::kFp32;  // The lowest that its products use.
  bool stable = false;
  bool dead = false;

  bool Is(std::string_view type) const { return def->type == type; }
  // Whether it shares a schema entry, and so its slots and Attrs struct, with the op `type`.
  bool IsVariantOf(std::string_view type) const;
  // The first value in a slot, or null.
  Value* input(std::string_view slot) const;
  Value* output() const { return outputs[0].empty() ? nullptr : outputs[0][0]; }
  // Whether a tensor gives some attribute at run time, so that `attrs_as` does not tell all.
  bool has_run_time_attrs() const;
  // T must be this op's generated Attrs struct.
  template <class T>
  const T& attrs_as() const {
    return *static_cast<const T*>(bound_attrs.get());
  }

  // Makes it carry out what these nodes do.
  void TakeOriginsOf(const std::vector<Node*>& chain);

  // Adds to an error which op this is and what it reads.
  absl::Status Explain(const absl::Status& error) const;

 private:
  friend class Graph;
  std::list<Node>::iterator position_;
};

class Graph {
 public:
  using NamedInputs = std::vector<std::pair<std::string_view, std::vector<Value*>>>;

  // Without `fold`, no computed value becomes constant or stable.
  explicit Graph(bool fold) : fold_(fold) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  std::list<Node>& nodes() { return nodes_; }  // In the order to run them.
  const std::list<Node>& nodes() const { return nodes_; }
  const std::deque<Value>& values() const { return values_; }  // By id.
  const std::vector<Value*>& feeds() const { return feeds_; }  // Needed or not.
  const std::vector<Value*>& fetches() const { return fetches_; }
  const std::vector<std::pair<std::string, Value*>>& scope_writes() const { return scope_writes_; }

  // For passes.

  // What products with prepared weights may use, where that is faster.
  Precision precision() const { return precision_; }
  // `kept` are the indices of the ops that must stay in fp32.
  void set_precision(Precision precision, std::set<int> kept) {
    precision_ = precision;
    kept_in_fp32_ = std::move(kept);
  }
  bool KeepsFp32(const std::vector<Node*>& layer) const;
  Precision PrecisionOf(const std::vector<Node*>& layer) const {
    return KeepsFp32(layer) ? Precision::kFp32 : precision_;
  }
  // Grows with each Replace, which is how a pass changes what is computed.
  int64_t revision() const { return revision_; }

  // Visits the live nodes in order. The visitor may change the graph.
  void ForEach(absl::FunctionRef<void(Node&)> visit);
  void ForEach(std::string_view type, absl::FunctionRef<void(Node&)> visit);

  // The only user of `node`'s first output, if that is a node with the same place which runs as
  // often; else null.
  static Node* SoleReader(const Node& node);

  Value* AddConstant(Tensor tensor);
  // Adds an op just before `anchor`, on its place, and returns its first output. Null inputs are
  // left out. An op on weights alone is stable, which is how a rewrite folds or packs them.
  Value* Insert(Node& anchor, std::string_view type, const NamedInputs& inputs, AttrMap attrs = {});
  // As Insert before the last of `chain`, whose first output the new op then replaces.
  Value* Fuse(const std::vector<Node*>& chain, std::string_view type, const NamedInputs& inputs,
              AttrMap attrs = {});
  // Makes all uses of `old_value` use `new_value`, and kills the nodes that are then of no use.
  void Replace(Value* old_value, Value* new_value);
  // Moves before `anchor` the nodes that `values` need. Changes nothing and returns false if the
  // anchor is one of them, or if one has effects whose order matters.
  bool ComputeBefore(Node& anchor, const std::vector<Value*>& values);

  // For the importer and the compiler.

  Value* NewValue(std::string name, Value::Source source = Value::Source::kComputed);
  // Adds a node whose `def`, slots and `attrs` are set, before `anchor` or else at the end. Infers
  // its outputs, and if `foldable` makes them constant or stable when its inputs are.
  absl::Status Add(Node node, bool foldable, Node* anchor = nullptr);
  // For a loop's body, once it has its fetches, which are the next values of its first feeds.
  void FindInvariants();
  void AddFetch(Value* value);
  void AddScopeWrite(std::string name, Value* value);
  // Removes the nodes and the optional outputs that no fetch or scope write needs.
  void Prune();

 private:
  void KillIfUnused(Node* node);

  bool fold_;
  Precision precision_ = Precision::kFp32;
  std::set<int> kept_in_fp32_;
  int64_t revision_ = 0;
  std::list<Node> nodes_;
  std::deque<Value> values_;
  std::vector<Value*> feeds_;
  std::vector<Value*> fetches_;
  std::vector<std::pair<std::string, Value*>> scope_writes_;
};

}  // namespace lode
