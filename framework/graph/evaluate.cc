#include "framework/graph/evaluate.h"

#include <algorithm>
#include <new>

#include "framework/base/status.h"
#include "framework/device/host_scratch.h"
#include "framework/op/signature.h"

namespace lode {

absl::StatusOr<std::vector<Tensor>> Evaluate(
    const Node& node, absl::FunctionRef<Tensor(const Value&)> tensor_of) try {
  Signature signature;
  std::vector<Tensor> inputs;
  for (const std::vector<Value*>& slot : node.inputs) {
    std::vector<Operand>& operands = signature.inputs.emplace_back();
    for (const Value* value : slot)
      operands.emplace_back().View(inputs.emplace_back(tensor_of(*value)));
  }
  for (const std::vector<Value*>& slot : node.outputs) signature.outputs.emplace_back(slot.size());

  LODE_ASSIGN_OR_RETURN(const BoundAttrs attrs, BindAttrs(*node.def, node.attrs));
  Scratch scratch = internal::MakeHostScratch();
  const OperandTable table = signature.Table();
  const OpCall call = table.Call(attrs.get(), &scratch);
  LODE_RETURN_IF_ERROR(InferOp(*node.def, call));

  const OutputList outputs = AllOutputs(*node.def, call);
  std::vector<Memory> memories;
  for (Operand* output : outputs) {
    LODE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(output->dtype, output->shape));
    const bool shares = node.def->traits.view && memories.empty();
    LODE_ASSIGN_OR_RETURN(memories.emplace_back(),
                          shares ? inputs[0].memory() : Allocate(CPUPlace(), bytes));
    output->data = memories.back().bytes.get();
  }
  if (!node.def->traits.view) LODE_RETURN_IF_ERROR(RunOnCpu(*node.def, call, /*tuned=*/true));

  std::vector<Tensor> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Operand& output = *outputs[i];
    if (node.def->traits.data_dependent) {  // A result may be kept for long, so it sheds its slack.
      LODE_ASSIGN_OR_RETURN(Memory exact, Allocate(CPUPlace(), output.byte_size()));
      std::copy_n(memories[i].bytes.get(), output.byte_size(), exact.bytes.get());
      memories[i] = std::move(exact);
    }
    results.push_back(Tensor::FromMemory(output.dtype, output.shape, memories[i], output.lod));
  }
  return results;
} catch (const std::bad_alloc& thrown) {
  return internal::OutOfWorkingSpace(thrown);
}

}  // namespace lode
