// Which ops can work on channels-last images, and what changes when they do.
#pragma once

#include <optional>

#include "framework/graph/graph.h"

namespace lode::kernels {

// A typed tensor of rank 4 with no LoD, which a transposition would lose.
bool IsImage(const Value* value);

// Channels-last float32 images of one pixel.
bool IsGate(const Value* value);

bool IsBinary(const Node& node);

// For a backward op whose inputs are typed: its forward op, as the functions below can take it. It
// is no part of the graph, and the gradient of its result stands for the result.
std::optional<Node> ForwardOf(const Node& node);

// Whether the op's tuned kernel needs channels last, so that it starts a region.
bool WantsChannelsLast(const Node& node);

// The attributes to change, if the op takes channels-first images in its first slot (or, if binary,
// in either) and could take them with channels last.
std::optional<AttrMap> ChannelsLastAttrs(const Node& node);

}  // namespace lode::kernels
