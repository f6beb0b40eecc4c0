#include "executor/compile/placement.h"

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "executor/compile/fit_memory.h"
#include "executor/compile/host_islands.h"
#include "executor/compile/patterns.h"
#include "executor/compile/shape_arithmetic.h"
#include "executor/compile/updates.h"
#include "executor/compile/uses.h"
#include "framework/base/status.h"
#include "framework/device/backend.h"
#include "framework/device/memory_use.h"

namespace lode::internal {
namespace {

// Empty if there is one.
std::string WhyNoGpuKernel(const Node& node) {
  const OpDef& def = *node.def;
  if (def.traits.view) return "";
  if (def.cuda_dtypes.empty()) return "no CUDA kernel";
  const bool has_input = !def.inputs.empty() && def.inputs[0].attr < 0 && !node.inputs[0].empty();
  const Value* decisive = has_input ? node.inputs[0][0] : node.output();
  if (decisive == nullptr || !decisive->typed) return "dtype not known before the run";
  if (def.cuda_dtypes.contains(decisive->type.dtype)) return "";
  return Cat("no CUDA kernel for ", decisive->type.dtype);
}

void Put(Node& node, Place place, std::string reason) {
  node.place = place;
  node.reason = std::move(reason);
}

class Placer {
 public:
  explicit Placer(const CompileOptions& options)
      : options_(options),
        default_(options.place.is_gpu() ? options.place : CPUPlace()),
        rule_used_(options.guards.size()) {}

  absl::Status CheckOptions() {
    LODE_REQUIRE(options_.gpu_memory.value_or(1) > 0, "gpu_memory is ", *options_.gpu_memory,
                 ", but must be a count of bytes above 0");
    for (const GuardRule& rule : options_.guards) {
      LODE_RETURN_IF_ERROR(
          InContext(ParseGuard(rule.device).status(), "the guard for '", rule.pattern, "'"));
    }
    if (options_.place == CPUPlace()) return absl::OkStatus();
    return InContext(CheckGpu(default_.index), "cannot use the place ", options_.place);
  }

  absl::Status PlaceGraph(Graph& graph, bool is_body) {
    // A loop reads its condition on the host, so a body's counters and conditions are best kept
    // there.
    std::unordered_set<const Node*> arithmetic = FindShapeArithmetic(graph, is_body);
    const auto& writes = graph.scope_writes();
    std::unordered_set<const Value*> written;
    for (const auto& [name, value] : writes) written.insert(value);
    std::unordered_set<const Node*> loose_views;
    std::unordered_set<const Node*> unguarded;
    std::vector<Node*> on_gpu_by_default;
    for (Node& node : graph.nodes()) {
      LODE_ASSIGN_OR_RETURN(const bool guarded, PlaceByGuard(node, written));
      if (node.body != nullptr) LODE_RETURN_IF_ERROR(PlaceGraph(*node.body, /*is_body=*/true));
      if (guarded) continue;
      unguarded.insert(&node);
      if (arithmetic.contains(&node) && ReadsOnlyHostData(node)) {
        Put(node, CPUPlace(), "shape arithmetic");
      } else if (!node.def->traits.view) {
        const std::string obstacle = default_.is_gpu() ? WhyNoGpuKernel(node) : "";
        Put(node, obstacle.empty() ? default_ : CPUPlace(),
            obstacle.empty() ? "default" : obstacle);
        if (node.place.is_gpu()) on_gpu_by_default.push_back(&node);
      } else if (const Value& input = *node.inputs[0][0];
                 IsComputed(input) && !loose_views.contains(input.producer)) {
        Put(node, input.producer->place, "with its input");
      } else {
        Put(node, CPUPlace(), "with its input");
        loose_views.insert(&node);
      }
    }
    for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
      if (loose_views.contains(&*node)) FollowReaders(*node);
    }
    for (Node* node : on_gpu_by_default) {
      if (UpdatesHostState(*node)) Put(*node, CPUPlace(), "with the variable that it updates");
    }
    for (const Node& node : graph.nodes()) {
      if (node.place.is_gpu() && unguarded.contains(&node)) movable_.insert(&node);
    }
    return absl::OkStatus();
  }

  // Improves on the default place, by costs and sizes.
  absl::Status Refine(Graph& graph) {
    if (!default_.is_gpu()) return absl::OkStatus();
    LODE_ASSIGN_OR_RETURN(const int64_t available, AvailableBytes());
    LODE_RETURN_IF_ERROR(FitInGpuMemory(graph, default_, available, movable_));
    AvoidCrossings(graph);
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> Warnings() const {
    std::vector<std::string> warnings;
    for (const auto& [cause, types] : unmet_) {
      warnings.push_back(Cat("ops guarded ", cause.first, " (", absl::StrJoin(types, ", "),
                             ") run on the CPU: ", cause.second));
    }
    for (size_t i = 0; i < rule_used_.size(); ++i) {
      if (rule_used_[i]) continue;
      warnings.push_back(Cat("the guard pattern '", options_.guards[i].pattern,
                             "' matches no op type, result or weight"));
      LODE_REQUIRE(!options_.strict, warnings.back(), "; correct it or leave it out");
    }
    return warnings;
  }

 private:
  absl::StatusOr<int64_t> AvailableBytes() const {
    if (options_.gpu_memory) return *options_.gpu_memory;
    if (options_.assume_gpus) return INT64_MAX;
    LODE_ASSIGN_OR_RETURN(const size_t free, (*GpuBackend())->FreeBytes(default_.index));
    // What Lode holds already may be this program's own state, as when a test follows training.
    // A tenth is left for batches, whose sizes are not known yet, and for kernels' scratch memory.
    return static_cast<int64_t>((free + GetMemoryStats().gpu_bytes) / 10 * 9);
  }

  void AvoidCrossings(Graph& graph) {
    KeepIslandsOnHost(graph, movable_);
    for (Node& node : graph.nodes()) {
      if (node.body != nullptr) AvoidCrossings(*node.body);
    }
  }

  const absl::Status& CheckGpu(int index) {
    const auto [entry, is_new] = gpus_.try_emplace(index);
    if (!is_new) return entry->second;
    if (!options_.assume_gpus) return entry->second = GpuBackend(index).status();
    if (index >= 0 && index < *options_.assume_gpus) return entry->second;
    return entry->second = Error(absl::StatusCode::kUnavailable, "there is no gpu:", index,
                                 " among the ", *options_.assume_gpus, " assumed");
  }

  // Returns whether that settles the node's place.
  absl::StatusOr<bool> PlaceByGuard(Node& node, const std::unordered_set<const Value*>& written) {
    std::string reason = "device_guard";
    for (size_t i = 0; i < options_.guards.size(); ++i) {
      const GuardRule& rule = options_.guards[i];
      if (!Matches(rule.pattern, node)) continue;
      rule_used_[i] = true;
      node.guard = rule.device;
      reason = Cat("guard ", rule.pattern, "=", rule.device);
    }
    const int any_gpu = node.guard == "gpu" && default_.is_host() ? DefaultGpu() : default_.index;
    const absl::StatusOr<std::optional<Place>> wanted = ParseGuard(node.guard, any_gpu);
    if (!wanted.ok()) {
      LODE_RETURN_IF_ERROR(FallBack(node, std::string(wanted.status().message())));
    } else if (node.stable) {
      Put(node, CPUPlace(), "reads only weights");
    } else if (node.def->traits.control) {
      Put(node, CPUPlace(), "control flow");
    } else if (node.def->traits.collective) {
      Put(node, CPUPlace(), "communication");
    } else if (written.contains(node.output()) && !ReadsAnything(node)) {
      Put(node, CPUPlace(), "a weight is made on the host, and uploaded to where it is used");
    } else if (node.def->cuda_dtypes.empty() && ReadsOnlyShapes(node)) {
      Put(node, CPUPlace(), "shape arithmetic");
    } else if (!wanted->has_value()) {
      return false;
    } else if (const std::string obstacle = WhyNot(**wanted, node); !obstacle.empty()) {
      LODE_RETURN_IF_ERROR(FallBack(node, obstacle));
    } else {
      Put(node, **wanted, reason);
    }
    return true;
  }

  std::string WhyNot(Place place, const Node& node) {
    if (place.is_host()) return "";
    const absl::Status& gpu = CheckGpu(place.index);
    return gpu.ok() ? WhyNoGpuKernel(node) : std::string(gpu.message());
  }

  absl::Status FallBack(Node& node, const std::string& cause) {
    if (options_.strict) {
      return node.Explain(Error(absl::StatusCode::kFailedPrecondition, "the guard ", node.guard,
                                " cannot be met: ", cause,
                                ". Change the guard, or allow a fallback by not being strict"));
    }
    unmet_[{node.guard, cause}].insert(node.origins[0].type);
    Put(node, CPUPlace(), Cat("fallback from ", node.guard, ": ", cause));
    return absl::OkStatus();
  }

  static bool ReadsAnything(const Node& node) {
    bool reads = false;
    ForEachInput(node, [&](const Value&, Use) { reads = true; });
    return reads;
  }

  static bool ReadsOnlyShapes(const Node& node) {
    bool only_shapes = ReadsAnything(node);
    ForEachInput(node, [&](const Value&, Use use) { only_shapes &= use == Use::kShape; });
    return only_shapes;
  }

  static bool ReadsOnlyHostData(const Node& node) {
    bool on_host = true;
    ForEachInput(node, [&](const Value& input, Use use) {
      on_host &= use != Use::kData || !IsComputed(input) || input.producer->place.is_host();
    });
    return on_host;
  }

  // The one place on which the nodes other than `except` read a value's elements, if there is one.
  static std::optional<Place> PlaceOfReaders(const Value& value, const Node* except = nullptr) {
    std::set<Place> places;
    for (const Node* reader : value.readers) {
      ForEachInput(*reader, [&](const Value& input, Use use) {
        if (&input != &value || use == Use::kShape || use == Use::kHeld || reader == except) return;
        places.insert(use == Use::kData ? reader->place : CPUPlace());
      });
    }
    return places.size() == 1 ? std::optional(*places.begin()) : std::nullopt;
  }

  // Such as a table whose lookups alone are guarded. On a GPU it would all cross in every step.
  static bool UpdatesHostState(const Node& node) {
    bool on_host = false;
    ForEachUpdate(node, [&](const Value& old, const Value&) {
      on_host |= old.source == Value::Source::kScope && PlaceOfReaders(old, &node) == CPUPlace();
    });
    return on_host;
  }

  // A feed or a weight has no place of its own, so a view of it goes to the GPU if all its readers
  // are there.
  static void FollowReaders(Node& view) {
    const std::optional<Place> place = PlaceOfReaders(*view.output());
    if (view.output()->exports == 0 && place && place->is_gpu()) {
      Put(view, *place, "with its readers");
    }
  }

  const CompileOptions& options_;
  Place default_;
  std::vector<bool> rule_used_;
  std::unordered_set<const Node*> movable_;  // Those that are on a GPU only by default.
  std::map<int, absl::Status> gpus_;
  // The types of the ops that fell back, by guard and cause.
  std::map<std::pair<std::string, std::string>, std::set<std::string>> unmet_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> PlaceNodes(Graph& graph, const CompileOptions& options) {
  Placer placer(options);
  LODE_RETURN_IF_ERROR(placer.CheckOptions());
  LODE_RETURN_IF_ERROR(placer.PlaceGraph(graph, /*is_body=*/false));
  LODE_RETURN_IF_ERROR(placer.Refine(graph));
  return placer.Warnings();
}

void PlaceInsertedNodes(Graph& graph) {
  for (Node& node : graph.nodes()) {
    if (node.stable) {
      Put(node, CPUPlace(), "reads only weights");
    } else if (node.place.is_gpu()) {
      if (std::string obstacle = WhyNoGpuKernel(node); !obstacle.empty()) {
        Put(node, CPUPlace(), std::move(obstacle));
      }
    }
  }
}

}  // namespace lode::internal
