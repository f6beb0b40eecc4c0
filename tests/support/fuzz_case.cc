#include "tests/support/fuzz_case.h"

#include <algorithm>
#include <cstdlib>

#include "framework/base/status.h"
#include "framework/distributed/empty_share.h"
#include "framework/io/program_desc.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

constexpr size_t kMaxGivenBytes = 64 << 10;

Attribute SomeValues(const Tensor& tensor) {
  static constexpr int64_t kKept = 48;
  const bool real = IsFloating(tensor.dtype());
  if (tensor.dtype() == DType::kBool) {  // Some tests give bytes that no C++ bool may hold.
    const auto* bytes = static_cast<const uint8_t*>(tensor.data());
    return std::vector<int64_t>(bytes, bytes + std::min(kKept, tensor.numel()));
  }
  const Tensor wide = Converted(tensor, real ? DType::kFloat64 : DType::kInt64);
  const auto first = [](auto all) {
    return std::vector(all.begin(), all.begin() + std::min(kKept, std::ssize(all)));
  };
  return real ? Attribute(first(wide.values<double>())) : Attribute(first(wide.values<int64_t>()));
}

template <class T>
void FillWith(const Attribute& values, absl::Span<T> elements) {
  for (size_t i = 0; i < elements.size(); ++i) {
    if constexpr (std::is_integral_v<T>) {
      elements[i] = static_cast<T>(values.ints.empty() ? 1 : values.ints[i % values.ints.size()]);
    } else {
      const double value = values.floats.empty() ? 0.5 : values.floats[i % values.floats.size()];
      elements[i] =
          static_cast<T>(static_cast<std::conditional_t<sizeof(T) == 8, T, float>>(value));
    }
  }
}

// The last length of each level is mended, so that the LoD survives a change in the rows.
absl::StatusOr<LoD> FittedLoD(AttrMap attrs, int levels, int64_t rows) {
  LoD::Levels lengths(levels);
  for (int level = levels - 1; level >= 0; --level) {
    std::vector<int64_t>& own = lengths[level] = attrs[Cat("lengths", level)].ints;
    if (own.empty()) own.assign(std::min<int64_t>(rows, 8), 1);
    for (int64_t& length : own) rows -= length = std::clamp<int64_t>(length, 0, rows);
    if (rows > 0) own.back() += rows;
    rows = std::ssize(own);
  }
  return LoD::FromLengths(lengths);
}

absl::StatusOr<Tensor> MakeGiven(const VarDesc& var, AttrMap attrs) {
  Shape shape = var.shape;
  for (int axis = 0; axis < shape.rank(); ++axis)
    shape[axis] = Known(shape[axis]) ? shape[axis] : 2;
  LODE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(var.dtype, shape));
  LODE_REQUIRE(bytes <= kMaxGivenBytes, "too large");
  LODE_ASSIGN_OR_RETURN(Tensor tensor, Empty(shape, var.dtype));
  VisitDType(var.dtype, [&](auto zero) {
    FillWith(attrs["values"], tensor.mutable_values<decltype(zero)>());
  });
  if (shape.rank() > 0 && var.lod_level > 0) {
    // No user can feed this, but an op can make it. Of the empty cases, about half get it.
    if (shape[0] == 0 && attrs["lengths0"].ints.size() % 2 == 0) {
      return internal::NoSequences(tensor, std::min(var.lod_level, 4));
    }
    LODE_ASSIGN_OR_RETURN(LoD lod, FittedLoD(attrs, std::min(var.lod_level, 4), shape[0]));
    LODE_RETURN_IF_ERROR(tensor.SetLoD(std::move(lod)));
  }
  return tensor;
}

}  // namespace

Program WithGivenOps(Program program, const TensorMap& inputs) {
  Block& block = program.blocks[0];
  for (const auto& [name, tensor] : inputs) {
    const auto var = block.vars.find(name);
    if (var == block.vars.end()) continue;
    var->second.shape = tensor.shape();
    var->second.lod_level = tensor.lod().levels();
    OpDesc op = {kGivenOp, {}, {{"Out", {name}}}, {{"values", SomeValues(tensor)}}};
    for (const std::vector<int64_t>& lengths : tensor.lod().ToLengths()) {
      op.attrs.emplace(Cat("lengths", op.attrs.size() - 1), lengths);
    }
    block.ops.push_back(std::move(op));
  }
  return program;
}

TensorMap TakeGivenOps(Program& program) {
  std::map<std::string, AttrMap> wanted;
  for (const std::string& name : program.feeds) wanted[name];
  for (const VarDesc* var : program.Weights()) wanted[var->name];
  std::erase_if(program.blocks[0].ops, [&](OpDesc& op) {
    if (op.type != kGivenOp) return false;
    for (const std::string& name : op.outputs["Out"]) wanted[name] = op.attrs;
    return true;
  });
  TensorMap inputs;
  for (const auto& [name, attrs] : wanted) {
    const VarDesc* var = program.FindVar(name);
    if (var == nullptr) continue;
    if (const absl::StatusOr<Tensor> made = MakeGiven(*var, attrs); made.ok()) inputs[name] = *made;
  }
  return inputs;
}

void KeepAsSeed(const Program& program, const TensorMap& inputs) {
  const char* folder = std::getenv("LODE_FUZZ_SEEDS");
  if (folder == nullptr) return;
  // One for each arrangement of ops, slots and attribute names: the fuzzer can vary the numbers.
  std::string outline;
  for (const OpDesc& op : program.blocks[0].ops) {
    outline += op.type;
    for (const auto& [slot, names] : op.inputs) outline += slot;
    for (const auto& [name, value] : op.attrs)
      outline += Cat(name, value.strings.empty() ? "" : value.strings[0]);
  }
  for (const auto& [name, tensor] : inputs) {
    if (tensor.byte_size() > kMaxGivenBytes) return;
    outline += Cat(tensor.dtype(), tensor.shape().rank(), tensor.lod().levels());
  }
  const auto bytes = SerializeProgram(WithGivenOps(program, inputs), ProgramFormat::kBinary);
  const std::filesystem::path name = Cat(std::hash<std::string>()(outline));
  if (bytes.ok()) WriteWholeFile(folder / name, *bytes);
}

}  // namespace lode::test
