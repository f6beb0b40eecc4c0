// Makes a program fit in a GPU's memory, by moving tables to the host.
#pragma once

#include <cstdint>
#include <unordered_set>

#include "absl/status/status.h"
#include "framework/graph/graph.h"

namespace lode::internal {

// `movable` are the nodes, in bodies too, that are on `gpu` only by default. Those that move are
// taken out of it. Fails, with the sizes, if the program would not fit in `available` bytes even
// so.
absl::Status FitInGpuMemory(Graph& graph, Place gpu, int64_t available,
                            std::unordered_set<const Node*>& movable);

}  // namespace lode::internal
