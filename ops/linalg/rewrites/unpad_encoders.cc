// Runs a transformer's encoder on some of its positions. Which ones is decided in each run, from
// the values of the masks, so a mask that turns out not to mark padding only keeps more of them.
#include <cmath>
#include <map>
#include <unordered_map>

#include "ops/linalg/args.h"
#include "ops/linalg/rewrites/encoder.h"
#include "ops/passes.h"

namespace lode::kernels {
namespace {

// The keys of an attention need all the positions that are kept. What comes after the last one
// needs only those that are wanted.
enum class Rows { kNone, kWanted, kKept };

class Unpadder {
 public:
  Unpadder(Graph& graph, const Encoder& encoder, const WantedPositions& wanted)
      : graph_(graph), encoder_(encoder), wanted_(wanted), first_(*encoder.nodes.front()) {}

  void Run() {
    if (!ChooseRows()) return;
    FindNeeds();
    ragged_[{encoder_.input, Rows::kKept}] =
        graph_.Insert(first_, "take_rows", {{"X", {encoder_.input}}, {"Positions", {kept_}}});
    for (Node* node : encoder_.nodes) {
      if (const Rows rows = NeedOf(*node); rows != Rows::kNone) AddRagged(*node, rows);
    }
    std::vector<Value*> padded;
    for (Value* result : wanted_.results) {
      Node& producer = *result->producer;
      padded.push_back(graph_.Insert(producer, "spread_rows",
                                     {{"X", {Ragged(result, Rows::kWanted, producer)}},
                                      {"Positions", {wanted_rows_}},
                                      {"Like", {encoder_.input}}}));
    }
    for (size_t i = 0; i < padded.size(); ++i) graph_.Replace(wanted_.results[i], padded[i]);
  }

 private:
  // Returns false if what that needs cannot be computed before the encoder.
  bool ChooseRows() {
    std::vector<Value*> masks;
    std::vector<Value*> gains;
    std::vector<float> scales;
    for (const auto& [node, query, key] : encoder_.attentions) {
      masks.push_back(MaskOf(*node));
      gains.insert(gains.end(), {GainOf(query, *node), GainOf(key, *node)});
      scales.push_back(node->attrs_as<AttentionAttrs>().scale * query.factor * key.factor);
    }
    std::vector<Value*> needed = masks;
    needed.insert(needed.end(), gains.begin(), gains.end());
    needed.insert(needed.end(), wanted_.factors.begin(), wanted_.factors.end());
    if (!graph_.ComputeBefore(first_, needed)) return false;
    std::vector<Value*> factors = wanted_.factors;
    for (Value*& factor : factors) {
      if (factor->Is(DType::kFloat32)) continue;
      factor = graph_.Insert(first_, "cast", {{"X", {factor}}}, {{"out_dtype", DType::kFloat32}});
    }
    kept_ = graph_.Insert(
        first_, "choose_rows",
        {{"X", {encoder_.input}}, {"Masks", masks}, {"Gains", gains}, {"Factors", factors}},
        {{"starts", wanted_.starts}, {"ends", wanted_.ends}, {"scales", scales}});
    wanted_rows_ = kept_->producer->outputs[1][0];
    wanted_among_kept_ = kept_->producer->outputs[2][0];
    return kept_->typed;
  }

  Value* MaskOf(const Node& attention) {
    Value* mask = attention.input("Mask");
    return mask != nullptr ? mask : graph_.AddConstant(*Tensor::FromValues<float>({}, {0}));
  }

  Value* GainOf(const Projection& projection, Node& attention) {
    const Node& linear = *projection.linear;
    const Node* norm = projection.norm;
    // The weights have been packed. Those of a very small model are a constant by now.
    const Node* packing = linear.input("Weight")->producer;
    if (packing == nullptr)
      return graph_.AddConstant(*Tensor::FromValues<float>({2}, {INFINITY, INFINITY}));
    return graph_.Insert(attention, "projection_gain",
                         {{"Weight", {packing->input("X")}},
                          {"Bias", {linear.input("Bias")}},
                          {"Scale", {norm != nullptr ? norm->input("Scale") : nullptr}},
                          {"Shift", {norm != nullptr ? norm->input("Bias") : nullptr}}},
                         {{"transposed", linear.attrs_as<LinearAttrs>().transposed},
                          {"normalized", norm != nullptr},
                          {"head_size", attention.input("Query")->type.shape[3]}});
  }

  Rows NeedOf(const Node& node) {
    Rows rows = Rows::kNone;
    for (const std::vector<Value*>& slot : node.outputs) {
      for (const Value* output : slot) rows = std::max(rows, needs_[output]);
    }
    return rows;
  }

  static Rows NeedOfInput(const Node& node, size_t slot, Rows of_result) {
    const std::string_view name = node.def->inputs[slot].name;
    if (!node.Is("attention") || name == "Query" || of_result == Rows::kNone) return of_result;
    return name == "Mask" ? Rows::kNone : Rows::kKept;
  }

  void FindNeeds() {
    for (const Value* result : wanted_.results) needs_[result] = Rows::kWanted;
    for (auto node = encoder_.nodes.rbegin(); node != encoder_.nodes.rend(); ++node) {
      const Rows rows = NeedOf(**node);
      for (size_t slot = 0; slot < (*node)->inputs.size(); ++slot) {
        for (const Value* input : (*node)->inputs[slot])
          needs_[input] = std::max(needs_[input], NeedOfInput(**node, slot, rows));
      }
    }
  }

  Value* Ragged(Value* value, Rows rows, Node& reader) {
    if (!encoder_.values.contains(value)) return value;
    Value*& ragged = ragged_[{value, rows}];
    if (ragged != nullptr) return ragged;
    return ragged = graph_.Insert(
               reader, "take_rows",
               {{"X", {ragged_.at({value, Rows::kKept})}}, {"Positions", {wanted_among_kept_}}});
  }

  void AddRagged(Node& node, Rows rows) {
    if (node.Is("attention")) return AddAttention(node, rows);
    Node copy = node;
    for (std::vector<Value*>& slot : copy.inputs) {
      for (Value*& input : slot) input = Ragged(input, rows, node);
    }
    for (std::vector<Value*>& slot : copy.outputs) {
      for (Value*& output : slot) {
        Value* ragged = graph_.NewValue(output->name + "@rows");
        output = ragged_[{output, rows}] = ragged;
      }
    }
    graph_.Add(std::move(copy), /*foldable=*/false, &node)
        .IgnoreError();  // Its attributes were accepted before.
  }

  void AddAttention(Node& node, Rows rows) {
    const auto& attrs = node.attrs_as<AttentionAttrs>();
    Value* ragged = graph_.Insert(node, "attention_of_rows",
                                  {{"Query", {Ragged(node.input("Query"), rows, node)}},
                                   {"Key", {Ragged(node.input("Key"), Rows::kKept, node)}},
                                   {"Value", {Ragged(node.input("Value"), Rows::kKept, node)}},
                                   {"Mask", {MaskOf(node)}},
                                   {"QueryPositions", {rows == Rows::kKept ? kept_ : wanted_rows_}},
                                   {"KeyPositions", {kept_}}},
                                  {{"scale", attrs.scale}, {"out_scale", attrs.out_scale}});
    ragged->name = node.output()->name + "@rows";
    ragged->producer->origins = node.origins;
    ragged_[{node.output(), rows}] = ragged;
  }

  Graph& graph_;
  const Encoder& encoder_;
  const WantedPositions& wanted_;
  Node& first_;
  Value* kept_ = nullptr;
  Value* wanted_rows_ = nullptr;
  Value* wanted_among_kept_ = nullptr;
  std::unordered_map<const Value*, Rows> needs_;
  std::map<std::pair<const Value*, Rows>, Value*> ragged_;
};

}  // namespace

void UnpadEncoders(Graph& graph) {
  std::unordered_set<const Node*> seen;
  graph.ForEach("attention", [&](Node& attention) {
    if (seen.contains(&attention)) return;
    const std::optional<Encoder> encoder = Encoder::Around(graph, attention);
    if (!encoder) return;
    seen.insert(encoder->nodes.begin(), encoder->nodes.end());
    const std::optional<WantedPositions> wanted = WantedPositions::Of(*encoder);
    if (wanted && !wanted->results.empty()) Unpadder(graph, *encoder, *wanted).Run();
  });
}

}  // namespace lode::kernels
