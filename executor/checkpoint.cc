#include "executor/checkpoint.h"

#include "executor/run/scope_state.h"
#include "framework/analysis/sharding.h"
#include "framework/base/status.h"
#include "framework/distributed/communicator.h"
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

// This rank's shards, and for rank 0 the other variables too.
absl::StatusOr<std::vector<internal::TensorPiece>> OwnPieces(const Program& program,
                                                             const Scope& scope, Rank rank) {
  const std::set<std::string> sharded = internal::ShardedVariables(program);
  const Program own = internal::WithShards(program, rank);
  std::vector<const VarDesc*> vars = own.Weights();
  std::erase_if(vars, [&](auto* var) { return rank.index > 0 && !sharded.contains(var->name); });
  LODE_ASSIGN_OR_RETURN(auto pieces, internal::WholePieces(vars, scope.tensors()));
  for (internal::TensorPiece& piece : pieces) {
    if (!sharded.contains(piece.name)) continue;
    piece.share = internal::ShareOf(rank);
    piece.total_rows = program.FindVar(piece.name)->shape[0];
  }
  return pieces;
}

absl::Status SaveTogether(const std::filesystem::path& prefix, const Program& program,
                          const Scope& scope, const CheckpointNotes& notes, Rank rank) {
  LODE_ASSIGN_OR_RETURN(Communicator * job, Communicator::Get());
  LODE_REQUIRE(job->rank() == rank, "this process is rank ", job->rank().index, " of ",
               job->rank().count, ", so it cannot save as rank ", rank.index, " of ", rank.count);
  uint64_t generation = internal::NewGeneration();
  LODE_RETURN_IF_ERROR(job->Broadcast(&generation, sizeof generation));
  const auto part = [&]() -> absl::StatusOr<std::string> {
    LODE_ASSIGN_OR_RETURN(const auto pieces, OwnPieces(program, scope, rank));
    return internal::WriteCheckpointPart(prefix, generation, rank.index, pieces);
  }();
  if (absl::Status written = job->Agree(part.status()); !written.ok()) {
    internal::DiscardGeneration(prefix, generation);
    return written;
  }
  LODE_ASSIGN_OR_RETURN(const std::vector<std::string> parts, job->AllGather(*part));
  return job->Agree(rank.index == 0
                        ? internal::CommitCheckpoint(prefix, generation, parts, program, notes)
                        : absl::OkStatus());
}

}  // namespace

absl::Status SaveCheckpoint(const std::filesystem::path& prefix, const Program& program,
                            const Scope& scope, const CheckpointNotes& notes, Rank rank) {
  if (rank != Rank()) return SaveTogether(prefix, program, scope, notes, rank);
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
  LODE_ASSIGN_OR_RETURN(auto reader, internal::CheckpointReader::Open(prefix, options.limits));
  LODE_RETURN_IF_ERROR(reader.CheckHolds(vars));
  LODE_RETURN_IF_ERROR(internal::CheckRank(options.rank));
  const std::set<std::string> sharded = internal::ShardedVariables(program);
  const auto share = [&](const std::string& name) {
    return sharded.contains(name) ? internal::ShareOf(options.rank) : internal::RowShare();
  };

  // A large tensor that replaces another is only checked at first. Its memory is reserved, but
  // takes no room until it is written, by when the other has gone.
  TensorMap read;
  TensorMap reserved;
  for (const VarDesc* var : vars) {
    LODE_ASSIGN_OR_RETURN(Tensor tensor, reader.Allocate(var->name, share(var->name)));
    const bool later =
        reader.tensors().at(var->name).BytesOf(share(var->name)) > internal::kCheckpointChunk &&
        scope.Find(var->name);
    LODE_RETURN_IF_ERROR(
        reader.Fill(var->name, share(var->name), later ? nullptr : &tensor, !options.weights_only));
    (later ? reserved : read)[var->name] = std::move(tensor);
  }
  LoadedCheckpoint loaded = {.notes = reader.notes()};
  for (const auto& [name, stored] : reader.tensors()) {
    if (!read.contains(name) && !reserved.contains(name)) loaded.skipped.push_back(name);
  }
  // No training step may run on a scope that is half loaded.
  const std::lock_guard lock(scope.state().write_mutex());
  for (auto& [name, tensor] : reserved) {
    scope.Set(name, Tensor());
    LODE_RETURN_IF_ERROR(InContext(reader.Fill(name, share(name), &tensor, !options.weights_only),
                                   "the scope is incomplete, as a checked file then failed"));
    scope.Set(name, std::move(tensor));
  }
  for (auto& [name, tensor] : read) scope.Set(name, std::move(tensor));
  return loaded;
}

}  // namespace lode
