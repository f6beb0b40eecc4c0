// Checkpoints.
#include "bindings.h"
#include "framework/builder/random_state.h"
#include "framework/io/checkpoint/reader.h"
#include "framework/io/weights.h"

namespace lode::python {
namespace {

std::optional<std::string> NoteOf(const CheckpointNotes& notes, const std::string& key) {
  const auto note = notes.find(key);
  return note != notes.end() ? std::optional(note->second) : std::nullopt;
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
  module.def("save_checkpoint", [](const Path& prefix, const ProgramBuilder& builder,
                                   const Scope& scope, const CheckpointNotes& notes) {
    CheckWithoutGil(
        [&] { return SaveCheckpoint(prefix, builder.program(), scope, notes, OwnRank()); });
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
  module.def("checkpoint_note", [](const Path& prefix, const std::string& key) {
    return NoteOf(Check(internal::CheckpointReader::Open(prefix)).notes(), key);
  });
  module.def("checkpoint_tensors", [](const Path& prefix, const std::optional<Names>& names) {
    return CheckWithoutGil([&] { return ReadTensors(prefix, names); });
  });
}

}  // namespace lode::python
