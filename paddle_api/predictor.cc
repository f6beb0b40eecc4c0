#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "executor/plan.h"
#include "framework/base/status.h"
#include "framework/device/memory_use.h"
#include "paddle_api/arrays.h"
#include "paddle_api/config.h"
#include "paddle_api/errors.h"
#include "paddle_api/port.h"
#include "pd_predictor.h"
#include "pd_utils.h"

namespace lode::paddle_api {

// What a predictor shares with its clones.
struct CompiledModel {
  Plan plan;
  std::shared_ptr<Scope> scope;
  bool has_state;               // Whether runs write to the scope.
  std::vector<VarDesc> inputs;  // As in Paddle, these include any that no output needs.
  std::vector<VarDesc> outputs;
};

using Ports = std::vector<std::shared_ptr<Port>>;

namespace {

absl::StatusOr<std::vector<VarDesc>> Declarations(const Program& program,
                                                  const std::vector<std::string>& names) {
  std::vector<VarDesc> variables;
  for (const std::string& name : names) {
    const VarDesc* var = program.FindVar(name);
    LODE_REQUIRE(var != nullptr, "the program does not declare '", name, "'");
    variables.push_back(*var);
  }
  return variables;
}

absl::StatusOr<std::shared_ptr<const CompiledModel>> CompileModel(const PD_Config& config) {
  LODE_ASSIGN_OR_RETURN(Model model, config.Load());
  auto scope = std::make_shared<Scope>(std::move(model.weights));
  LODE_ASSIGN_OR_RETURN(Plan plan, Plan::CompileFrozen(model.program, *scope, config.options));
  LODE_ASSIGN_OR_RETURN(auto inputs, Declarations(model.program, model.program.feeds));
  LODE_ASSIGN_OR_RETURN(auto outputs, Declarations(model.program, plan.fetches()));
  const bool has_state = !scope->tensors().empty();  // Or the plan would have emptied it.
  return std::make_shared<const CompiledModel>(CompiledModel{
      std::move(plan), std::move(scope), has_state, std::move(inputs), std::move(outputs)});
}

Ports NewPorts(const std::vector<VarDesc>& variables, bool is_input) {
  Ports ports;
  ports.reserve(variables.size());
  for (const VarDesc& var : variables) ports.push_back(std::make_shared<Port>(var, is_input));
  return ports;
}

std::vector<std::string> NamesOf(const Ports& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const auto& port : ports) names.push_back(port->declared().name);
  return names;
}

absl::StatusOr<std::shared_ptr<Port>> FindPort(const Ports& ports, std::string_view name) {
  for (const auto& port : ports) {
    if (port->declared().name == name) return port;
  }
  return Invalid("there is no '", name, "'; choose from ", absl::StrJoin(NamesOf(ports), ", "));
}

absl::StatusOr<PD_Tensor*> NewHandle(const Ports& ports, const char* name) {
  LODE_ASSIGN_OR_RETURN(std::shared_ptr<Port> port, FindPort(ports, OrEmpty(name)));
  return new PD_Tensor{std::move(port)};
}

size_t BytesHeld() {
  const MemoryStats stats = GetMemoryStats();
  return stats.host_bytes + stats.gpu_bytes;
}

}  // namespace
}  // namespace lode::paddle_api

namespace api = lode::paddle_api;

struct PD_Predictor {
  explicit PD_Predictor(std::shared_ptr<const api::CompiledModel> compiled)
      : model(std::move(compiled)),
        inputs(api::NewPorts(model->inputs, true)),
        outputs(api::NewPorts(model->outputs, false)) {
    for (const lode::VarDesc& feed : model->plan.feeds())
      needed.push_back(*api::FindPort(inputs, feed.name));
  }

  absl::Status Run() {
    for (const auto& output : outputs) output->DropResult();
    lode::TensorMap feeds;
    for (const auto& input : needed) {
      const std::string& name = input->declared().name;
      absl::StatusOr<lode::Tensor> feed = input->Feed(model->has_state);
      LODE_RETURN_IF_ERROR(lode::InContext(feed.status(), "input '", name, "'"));
      feeds.emplace(name, *std::move(feed));
    }
    LODE_ASSIGN_OR_RETURN(std::vector<lode::Tensor> results, model->plan.Run(*model->scope, feeds));
    for (size_t i = 0; i < results.size(); ++i) outputs[i]->SetResult(std::move(results[i]));
    return absl::OkStatus();
  }

  const std::shared_ptr<const api::CompiledModel> model;
  const api::Ports inputs;
  const api::Ports outputs;
  api::Ports needed;  // The inputs that the plan reads.
};

PD_Predictor* PD_PredictorCreate(PD_Config* config) {
  return api::GuardWith(__func__, config, [](PD_Config& self) -> absl::StatusOr<PD_Predictor*> {
    LODE_ASSIGN_OR_RETURN(auto model, api::CompileModel(self));
    self.buffers = nullptr;  // Some bindings never destroy a config.
    return new PD_Predictor(std::move(model));
  });
}

PD_Predictor* PD_PredictorClone(PD_Predictor* predictor) {
  return api::Query(__func__, predictor,
                    [](PD_Predictor& self) { return new PD_Predictor(self.model); });
}

void PD_PredictorDestroy(PD_Predictor* predictor) { delete predictor; }

size_t PD_PredictorGetInputNum(PD_Predictor* predictor) {
  return api::Query(__func__, predictor, [](PD_Predictor& self) { return self.inputs.size(); });
}

PD_OneDimArrayCstr* PD_PredictorGetInputNames(PD_Predictor* predictor) {
  const auto names = [](PD_Predictor& self) { return api::NamesOf(self.inputs); };
  return api::Give(__func__, api::Query(__func__, predictor, names));
}

PD_IOInfos* PD_PredictorGetInputInfos(PD_Predictor* predictor) {
  const auto variables = [](PD_Predictor& self) { return self.model->inputs; };
  return api::Give(__func__, api::Query(__func__, predictor, variables));
}

PD_Tensor* PD_PredictorGetInputHandle(PD_Predictor* predictor, const char* name) {
  return api::GuardWith(__func__, predictor,
                        [&](PD_Predictor& self) { return api::NewHandle(self.inputs, name); });
}

size_t PD_PredictorGetOutputNum(PD_Predictor* predictor) {
  return api::Query(__func__, predictor, [](PD_Predictor& self) { return self.outputs.size(); });
}

PD_OneDimArrayCstr* PD_PredictorGetOutputNames(PD_Predictor* predictor) {
  const auto names = [](PD_Predictor& self) { return api::NamesOf(self.outputs); };
  return api::Give(__func__, api::Query(__func__, predictor, names));
}

PD_IOInfos* PD_PredictorGetOutputInfos(PD_Predictor* predictor) {
  const auto variables = [](PD_Predictor& self) { return self.model->outputs; };
  return api::Give(__func__, api::Query(__func__, predictor, variables));
}

PD_Tensor* PD_PredictorGetOutputHandle(PD_Predictor* predictor, const char* name) {
  return api::GuardWith(__func__, predictor,
                        [&](PD_Predictor& self) { return api::NewHandle(self.outputs, name); });
}

PD_Bool PD_PredictorRun(PD_Predictor* predictor) {
  return api::GuardWith(__func__, predictor, [](PD_Predictor& self) { return self.Run(); });
}

void PD_PredictorClearIntermediateTensor(PD_Predictor* predictor) {
  api::GuardWith(__func__, predictor, [](PD_Predictor&) { return absl::OkStatus(); });
}

uint64_t PD_PredictorTryShrinkMemory(PD_Predictor* predictor) {
  return api::Query(__func__, predictor, [](PD_Predictor& self) {
    const size_t before = api::BytesHeld();
    self.model->plan.Trim();
    return before - std::min(before, api::BytesHeld());
  });
}

const char* PD_GetVersion() {
  return "version: " LODE_PADDLE_VERSION "\ncommit: lode-" LODE_OWN_VERSION "\nbranch: lode\n";
}
