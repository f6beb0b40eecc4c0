#include "ops/layers/metrics.h"

#include "framework/base/status.h"
#include "framework/builder/block_writer.h"

namespace lode::metric {

Var Auc(const Var& scores, const Var& labels, const AucOptions& options, SourceLocation where) {
  if (scores.builder() == nullptr) return {};
  ProgramBuilder& builder = *scores.builder();
  if (options.num_thresholds < 1 || options.slide_steps < 0) {
    return builder.Fail(
        Invalid("auc: num_thresholds is ", options.num_thresholds, " and slide_steps ",
                options.slide_steps, ", but they must count from 1 and from 0"),
        where);
  }
  const int64_t bins = int64_t{options.num_thresholds} + 1;
  const int64_t batches = options.slide_steps;
  const Shape shape = batches == 0 ? Shape{1, bins} : Shape{(batches + 1) * bins + 1};
  const auto state = [&](const std::string& name) {
    if (builder.Find(name).valid()) {
      return builder.Fail(Invalid("auc: there is a variable '", name,
                                  "' already; give each measure its own names for its counts"),
                          where);
    }
    return builder.State(name, shape, DType::kInt64, Initializer::Constant(0), where);
  };
  ProgramBuilder::Inputs inputs = {{"Predict", {scores}},
                                   {"Label", {labels}},
                                   {"StatPos", {state(options.positives)}},
                                   {"StatNeg", {state(options.negatives)}}};
  if (options.ins_tag_weight.valid()) inputs["InsTagWeight"] = {options.ins_tag_weight};
  const ProgramBuilder::Outputs outputs = builder.AppendOp(
      "auc", inputs,
      {{"num_thresholds", options.num_thresholds}, {"slide_steps", options.slide_steps}}, 1, where);
  if (outputs.empty()) return builder.Fail(builder.status(), where);
  // The op itself writes the counts back, so that they add up in any program that keeps it.
  SlotMap& written = internal::BlockWriter(builder).LastOp().outputs;
  written["StatPosOut"] = {options.positives};
  written["StatNegOut"] = {options.negatives};
  return outputs[0][0];
}

}  // namespace lode::metric
