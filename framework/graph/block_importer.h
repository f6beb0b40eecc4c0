// Turns one block into a graph. Private to import.cc and import_body.cc.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/analysis/dependencies.h"
#include "framework/analysis/softmax_losses.h"
#include "framework/graph/graph.h"

namespace lode::internal {

struct ImportedProgram {
  const Program& program;
  std::vector<BlockUsage> usage;
  std::set<std::string> feeds;
  bool fold;
  std::map<const OpDesc*, SoftmaxChain> softmax_losses = {};
  mutable std::vector<int> imports = {};  // By block: how often it has been imported.
};

class BlockImporter {
 public:
  BlockImporter(const ImportedProgram& source, int block, BlockImporter* parent, Graph& graph)
      : source_(source), block_(block), parent_(parent), graph_(graph) {}

  // Imports the block's ops, and makes the graph give `results`.
  absl::Status Import(const std::vector<std::string>& results);

 private:
  class AliasTranslation;

  absl::Status ImportOp(const OpDesc& op);
  absl::Status AddNode(const OpDef& def, const OpDesc& op);
  Node NewNode(const OpDef& def, const OpDesc& op) const;
  absl::Status CastInt8Weights(Node& node);
  absl::Status CheckArrays(const OpDef& def, const OpDesc& op) const;

  const VarDesc* FindVar(const std::string& name) const;
  bool IsArray(const std::string& name) const;
  bool IsOuter(const std::string& name) const;
  bool HasValue(const std::string& name) const;
  Value* Write(const std::string& name);
  absl::StatusOr<Value*> Read(const std::string& name);
  absl::StatusOr<Value*> ReadFirst(const std::string& name);
  Value* Undefined(const std::string& name);

  // In import_body.cc.
  absl::Status AddNodeWithBody(const OpDef& def, const OpDesc& op, int block);
  std::vector<std::string> CarriedVariables(int block) const;
  absl::StatusOr<Value*> Capture(const std::string& name);

  const ImportedProgram& source_;
  int block_;
  BlockImporter* parent_;
  Graph& graph_;
  std::unordered_map<std::string, Value*> current_;
  std::map<std::string, Value*> scope_writes_;
  std::map<std::string, std::string> never_computed_;
  std::vector<Value*> captured_;  // The parent's values that became feeds of this graph.
  Origin origin_ = {};
  std::string guard_;
  int temporaries_ = 0;
};

}  // namespace lode::internal
