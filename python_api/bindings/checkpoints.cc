// Checkpoints.
#include <algorithm>

#include "bindings.h"
#include "framework/builder/random_state.h"
#include "framework/io/checkpoint/reader.h"
#include "framework/io/checkpoint/schedulers.h"
#include "framework/io/weights.h"
#include "ops/transforms/export/serving.h"

namespace lode::python {
namespace {

// The last `leading_ops` of the entry block are saved as its first, and `extra` beside the scope.
absl::Status SaveWithSchedules(const std::filesystem::path& prefix, Program program,
                               size_t leading_ops, const Scope& scope, TensorMap extra,
                               const CheckpointNotes& notes) {
  std::vector<OpDesc>& ops = program.blocks[0].ops;
  std::rotate(ops.begin(), ops.end() - static_cast<ptrdiff_t>(leading_ops), ops.end());
  extra.merge(scope.tensors());
  return SaveCheckpoint(prefix, program, Scope(std::move(extra)), notes, OwnRank());
}

absl::StatusOr<std::optional<int64_t>> ReadCounter(const std::filesystem::path& prefix,
                                                   const std::string& name) {
  LODE_ASSIGN_OR_RETURN(auto reader, internal::CheckpointReader::Open(prefix));
  if (!reader.tensors().contains(name)) return std::nullopt;
  LODE_ASSIGN_OR_RETURN(const Tensor counter, reader.Read(name));
  LODE_RETURN_IF_ERROR(CheckWeight({.name = name, .dtype = DType::kInt64, .shape = {1}}, counter));
  return counter.values<int64_t>()[0];
}

std::pair<std::unique_ptr<ProgramBuilder>, std::unique_ptr<Scope>> ForServing(
    const ProgramBuilder& builder, const Scope& scope, const Names& fetches) {
  Model model = Check(internal::ForServing({builder.program(), scope.tensors()}, fetches));
  return {std::make_unique<ProgramBuilder>(std::move(model.program)),
          std::make_unique<Scope>(std::move(model.weights))};
}

absl::StatusOr<TensorMap> ReadTensors(const std::filesystem::path& prefix,
                                      std::optional<Names> names) {
  LODE_ASSIGN_OR_RETURN(auto reader, internal::CheckpointReader::Open(prefix));
  if (!names) {
    names.emplace();
    for (const auto& [name, stored] : reader.tensors()) names->push_back(name);
  }
  TensorMap tensors;
  for (const std::string& name : *names) {
    LODE_ASSIGN_OR_RETURN(tensors[name], reader.Read(name));
  }
  return tensors;
}

}  // namespace

void BindCheckpoints(nb::module_& module) {
  using Path = std::filesystem::path;
  module.attr("RANDOM_STATE") = internal::kRandomState;
  module.attr("SCHEDULER_STEPS_SUFFIX") = internal::kSchedulerStepsSuffix;
  module.attr("PYTHON_ONLY_NOTE") = internal::kPythonOnlyNote;
  module.attr("LONE_SCHEDULER_NOTE") = internal::kLoneSchedulerNote;
  module.def("is_for_training", [](const ProgramBuilder& builder, const Path& path) {
    return internal::IsForTraining(builder.program(), path);
  });
  module.def("for_serving", ForServing);
  module.def("save_checkpoint", [](const Path& prefix, const ProgramBuilder& builder,
                                   size_t leading_ops, const Scope& scope, const TensorMap& extra,
                                   const CheckpointNotes& notes) {
    CheckWithoutGil([&] {
      return SaveWithSchedules(prefix, builder.program(), leading_ops, scope, extra, notes);
    });
  });
  module.def("load_checkpoint", [](const Path& prefix, const ProgramBuilder& builder, Scope& scope,
                                   bool weights_only, const std::optional<Names>& names) {
    const CheckpointOptions options = {weights_only, names, OwnRank()};
    return CheckWithoutGil(
               [&] { return LoadCheckpoint(prefix, builder.program(), scope, options); })
        .skipped;
  });
  module.def("check_weight",
             [](const VarDesc& var, const Tensor& value) { Check(CheckWeight(var, value)); });
  module.def("checkpoint_notes", [](const Path& prefix) {
    return CheckpointNotes(Check(internal::CheckpointReader::Open(prefix)).notes());
  });
  module.def("checkpoint_counter", [](const Path& prefix, const std::string& name) {
    return Check(ReadCounter(prefix, name));
  });
  module.def("checkpoint_tensors", [](const Path& prefix, const std::optional<Names>& names) {
    return CheckWithoutGil([&] { return ReadTensors(prefix, names); });
  });
}

}  // namespace lode::python
