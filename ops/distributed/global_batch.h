// Makes the ops that reduce a batch reduce that of all the ranks.
#pragma once

#include <map>
#include <string>

#include "framework/builder/program_builder.h"
#include "framework/graph/block_usage.h"

namespace lode::internal {

// Declared shapes tell where the batch is: a size that is unknown may be its size.
class GlobalBatch {
 public:
  explicit GlobalBatch(ProgramBuilder& builder);

  // Appends `op`, or ops that give what it would for the whole batch.
  void Append(const OpDesc& op, const BlockUsage& usage);
  // Notes that a variable has this rank's rows.
  void MarkShare(const std::string& name) { parts_[name] = {Part::kRows, {}}; }
  // Fails unless each rank has the value that one process would.
  absl::Status CheckGlobal(const std::string& name) const;

 private:
  // How a value differs from rank to rank. What is made of two takes after the later in this list.
  struct Part {
    enum Kind {
      kCount,    // It follows from the size of this rank's share, or from a loop over that.
      kRows,     // Each rank has its own rows.
      kSummary,  // An op has mixed this rank's rows alone.
    };
    Kind kind;
    std::string cause;  // An op's type.
  };

  bool Replace(const OpDesc& op);
  void Propagate(const OpDesc& op, const BlockUsage& usage);

  ProgramBuilder& builder_;
  std::map<std::string, Part> parts_;
};

}  // namespace lode::internal
