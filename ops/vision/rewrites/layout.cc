// Moves whole regions of a graph to channels-last images. Each op that moves is followed by a
// transposition back. The next op to move reads from before it, so only those at the edges survive.
#include <algorithm>
#include <unordered_map>

#include "framework/base/check.h"
#include "framework/op/registry.h"
#include "ops/elementwise/args.h"
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/passes.h"
#include "ops/reduce/args.h"
#include "ops/shape/args.h"
#include "ops/vision/args.h"
#include "ops/vision/rewrites/layout_rules.h"

namespace lode::kernels {
namespace {

using Axes = std::vector<int64_t>;

template <class Predicate>
bool AnyValue(const Node::Slots& slots, const Predicate& holds) {
  return std::any_of(slots.begin(), slots.end(), [&](const std::vector<Value*>& slot) {
    return std::any_of(slot.begin(), slot.end(), holds);
  });
}

// The sole reader of `node`, if it has this type and takes the result as its first input.
Node* NextIs(const Node* node, std::string_view type) {
  Node* next = node != nullptr ? Graph::SoleReader(*node) : nullptr;
  const bool found = next != nullptr && next->Is(type) && next->inputs[0][0] == node->output();
  return found && next->output()->typed ? next : nullptr;
}

class Relayout {
 public:
  explicit Relayout(Graph& graph) : graph_(graph) {}

  void Visit(Node& node) {
    const auto unfit = [](const Value* value) { return !value->typed || !value->type.lod.empty(); };
    if (node.stable || node.def->traits.control || node.inputs.empty() || node.inputs[0].empty() ||
        AnyValue(node.outputs, unfit)) {
      return;
    }
    const bool follows =
        AnyValue(node.inputs, [&](Value* input) { return moved_.contains(input); });
    if (const std::optional<Node> forward = ForwardOf(node)) {
      if (follows || WantsChannelsLast(*forward)) MoveBackward(node, *forward);
      return;
    }
    if (node.output() == nullptr) return;
    if (node.Is("transpose2") && node.attrs_as<TransposeAttrs>().axis == Axes{0, 3, 1, 2} &&
        IsImage(node.input("X"))) {
      moved_[node.output()] = node.input("X");  // The program's own transposition back.
    }
    if (!follows && !WantsChannelsLast(node)) return;
    if (node.Is("reshape2")) return MoveShuffle(node);
    if (node.Is("unsqueeze2")) return MovePadding(node);
    if (node.Is("unbroadcast")) return MoveUnbroadcast(node);
    if (const std::optional<AttrMap> changes = ChannelsLastAttrs(node)) Move(node, *changes);
  }

  // An op that reads only the shape of an image needs no transposition.
  void ServeShapeReaders() {
    graph_.ForEach([&](Node& node) {
      for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
        for (Value*& input : node.inputs[slot]) {
          if (!node.def->inputs[slot].shape_only || !moved_.contains(input)) continue;
          input->readers.erase(std::find(input->readers.begin(), input->readers.end(), &node));
          input = ShapeOf(*input->producer, input);
          input->readers.push_back(&node);
        }
      }
    });
  }

 private:
  void Move(Node& node, const AttrMap& changes) {
    Node::Slots inputs = node.inputs;
    if (IsBinary(node)) {
      if (!IsImage(node.output())) return;
      const int64_t axis = node.attrs_as<BinaryAttrs>().axis;
      for (std::vector<Value*>& slot : inputs) slot[0] = Broadcasting(node, slot[0], axis);
    } else {
      for (Value*& input : inputs[0]) input = ChannelsLast(node, input);
    }
    Supersede(node, Repeat(node, node, std::move(inputs), changes),
              [](size_t slot) { return slot == 0; });
  }

  // A backward op moves as its forward op would, and each gradient as its value does.
  void MoveBackward(Node& node, const Node& forward) {
    const std::optional<AttrMap> changes = ChannelsLastAttrs(forward);
    const bool binary = IsBinary(forward);
    if (!changes || (binary && forward.output()->type.rank() != 4)) return;
    const auto holds_images = [&](const SlotDef& slot) {
      const std::string_view name = slot.name.substr(0, slot.name.find(kGradientSuffix));
      return binary || name == forward.def->inputs[0].name || name == forward.def->outputs[0].name;
    };
    Node::Slots inputs = node.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const SlotDef& slot = node.def->inputs[i];
      if (!holds_images(slot)) continue;
      for (Value*& input : inputs[i]) {
        if (binary) {
          input = Broadcasting(node, input, node.attrs_as<BinaryAttrs>().axis);
        } else if (input->type.rank() == 4) {
          input = ChannelsLast(node, input, slot.shape_only);
        }
      }
    }
    const Node::Slots results = Repeat(node, node, std::move(inputs), *changes);
    if (!binary) {
      return Supersede(node, results, [&](size_t i) { return holds_images(node.def->outputs[i]); });
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].empty())
        PublishLike(node, node.outputs[i][0], results[i][0], node.inputs[i][0]);
    }
  }

  void MoveUnbroadcast(Node& node) {
    Value* x = node.input("X");
    Value* like = node.input("Like");
    if (!moved_.contains(x)) return;
    const int64_t axis = node.attrs_as<UnbroadcastAttrs>().axis;
    const Node::Slots inputs = {{moved_[x]}, {Broadcasting(node, like, axis, /*shape_only=*/true)}};
    PublishLike(node, node.output(), Repeat(node, node, inputs, {{"axis", -1}})[0][0], like);
  }

  // A channel shuffle is written as a reshape, a transposition and a reshape. The reshapes stay, as
  // views, since only the run tells what sizes they give.
  void MoveShuffle(Node& group) {
    const Axes swap = {0, 2, 1, 3, 4};
    Value* x = group.input("X");
    Node* transposition = NextIs(&group, "transpose2");
    Node* ungroup = NextIs(transposition, "reshape2");
    if (ungroup == nullptr || !moved_.contains(x) || !ungroup->output()->Is(DType::kFloat32, 4) ||
        transposition->attrs_as<TransposeAttrs>().axis != swap) {
      return;
    }
    Value* grouped = RepeatOn(group, *ungroup, ShapeOf(*ungroup, x));
    Value* swapped = graph_.Insert(*ungroup, "permute_shape", {{"X", {grouped}}}, {{"axis", swap}});
    Value* like = RepeatOn(*ungroup, *ungroup, swapped);
    Value* result = graph_.Insert(*ungroup, "shuffle_groups",
                                  {{"X", {moved_[x]}}, {"Grouped", {grouped}}, {"Like", {like}}});
    result->producer->origins = transposition->origins;
    Publish(*ungroup, ungroup->output(), result);
  }

  // Paddle 2 pads images as volumes of depth 1.
  void MovePadding(Node& lift) {
    Value* x = lift.input("X");
    Node* pad = NextIs(&lift, "pad3d");
    Node* drop = NextIs(pad, "squeeze2");
    if (drop == nullptr || !moved_.contains(x) || !IsImage(drop->output()) ||
        lift.has_run_time_attrs() || drop->has_run_time_attrs() ||
        lift.attrs_as<UnsqueezeAttrs>().axes != Axes{2} ||
        drop->attrs_as<SqueezeAttrs>().axes != Axes{2} ||
        pad->attrs_as<PaddingAttrs>().data_format != "NCDHW") {
      return;
    }
    Value* volume = RepeatOn(lift, *drop, moved_[x], {{"axes", Axes{1}}});
    Value* padded = RepeatOn(*pad, *drop, volume, {{"data_format", "NDHWC"}});
    Publish(*drop, drop->output(), RepeatOn(*drop, *drop, padded, {{"axes", Axes{1}}}));
  }

  Value* ChannelsLast(Node& reader, Value* image, bool shape_only = false) {
    if (moved_.contains(image)) return moved_[image];
    if (shape_only) {
      return graph_.Insert(reader, "permute_shape", {{"X", {image}}}, {{"axis", Axes{0, 2, 3, 1}}});
    }
    Value*& entered = entered_[image];
    if (entered == nullptr) {
      entered = graph_.Insert(reader, "transpose2", {{"X", {image}}}, {{"axis", Axes{0, 2, 3, 1}}});
    }
    return entered;
  }

  // An input of a binary op, of any rank up to 4, as it broadcasts against channels-last images.
  Value* Broadcasting(Node& binary, Value* input, int64_t first_axis, bool shape_only = false) {
    const int rank = input->type.rank();
    if (rank < 4 && input->type.numel() == 1) return input;
    if (rank == 4) return ChannelsLast(binary, input, shape_only);
    const int start = BroadcastStart(4, rank, first_axis);
    Axes added;
    for (int axis = 0; axis < 4; ++axis) {
      if (axis < start || axis >= start + rank) added.push_back(axis);
    }
    return ChannelsLast(binary,
                        graph_.Insert(binary, "unsqueeze2", {{"X", {input}}}, {{"axes", added}}),
                        shape_only);
  }

  // Something with the shape of a moved image, at no cost.
  Value* ShapeOf(Node& anchor, Value* image) {
    return graph_.Insert(anchor, "permute_shape", {{"X", {moved_[image]}}},
                         {{"axis", Axes{0, 3, 1, 2}}});
  }

  // Adds a copy of `node` before `anchor`, and returns its outputs.
  Node::Slots Repeat(const Node& node, Node& anchor, Node::Slots inputs, const AttrMap& changes) {
    Node copy = node;
    if (node.Is("instance_norm")) copy.def = FindOp("group_norm");
    if (node.Is("instance_norm_backward")) copy.def = FindOp("group_norm_backward");
    copy.inputs = std::move(inputs);
    for (const auto& [name, value] : changes) copy.attrs[name] = value;
    for (std::vector<Value*>& slot : copy.outputs) {
      for (Value*& output : slot) output = graph_.NewValue(output->name + "@nhwc");
    }
    Node::Slots results = copy.outputs;
    const absl::Status added = graph_.Add(std::move(copy), /*foldable=*/false, &anchor);
    LODE_CHECK(added.ok(), node.def->type, ": ", added);
    return results;
  }

  Value* RepeatOn(const Node& node, Node& anchor, Value* x, const AttrMap& changes = {}) {
    Node::Slots inputs = node.inputs;
    inputs[0] = {x};
    return Repeat(node, anchor, std::move(inputs), changes)[0][0];
  }

  // Makes the readers of `old_value` read `result`, through a transposition if it has moved.
  void Publish(Node& node, Value* old_value, Value* result, bool moved = true) {
    Value* first = result;
    if (moved && IsImage(old_value)) {
      first = ChannelsFirst(node, result);
      moved_[first] = result;
    }
    first->name = old_value->name;
    graph_.Replace(old_value, first);
  }

  // The same for the gradient of `input`, which Broadcasting may have given more axes.
  void PublishLike(Node& node, Value* old_value, Value* result, Value* input) {
    if (input->type.rank() < 4 && input->type.numel() != 1) {
      result = graph_.Insert(node, "reshape_like",
                             {{"X", {ChannelsFirst(node, result)}}, {"Like", {input}}});
    }
    Publish(node, old_value, result);
  }

  void Supersede(Node& node, const Node::Slots& results,
                 absl::FunctionRef<bool(size_t slot)> moved) {
    for (size_t slot = 0; slot < results.size(); ++slot) {
      for (size_t i = 0; i < results[slot].size(); ++i) {
        Publish(node, node.outputs[slot][i], results[slot][i], moved(slot));
      }
    }
  }

  Value* ChannelsFirst(Node& anchor, Value* image) {
    return graph_.Insert(anchor, "transpose2", {{"X", {image}}}, {{"axis", Axes{0, 3, 1, 2}}});
  }

  Graph& graph_;
  // The channels-last forms of the transpositions back, and of the images that enter a region.
  std::unordered_map<Value*, Value*> moved_;
  std::unordered_map<Value*, Value*> entered_;
};

}  // namespace

void MoveToChannelsLast(Graph& graph) {
  Relayout relayout(graph);
  graph.ForEach([&](Node& node) { relayout.Visit(node); });
  relayout.ServeShapeReaders();
}

}  // namespace lode::kernels
