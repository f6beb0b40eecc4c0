#include "executor/compile/fit_memory.h"

#include <algorithm>
#include <map>
#include <vector>

#include "executor/compile/host_tables.h"
#include "executor/compile/sizes.h"
#include "executor/compile/updates.h"
#include "executor/compile/uses.h"
#include "executor/report.h"
#include "framework/base/status.h"

namespace lode::internal {
namespace {

// The least that a graph and its bodies take of a GPU.
struct GpuNeed {
  GpuNeed(const Graph& graph, Place gpu) {
    std::map<int, int> last_uses;  // By value, the position of its last reader on the GPU.
    std::vector<double> changes(graph.nodes().size() + 1);
    std::vector<bool> overwritten(graph.values().size());
    for (const auto& [old, next] : FindOverwrites(graph)) overwritten[next->id] = true;
    std::vector<bool> counted(graph.values().size());
    std::vector<double> in_bodies(changes.size());
    int position = 0;
    const auto use = [&](const Value& read) {
      const Value& value = BehindViews(read);
      if (overwritten[value.id]) return;
      if (!IsPrepared(value)) last_uses[value.id] = position;
      if (counted[value.id]) return;
      counted[value.id] = true;
      (IsPrepared(value) ? weights : changes[position]) += LeastBytes(value);
    };
    for (const Node& node : graph.nodes()) {
      if (node.body != nullptr) {
        const GpuNeed body(*node.body, gpu);
        weights += body.weights;
        in_bodies[position] = body.working;
      } else if (node.place == gpu) {
        ForEachInput(node, [&](const Value& input, Use how) {
          if (how == Use::kData) use(input);
        });
        ForEachOutput(node, use);
      }
      ++position;
    }
    for (const auto& [id, last] : last_uses) changes[last + 1] -= LeastBytes(graph.values()[id]);
    double live = 0;
    for (size_t i = 0; i < changes.size(); ++i)
      working = std::max(working, (live += changes[i]) + in_bodies[i]);
  }

  double total() const { return weights + working; }

  double weights = 0;  // With the optimizers' state.
  double working = 0;
};

void Move(const HostTable& table, Place place) {
  for (Node* node : table.nodes) node->place = place;
}

}  // namespace

absl::Status FitInGpuMemory(Graph& graph, Place gpu, int64_t available,
                            std::unordered_set<const Node*>& movable) {
  const auto limit = static_cast<double>(available);
  const GpuNeed whole(graph, gpu);
  if (whole.total() <= limit) return absl::OkStatus();

  std::vector<HostTable> tables = FindHostTables(graph, movable);
  std::ranges::stable_sort(tables, {},
                           [](const HostTable& table) { return table.traffic / table.bytes; });
  size_t count = 0;
  GpuNeed need = whole;
  for (; count < tables.size() && need.total() > limit; need = {graph, gpu})
    Move(tables[count++], CPUPlace());
  if (need.total() > limit) {
    return Error(absl::StatusCode::kResourceExhausted, "the program needs at least ",
                 ReadableBytes(need.total()), " on ", gpu, " (", ReadableBytes(need.weights),
                 " of weights and optimizer state, and ", ReadableBytes(need.working),
                 " of working memory)", count > 0 ? ", even with its tables on the host" : "",
                 ", but may take ", ReadableBytes(limit),
                 "; guard some layers onto the CPU or another GPU, or raise gpu_memory");
  }
  // A large table that moved last may have made room for small ones that moved before it.
  for (size_t i = count; i-- > 0;) {
    const HostTable& table = tables[i];
    Move(table, gpu);
    if (GpuNeed(graph, gpu).total() <= limit) continue;
    Move(table, CPUPlace());
    const std::string reason =
        Cat("with the table '", table.name, "' of ", ReadableBytes(table.bytes),
            ", as the program needs ", ReadableBytes(whole.total()), " and may take ",
            ReadableBytes(limit), " of ", gpu, "; ", ReadableBytes(table.row_bytes),
            " cross for each row");
    for (Node* node : table.nodes) {
      node->reason = reason;
      movable.erase(node);
    }
  }
  return absl::OkStatus();
}

}  // namespace lode::internal
