#include "tools/cli/diagram.h"

#include <simdjson.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "framework/base/status.h"
#include "tools/cli/formats/text.h"

namespace lode::cli {
namespace {

constexpr size_t kMinRepeats = 4;

// A name may be any bytes. It stays text in Graphviz's strings, and in the SVG made of them.
std::string DotText(std::string_view name) {
  constexpr size_t kMaxBytes = 60;
  const bool unicode = simdjson::validate_utf8(name.data(), name.size());
  std::string text;
  for (const unsigned char byte : name) {
    if (text.size() >= kMaxBytes && (!unicode || (byte & 0xc0) != 0x80)) return text + "…";
    if (byte < ' ' || byte == 0x7f || (byte >= 0x80 && !unicode)) {
      absl::StrAppendFormat(&text, "\\\\x%02x", byte);
    } else if (byte == '&') {
      text += "&amp;";
    } else {
      if (byte == '"' || byte == '\\') text += '\\';
      text += static_cast<char>(byte);
    }
  }
  return text;
}

const char* ColourOf(Place place) {
  constexpr const char* kGpus[] = {"#b7e4c7", "#ffd6a5", "#e4c1f9", "#fdffb6"};
  return place.is_gpu() ? kGpus[place.index % std::size(kGpus)] : "#cfe2ff";
}

using Launches = std::vector<const StepReport*>;

struct Repeat {
  size_t period = 1;
  size_t times = 1;
};

// The one at the start of `steps` that covers the most of them.
Repeat FindRepeat(absl::Span<const StepReport* const> steps) {
  constexpr size_t kMaxPeriod = 64;
  const auto alike = [](const StepReport* a, const StepReport* b) {
    return a->kernel == b->kernel && a->ops == b->ops && a->place == b->place && a->body.empty();
  };
  Repeat best;
  for (size_t period = 1; period <= kMaxPeriod; ++period) {
    size_t end = period;
    while (end < steps.size() && alike(steps[end], steps[end - period])) ++end;
    const size_t times = end / period;
    if (times >= kMinRepeats && period * times > best.period * best.times) best = {period, times};
  }
  return best;
}

class Diagram {
 public:
  explicit Diagram(const PlanReport& report) {
    for (const VariableReport& variable : report.variables) {
      variables_.emplace(variable.var.name, &variable);
    }
  }

  void AddFeed(const std::string& name) { sources_[name] = {kFed, CPUPlace()}; }

  void AddSteps(const std::vector<StepReport>& steps) {
    Launches launches;
    for (const StepReport& step : steps) {
      if (!step.kernel.empty()) launches.push_back(&step);
      if (step.kind == StepReport::Kind::kCopy)
        copied_.insert(step.values.begin(), step.values.end());
    }
    for (absl::Span<const StepReport* const> rest = launches; !rest.empty();) {
      const auto [period, times] = FindRepeat(rest);
      if (times > 1) OpenCluster(Cat("× ", times));
      std::vector<int> boxes;
      for (size_t i = 0; i < period; ++i) boxes.push_back(AddBox(*rest[i]));
      if (times > 1) text_ += "}\n";
      for (size_t i = 0; i < period * times; ++i) Connect(*rest[i], boxes[i % period]);
      rest.remove_prefix(period * times);
    }
  }

  void AddFetches(const std::vector<std::string>& names) {
    std::map<int, std::vector<std::string>> by_source;
    for (const std::string& name : names) {
      by_source[sources_.contains(name) ? sources_[name].node : kFed].push_back(name);
    }
    for (const auto& [source, group] : by_source) {
      AddEnds(group, [&](const std::string& name, int end) { Read(name, end, CPUPlace()); });
    }
  }

  std::string Finish() && {
    std::map<std::map<int, Place>, std::vector<std::string>> by_readers;
    for (const auto& [name, readers] : feed_readers_) by_readers[readers].push_back(name);
    for (const auto& group : by_readers) {
      AddEnds(group.second, [&](const std::string& name, int end) {
        for (const auto& [node, place] : group.first) AddEdge(name, {end, CPUPlace()}, node, place);
      });
    }
    for (const auto& [ends, edge] : edges_) {
      std::string label = edge.type;
      if (edge.names.size() > 1) label += Cat(" (", edge.names.size(), " values)");
      if (!edge.copy.empty())
        label += Cat("\\n ", edge.copy, "\\n ", ReadableBytes(edge.bytes, edge.bytes_complete));
      text_ +=
          Cat("n", ends.first, " -> n", ends.second, " [label=\" ", label, '"',
              edge.copy.empty() ? "" : R"( color="#c1121f" fontcolor="#c1121f" penwidth=2)", "]\n");
    }
    return Cat(
        "digraph plan {\n",
        "graph [fontname=Helvetica fontsize=11 ranksep=0.25 nodesep=0.4]\n"
        "node [fontname=Helvetica fontsize=11 height=0.3 shape=box style=\"filled,rounded\"]\n"
        "edge [fontname=Helvetica fontsize=9 arrowsize=0.7]\n",
        text_, "}\n");
  }

 private:
  static constexpr int kFed = -1;

  struct Source {
    int node;
    Place place;
  };

  // All that passes from one node to another.
  struct Edge {
    std::set<std::string> names;
    std::string type;  // Of the first.
    std::string copy;
    size_t bytes = 0;
    bool bytes_complete = true;
  };

  void OpenCluster(const std::string& label) {
    text_ +=
        Cat("subgraph cluster", count_++, " {\nlabel=\"", label, "\" labeljust=r style=dashed\n");
  }

  int AddBox(const StepReport& step) {
    std::string label = DotText(step.kernel);
    if (!step.ops.empty() && step.ops != std::vector{step.kernel}) {
      label += Cat("\\n(", DotText(absl::StrJoin(step.ops, " + ")), ")");
    }
    text_ += Cat("n", count_, " [label=\"", label, "\\n", step.place, "\" fillcolor=\"",
                 ColourOf(step.place), "\" tooltip=\"", DotText(step.reason), "\"]\n");
    return count_++;
  }

  // Draws feeds or fetches, many alike as one, and calls connect(name, node) for each.
  void AddEnds(const std::vector<std::string>& names,
               absl::FunctionRef<void(const std::string&, int)> connect) {
    const bool folded = names.size() >= kMinRepeats;
    for (const std::string& name : names) {
      if (!folded || &name == names.data()) {
        text_ += Cat("n", count_++, " [label=\"", DotText(name),
                     folded ? Cat(" and ", names.size() - 1, " more") : "",
                     "\" shape=ellipse style=solid]\n");
      }
      connect(name, count_ - 1);
    }
  }

  void Connect(const StepReport& step, int box) {
    if (!step.body.empty()) {
      // The box gives the results, so what the body reads or writes need not lead to it twice.
      Read(step.inputs[0], box, step.place);
      const int first_inside = count_;
      OpenCluster(DotText(step.kernel));
      AddSteps(step.body);
      text_ += "}\n";
      for (const std::string& name : step.values) {
        if (sources_.contains(name) && sources_[name].node > first_inside)
          Read(name, box, step.place);
      }
    } else {
      for (const std::string& name : step.inputs) Read(name, box, step.place);
    }
    for (const std::string& name : step.values) sources_[name] = {box, step.place};
  }

  void Read(const std::string& name, int node, Place place) {
    const auto source = sources_.find(name);
    if (source == sources_.end()) return;  // A weight or a constant.
    if (source->second.node == kFed) {
      feed_readers_[name][node] = place;
    } else {
      AddEdge(name, source->second, node, place);
    }
  }

  void AddEdge(const std::string& name, Source from, int node, Place place) {
    Edge& edge = edges_[{from.node, node}];
    if (!edge.names.insert(name).second) return;
    const auto found = variables_.find(name);
    const VariableReport* variable = found == variables_.end() ? nullptr : found->second;
    if (edge.names.size() == 1 && variable != nullptr) {
      const VarDesc& var = variable->var;
      edge.type = Cat(var.shape, var.lod_level > 0 ? Cat(" lod ", var.lod_level) : "");
    }
    if (from.place == place || !copied_.contains(name)) return;
    edge.copy = Cat("copy ", from.place, " → ", place);
    if (variable != nullptr) edge.bytes += variable->bytes;
    edge.bytes_complete &= variable != nullptr && variable->var.shape.known();
  }

  std::map<std::string, const VariableReport*> variables_;
  std::set<std::string> copied_;
  std::map<std::string, Source> sources_;  // The latest write of each name.
  std::map<std::string, std::map<int, Place>> feed_readers_;
  std::map<std::pair<int, int>, Edge> edges_;
  std::string text_;
  int count_ = 0;  // Of nodes and clusters.
};

}  // namespace

std::string DrawPlan(const PlanReport& report, const std::vector<VarDesc>& feeds,
                     const std::vector<std::string>& fetches) {
  Diagram diagram(report);
  for (const VarDesc& feed : feeds) diagram.AddFeed(feed.name);
  diagram.AddSteps(report.steps);
  diagram.AddFetches(fetches);
  return std::move(diagram).Finish();
}

}  // namespace lode::cli
