#include <algorithm>
#include <cstddef>

#include "ops/sequence/args.h"
#include "ops/sequence/kernels/sequences.h"
#include "ops/shape/kernels/constants.h"

namespace lode::kernels {
namespace {

// The sequences of `x`, or else its rows.
Sequences InstancesOf(const Operand& x, bool ragged) {
  return ragged ? Sequences::Ragged(x) : Sequences::Padded(x.rows(), 1);
}

// Calls visit(row in Out, row in Ins, rows) for each instance that is kept.
template <class Args>
void ForEachKeptInstance(const Args& op, absl::FunctionRef<void(int64_t, int64_t, int64_t)> visit) {
  const int64_t count = op.filter_tag.numel();
  auto* wanted = op.scratch.template Take<int64_t>(count);
  for (int64_t i = 0; i < count; ++i) wanted[i] = op.filter_tag.IndexAt(i);
  std::sort(wanted, wanted + count);
  const Sequences instances = InstancesOf(op.ins, op.attrs.is_lod);
  const Sequences tags = InstancesOf(op.ins_tag, !op.ins_tag.lod.empty());
  const int64_t width = op.ins_tag.row_size();
  for (int64_t s = 0, row = 0; s < instances.count; ++s) {
    bool found = false;
    for (int64_t i = 0; i < tags.Length(s) * width && !found; ++i)
      found = std::binary_search(wanted, wanted + count,
                                 op.ins_tag.IndexAt(tags.Row(s, 0) * width + i));
    if (!found) continue;
    visit(row, instances.Row(s, 0), instances.Length(s));
    row += instances.Length(s);
  }
}

}  // namespace

absl::Status Infer(const FilterByInstagArgs& op) {
  LODE_REQUIRE(op.ins.rank() > 0 && op.ins_tag.rank() > 0, "Ins has shape ", op.ins.shape,
               " and Ins_tag ", op.ins_tag.shape, ", but both need rows");
  if (op.attrs.is_lod) LODE_RETURN_IF_ERROR(CheckRagged("Ins", op.ins));
  const int64_t count = op.attrs.is_lod ? op.ins.lod.sequences() : op.ins.rows();
  const int64_t tagged = op.ins_tag.lod.empty() ? op.ins_tag.rows() : op.ins_tag.lod.sequences();
  LODE_REQUIRE(Compatible(count, tagged), "Ins has ", count,
               " instances, but Ins_tag has tags for ", tagged);
  op.out.shape = op.ins.shape;
  op.loss_weight.dtype = IsFloating(op.ins.dtype) ? op.ins.dtype : DType::kFloat32;
  op.loss_weight.shape = {kUnknown, 1};
  op.index_map.dtype = DType::kInt64;
  op.index_map.shape = {kUnknown, 3};
  const auto has_values = [](const Operand& x) { return x.data != nullptr || x.numel() == 0; };
  if (!Known(count) || !Known(tagged) || !has_values(op.ins_tag) || !has_values(op.filter_tag)) {
    op.loss_weight.lod = op.index_map.lod = LoD::Unknown(1);
    return LeaveRowsUnknown(op.out, 1);
  }
  std::vector<int64_t>& offsets = op.out.NewLoD(1)[0];
  ForEachKeptInstance(op, [&](int64_t to, int64_t, int64_t rows) { offsets.push_back(to + rows); });
  if (offsets.size() == 1) offsets.push_back(1);
  op.out.shape[0] = offsets.back();
  std::vector<int64_t>& singles = op.index_map.NewLoD(1)[0];
  while (singles.size() < offsets.size()) singles.push_back(singles.back() + 1);
  op.loss_weight.shape[0] = op.index_map.shape[0] = singles.back();
  std::vector<int64_t>& same = op.loss_weight.NewLoD(1)[0];
  same = singles;
  return absl::OkStatus();
}

absl::Status RunCpu(const FilterByInstagArgs& op) {
  const size_t bytes = op.ins.row_bytes();
  auto* next = op.index_map.as<int64_t>();
  const auto note = [&](int64_t to, int64_t from, int64_t rows) {
    for (const int64_t number : {to, from, rows}) *next++ = number;
  };
  ForEachKeptInstance(op, [&](int64_t to, int64_t from, int64_t rows) {
    std::copy_n(op.ins.as<std::byte>() + from * bytes, rows * bytes,
                op.out.as<std::byte>() + to * bytes);
    note(to, from, rows);
  });
  const bool any = next != op.index_map.as<int64_t>();
  LODE_RETURN_IF_ERROR(
      FillWith(StridedView(op.loss_weight), op.loss_weight.dtype, any ? 1.0 : 0.0, HostCopier()));
  if (any) return absl::OkStatus();
  note(0, 1, 1);  // Paddle's.
  return FillWith(StridedView(op.out), op.out.dtype, op.attrs.out_val_if_empty, HostCopier());
}

absl::Status RunCpu(const FilterByInstagBackwardArgs& op) {
  if (op.d_ins == nullptr) return absl::OkStatus();
  const size_t bytes = op.ins.row_bytes();
  auto* d_ins = op.d_ins->as<std::byte>();
  std::fill_n(d_ins, op.d_ins->byte_size(), std::byte{0});
  ForEachKeptInstance(op, [&](int64_t to, int64_t from, int64_t rows) {
    std::copy_n(op.d_out.as<std::byte>() + to * bytes, rows * bytes, d_ins + from * bytes);
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
