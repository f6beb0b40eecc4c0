// einsum as products of two operands at a time. No step needs a size, so sizes may be unknown.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "framework/graph/translation.h"
#include "ops/linalg/args.h"

namespace lode::kernels {
namespace {

// What "..." stands for is labelled with the last of these, so that operands align on the right.
constexpr std::string_view kEllipsisLabels = "123456789";
constexpr size_t kMaxOperands = 64;  // As in NumPy. The work grows with their square.
constexpr char kUnitAxis = '_';      // In a list of labels, an axis of size 1.

struct LabelledTensor {
  std::string variable;
  std::string labels;  // One for each axis.
};

bool HasLabel(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

// Those of `labels` that are, or are not, among `others`.
std::string LabelsIn(std::string labels, std::string_view others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return HasLabel(others, label) != wanted; });
  return labels;
}

std::vector<int32_t> PositionsOf(std::string_view labels, char label) {
  std::vector<int32_t> positions;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] == label) positions.push_back(static_cast<int32_t>(i));
  }
  return positions;
}

// Sums over the axes that `wanted` lacks, puts the rest in its order, and adds its unit axes.
std::string Arranged(Translation& t, LabelledTensor x, const std::string& wanted) {
  const auto emit = [&](const char* type, const char* attr, const std::vector<int32_t>& axes) {
    if (!axes.empty()) x.variable = t.Emit(type, {{"X", {x.variable}}}, {{attr, axes}});
  };
  const auto positions = [&](std::string_view labels) {
    std::vector<int32_t> axes;
    for (const char label : labels) axes.push_back(static_cast<int32_t>(x.labels.find(label)));
    return axes;
  };
  emit("reduce_sum", "dim", positions(LabelsIn(x.labels, wanted, false)));
  x.labels = LabelsIn(x.labels, wanted);
  const std::string order = LabelsIn(wanted, x.labels);
  if (order != x.labels) emit("transpose2", "axis", positions(order));
  emit("unsqueeze2", "axes", PositionsOf(wanted, kUnitAxis));
  return x.variable;
}

// Sums over the labels that are not in `needed`.
LabelledTensor Contracted(Translation& t, const LabelledTensor& a, const LabelledTensor& b,
                          const std::string& needed) {
  const std::string shared = LabelsIn(a.labels, b.labels);
  const std::string batch = LabelsIn(shared, needed);
  std::string summed = LabelsIn(shared, needed, false);
  if (summed.empty()) summed = kUnitAxis;
  // One label of each side makes the matrices. The side's others are batch axes, along which the
  // other side is broadcast.
  const auto own_labels = [&](const LabelledTensor& x) {
    const std::string own = LabelsIn(LabelsIn(x.labels, needed), shared, false);
    return own.empty() ? std::pair(own, kUnitAxis)
                       : std::pair(own.substr(0, own.size() - 1), own.back());
  };
  const auto [a_outer, row] = own_labels(a);
  const auto [b_outer, column] = own_labels(b);
  const auto matrices = [&](const LabelledTensor& x, const std::string& leading) {
    return t.Emit("flatten_contiguous_range", {{"X", {Arranged(t, x, leading + summed)}}},
                  {{"start_axis", std::ssize(leading)}, {"stop_axis", -1}});
  };
  const std::string left =
      matrices(a, batch + a_outer + std::string(b_outer.size(), kUnitAxis) + row);
  const std::string right =
      matrices(b, batch + std::string(a_outer.size(), kUnitAxis) + b_outer + column);
  LabelledTensor product = {
      t.Emit("matmul_v2", {{"X", {left}}, {"Y", {right}}}, {{"trans_y", true}}),
      batch + a_outer + b_outer + row + column};
  if (const std::vector<int32_t> units = PositionsOf(product.labels, kUnitAxis); !units.empty()) {
    product.variable = t.Emit("squeeze2", {{"X", {product.variable}}}, {{"axes", units}});
    std::erase(product.labels, kUnitAxis);
  }
  return product;
}

// The labels of a term of the equation, in which "..." stands for `hidden` axes.
absl::StatusOr<std::string> LabelsOfTerm(const std::string& term, int64_t hidden) {
  const std::string named = absl::StrReplaceAll(term, {{"...", ""}});
  LODE_REQUIRE(std::all_of(named.begin(), named.end(), absl::ascii_isalpha), "'", term,
               "' may hold only letters and '...'");
  LODE_REQUIRE(hidden >= 0, "'", term, "' has more labels than its operand has axes");
  const std::string ellipsis(kEllipsisLabels.substr(kEllipsisLabels.size() - hidden));
  return absl::StrReplaceAll(term, {{"...", ellipsis}});
}

// Takes diagonals until no label repeats.
LabelledTensor WithDistinctLabels(Translation& t, LabelledTensor x) {
  for (const char label : std::string(x.labels)) {
    const std::vector<int32_t> axes = PositionsOf(x.labels, label);
    if (axes.size() < 2) continue;
    x.variable = t.Emit("diagonal", {{"Input", {x.variable}}},
                        {{"axis1", axes[0]}, {"axis2", axes[1]}, {"square", true}});
    x.labels.erase(axes[1], 1).erase(axes[0], 1).push_back(label);
  }
  return x;
}

}  // namespace

absl::Status TranslateEinsum(Translation& t) {
  OpDesc op = t.op();
  const std::string equation = absl::StrReplaceAll(Cat(op.attrs["equation"]), {{" ", ""}});
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  const std::vector<std::string>& variables = op.inputs["Operands"];
  LODE_REQUIRE(sides.size() <= 2 && terms.size() == variables.size(), "the equation '", equation,
               "' must have one term for each of the ", variables.size(), " operands");
  LODE_REQUIRE(terms.size() <= kMaxOperands, "it has ", terms.size(), " operands, but at most ",
               kMaxOperands, " are possible; split the equation");

  std::vector<LabelledTensor> operands;
  std::string all;
  int64_t most_hidden = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Operand* type = t.TypeOf(variables[i]);
    const bool open = terms[i].find("...") != std::string::npos;
    LODE_REQUIRE(type != nullptr || !open, "the rank of operand ", i,
                 " cannot be foreseen, so spell out its '...'");
    const int64_t hidden = open ? type->rank() - (std::ssize(terms[i]) - 3) : 0;
    LODE_ASSIGN_OR_RETURN(const std::string labels, LabelsOfTerm(terms[i], hidden));
    LODE_REQUIRE(type == nullptr || std::ssize(labels) == type->rank(), "'", terms[i],
                 "' does not fit operand ", i, ", of rank ", type->rank());
    operands.push_back(WithDistinctLabels(t, {variables[i], labels}));
    all += labels;
    most_hidden = std::max(most_hidden, hidden);
  }

  // By default the result has the letters that come once, in order.
  std::string once = all;
  std::erase_if(once, [&](char label) {
    return !absl::ascii_isalpha(label) || PositionsOf(all, label).size() > 1;
  });
  std::sort(once.begin(), once.end());
  LODE_ASSIGN_OR_RETURN(const std::string wanted,
                        LabelsOfTerm(sides.size() == 2 ? sides[1] : "..." + once, most_hidden));
  for (const char label : wanted) {
    LODE_REQUIRE(PositionsOf(wanted, label).size() == 1, "the result of '", equation,
                 "' repeats a label");
  }
  LODE_REQUIRE(LabelsIn(wanted, all) == wanted, "the result of '", equation,
               "' has a label that no operand has");

  LabelledTensor result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string needed = wanted;
    for (size_t later = i + 1; later < operands.size(); ++later) needed += operands[later].labels;
    result = Contracted(t, result, operands[i], needed);
  }
  t.Emit("assign", {{"X", {Arranged(t, result, wanted)}}}, {}, t.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
