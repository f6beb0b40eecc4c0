#include "executor/checkpoint.h"

#include "framework/base/status.h"
#include "framework/io/checkpoint/reader.h"
#include "framework/io/checkpoint/writer.h"

namespace lode {
namespace {

absl::StatusOr<std::vector<const VarDesc*>> VariablesToLoad(const Program& program,
                                                            const CheckpointOptions& options) {
  std::vector<const VarDesc*> vars = program.Weights();
  if (options.names) {
    vars.clear();
    for (const std::string& name : *options.names) {
      const VarDesc* var = vars.emplace_back(program.FindVar(name));
      LODE_REQUIRE(var != nullptr && var->is_weight(), "cannot load '", name,
                   "': the program has no such persistable variable");
    }
  }
  std::erase_if(vars, [&](auto* var) { return options.weights_only && !var->is_parameter; });
  return vars;
}

}  // namespace

absl::Status SaveCheckpoint(const std::filesystem::path& prefix, const Program& program,
                            const Scope& scope, const CheckpointNotes& notes) {
  LODE_ASSIGN_OR_RETURN(const auto pieces,
                        internal::WholePieces(program.Weights(), scope.tensors()));
  const uint64_t generation = internal::NewGeneration();
  LODE_ASSIGN_OR_RETURN(const std::string part,
                        internal::WriteCheckpointPart(prefix, generation, 0, pieces));
  return internal::CommitCheckpoint(prefix, generation, {part}, program, notes);
}

absl::StatusOr<LoadedCheckpoint> LoadCheckpoint(const std::filesystem::path& prefix,
                                                const Program& program, Scope& scope,
                                                const CheckpointOptions& options) {
  LODE_ASSIGN_OR_RETURN(const auto vars, VariablesToLoad(program, options));
  LODE_ASSIGN_OR_RETURN(auto reader, internal::CheckpointReader::Open(prefix));
  LODE_RETURN_IF_ERROR(reader.CheckHolds(vars));

  // A large tensor that replaces another is only checked at first. Its memory is reserved, but
  // takes no room until it is written, by when the other has gone.
  TensorMap read;
  TensorMap reserved;
  for (const VarDesc* var : vars) {
    LODE_ASSIGN_OR_RETURN(Tensor tensor, reader.Allocate(var->name));
    const bool later = tensor.byte_size() > internal::kCheckpointChunk && scope.Find(var->name);
    LODE_RETURN_IF_ERROR(reader.Fill(var->name, {}, later ? nullptr : &tensor));
    (later ? reserved : read)[var->name] = std::move(tensor);
  }
  LoadedCheckpoint loaded = {.notes = reader.notes()};
  for (const auto& [name, stored] : reader.tensors()) {
    if (!read.contains(name) && !reserved.contains(name)) loaded.skipped.push_back(name);
  }
  for (auto& [name, tensor] : reserved) {
    scope.Set(name, Tensor());
    LODE_RETURN_IF_ERROR(InContext(reader.Fill(name, {}, &tensor),
                                   "the scope is incomplete, as a checked file then failed"));
    scope.Set(name, std::move(tensor));
  }
  for (auto& [name, tensor] : read) scope.Set(name, std::move(tensor));
  return loaded;
}

}  // namespace lode
