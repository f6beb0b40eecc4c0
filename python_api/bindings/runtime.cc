// Scopes, plans and model files.
#include <ctime>

#include "bindings.h"
#include "framework/base/status.h"
#include "framework/device/memory_use.h"

namespace lode::python {
namespace {

namespace fs = std::filesystem;
using nb::literals::operator""_a;

// Lets Python handle signals every so often, and stops the run if a handler raises. It is made
// with the GIL, and called on the same thread without it.
class SignalPoller {
 public:
  bool operator()() {
    if (Now() < next_poll_) return false;
    SleepIfExiting([&] { PyEval_RestoreThread(thread_); });
    const bool raised = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
    next_poll_ = Now() + kPeriodMs;
    return raised;
  }

 private:
  static constexpr int64_t kPeriodMs = 100;

  // The coarse clock, because it is read before every op.
  static int64_t Now() {
    timespec time = {};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  }

  PyThreadState* thread_ = PyThreadState_Get();
  int64_t next_poll_ = Now() + kPeriodMs;
};

std::vector<Tensor> Run(const Plan& plan, Scope& scope, const TensorMap& feeds) {
  const SignalPoller poller;
  return CheckWithoutGil([&] { return plan.Run(scope, feeds, {poller}); });
}

// The fields of RunLimits, with None for a default.
using Limits = std::tuple<std::optional<int64_t>, std::optional<int64_t>, std::optional<double>>;

Plan Compile(const ProgramBuilder& builder, bool startup, const Names& fetch,
             const std::string& place, int threads, bool optimize,
             const std::vector<std::pair<std::string, std::string>>& guards, bool strict,
             const Limits& limits, const std::string& precision, std::optional<int64_t> gpu_memory,
             Scope* frozen, const Names& skip_passes, const Names& leave_on_gpu,
             const Names& keep_fp32) {
  CompileOptions options = {fetch, optimize, threads, Check(ParsePlace(place)), {}, strict};
  const auto& [max_memory, max_trips, timeout] = limits;
  options.limits = {max_memory, max_trips.value_or(options.limits.max_trips), timeout};
  options.precision = Check(ParsePrecision(precision));
  options.skip_passes = skip_passes;
  options.keep_fp32 = keep_fp32;
  options.gpu_memory = gpu_memory;
  options.leave_on_gpu = leave_on_gpu;
  for (const auto& [pattern, device] : guards) options.guards.push_back({pattern, device});
  const Program& program = startup ? builder.startup() : builder.program();
  return Check(frozen == nullptr ? Plan::Compile(program, options)
                                 : Plan::CompileFrozen(program, *frozen, options));
}

// A predictor has hundreds of inputs, each a name, values and maybe offsets. Joining those here
// makes no Python object for each.
std::vector<Tensor> RunHandles(const Plan& plan, Scope& scope, const nb::list& handles) {
  TensorMap feeds;
  for (const nb::handle handle : handles) {
    const auto parts = nb::borrow<nb::tuple>(handle);
    auto& [name, value] =
        *feeds.emplace(nb::cast<std::string>(parts[0]), nb::cast<const Tensor&>(parts[1])).first;
    if (parts[2].is_none()) continue;
    const absl::Status fits = value.SetLoD(nb::cast<const LoD&>(parts[2]));
    if (!fits.ok()) Check(InContext(fits, "feed '", name, "'"));
  }
  return Run(plan, scope, feeds);
}

LoadLimits LoadLimitsOf(std::optional<int64_t> program_size, std::optional<int64_t> weights_size) {
  return {program_size.value_or(LoadLimits().max_program_size), weights_size};
}

std::unique_ptr<ProgramBuilder> Unpack(Model model, Scope& scope) {
  scope.SetAll(std::move(model.weights));
  return std::make_unique<ProgramBuilder>(std::move(model.program));
}

std::unique_ptr<ProgramBuilder> Load(const fs::path& path, const std::optional<fs::path>& weights,
                                     Scope& scope, std::optional<int64_t> max_program_size,
                                     std::optional<int64_t> max_weights_size, bool map_tables) {
  LoadLimits limits = LoadLimitsOf(max_program_size, max_weights_size);
  limits.map_tables = map_tables;
  const auto load = [&] {
    return weights ? LoadModel(path, *weights, limits) : LoadModel(path, limits);
  };
  return Unpack(CheckWithoutGil(load), scope);
}

std::unique_ptr<ProgramBuilder> LoadBytes(const nb::bytes& program, const nb::bytes& weights,
                                          Scope& scope, std::optional<int64_t> max_program_size,
                                          std::optional<int64_t> max_weights_size) {
  const LoadLimits limits = LoadLimitsOf(max_program_size, max_weights_size);
  const std::string_view program_bytes(program.c_str(), program.size());
  const std::string_view weights_bytes(weights.c_str(), weights.size());
  const auto load = [&] { return LoadModelFromMemory(program_bytes, weights_bytes, limits); };
  return Unpack(CheckWithoutGil(load), scope);
}

}  // namespace

void BindRuntime(nb::module_& module) {
  nb::class_<Scope>(module, "Scope")
      .def(nb::init<>())
      .def("set", &Scope::Set)
      .def("set_all", &Scope::SetAll)
      .def("find", [](const Scope& scope, const std::string& name) {
        const std::optional<Scope::Variable> found = scope.Find(name);
        return found ? std::optional(found->tensor) : std::nullopt;
      });
  nb::class_<Plan>(module, "Plan")
      .def_static("compile", Compile, "builder"_a, "startup"_a, "fetch"_a, "place"_a, "threads"_a,
                  "optimize"_a, "guards"_a, "strict"_a, "limits"_a, "precision"_a,
                  "gpu_memory"_a.none(), "frozen"_a = nb::none(), "skip_passes"_a = Names(),
                  "leave_on_gpu"_a = Names(), "keep_fp32"_a = Names())
      .def_prop_ro("feeds", [](const Plan& plan) { return plan.feeds(); })
      .def("run", Run)
      .def("run_handles", RunHandles)
      .def("trim", &Plan::Trim)
      .def("__str__", [](const Plan& plan) { return Cat(Check(plan.Report())); });

  module.def("return_freed_memory", internal::ReturnFreedMemory);
  module.def("load", Load, "path"_a, "weights"_a.none(), "scope"_a,
             "max_program_size"_a = nb::none(), "max_weights_size"_a = nb::none(),
             "map_tables"_a = false);
  module.def("load_bytes", LoadBytes, "program"_a, "weights"_a, "scope"_a,
             "max_program_size"_a.none(), "max_weights_size"_a.none());
  module.def("save", [](const fs::path& prefix, const ProgramBuilder& builder, const Scope& scope,
                        const Names& feeds, const Names& fetches) {
    const Program program = Check(ForInference(builder.program(), feeds, fetches));
    CheckWithoutGil([&] { return SaveModel(prefix, program, scope.tensors()); });
  });
}

}  // namespace lode::python
