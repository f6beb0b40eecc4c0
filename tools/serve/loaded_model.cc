#include "tools/serve/loaded_model.h"

#include <utility>

#include "framework/analysis/keyed_tables.h"
#include "framework/base/status.h"
#include "framework/graph/import.h"
#include "framework/io/model.h"
#include "ops/transforms/export/serving.h"
#include "tools/cli/session.h"

namespace lode::serve {
namespace {

absl::StatusOr<Interface> InterfaceOf(const std::string& name, const Program& program,
                                      const Plan& plan) {
  Interface interface = {name};
  auto& declared = interface.program.blocks[0].vars;
  for (const std::string& feed : program.feeds) {
    if (const VarDesc* var = program.FindVar(feed)) declared[feed] = *var;
  }
  interface.program.feeds = program.feeds;
  for (const VarDesc& feed : plan.feeds()) {
    if (program.FindVar(feed.name) == nullptr) continue;  // The batcher supplies it.
    interface.inputs.push_back(declared[feed.name] = feed);
  }
  // Files often declare their outputs wrongly, so inference has the last word.
  LODE_ASSIGN_OR_RETURN(const std::unique_ptr<Graph> graph,
                        ImportProgram(program, plan.fetches(), /*fold=*/true));
  for (size_t i = 0; i < plan.fetches().size(); ++i) {
    VarDesc& output = interface.outputs.emplace_back(*program.FindVar(plan.fetches()[i]));
    const Value& value = *graph->fetches()[i];
    if (!value.typed) continue;
    output.dtype = value.type.dtype;
    output.lod_level = value.type.lod.levels();
    if (!Compatible(output.shape, value.type.shape)) output.shape = value.type.shape;
  }
  return interface;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const LoadedModel>> LoadedModel::Load(const std::string& name,
                                                                     const std::string& path,
                                                                     const cli::Flags& flags,
                                                                     bool updatable) {
  LODE_ASSIGN_OR_RETURN(CompileOptions options, cli::OptionsFromFlags(flags));
  options.limits.timeout.reset();  // Requests have deadlines instead.
  LODE_ASSIGN_OR_RETURN(Model model, LoadModel(path, flags.load_limits));
  if (internal::IsForTraining(model.program, path)) {
    LODE_ASSIGN_OR_RETURN(model, internal::ForServing(std::move(model), flags.fetch));
  }
  LODE_REQUIRE(!model.program.fetches.empty() || !flags.fetch.empty(), path,
               " has no outputs; name the variables that you want with --fetch");

  std::optional<Batcher> batcher;
  std::string batching = "requests run one by one, as --max-batch is 1";
  if (flags.serve.max_batch > 1) {
    absl::StatusOr<Batcher> found = Batcher::For(model.program, flags.fetch);
    batching = std::string(found.status().message());
    if (found.ok()) {
      batcher = *std::move(found);
      const std::string& why = batcher->why_lengths_must_match();
      batching = why.empty() ? "requests are joined"
                             : "requests are joined only if they are equally long: " + why;
    }
  }

  const Program& program = batcher ? batcher->program() : model.program;
  auto scope = std::make_unique<Scope>(std::move(model.weights));
  updatable = updatable || !internal::KeyedTables(program).empty();
  LODE_ASSIGN_OR_RETURN(Plan plan, updatable ? Plan::Compile(program, options)
                                             : Plan::CompileFrozen(program, *scope, options));
  LODE_ASSIGN_OR_RETURN(Interface interface, InterfaceOf(name, model.program, plan));
  return std::make_shared<const LoadedModel>(LoadedModel{std::move(interface), std::move(scope),
                                                         std::move(plan), std::move(batcher),
                                                         std::move(batching), updatable});
}

}  // namespace lode::serve
