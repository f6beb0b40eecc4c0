
#include "ops/shape/args.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {

absl::Status Infer(const CropArgs& op) {
  const std::vector<int64_t>& sizes = op.attrs.shape;
  const std::vector<int64_t>& offsets = op.attrs.offsets;
  const auto mismatch = [&] {
    return Invalid("shape ", Entries{sizes}, " at offsets ", Entries{offsets},
                   " is not a box inside shape ", op.x.shape);
  };
  if (std::ssize(sizes) != op.x.rank() || (!offsets.empty() && offsets.size() != sizes.size())) {
    return mismatch();
  }
  op.out.shape = op.x.shape;
  for (int axis = 0; axis < op.x.rank(); ++axis) {
    const int64_t offset = offsets.empty() ? 0 : offsets[axis];
    const bool known = Known(op.x.shape[axis]) && offset != kUnknownEntry;
    if (known && (offset < 0 || offset > op.x.shape[axis])) return mismatch();
    const int64_t room = known ? op.x.shape[axis] - offset : kUnknown;
    const int64_t size = sizes[axis] == -1 ? room : SizeOfEntry(sizes[axis]);
    if (size < kUnknown || (known && size > room)) return mismatch();
    op.out.shape[axis] = size;
  }
  return absl::OkStatus();
}

absl::Status RunCopies(const CropArgs& op, Copier& copier) {
  StridedView box(op.x);
  for (int axis = 0; axis < box.rank; ++axis) {
    const int64_t offset = op.attrs.offsets.empty() ? 0 : op.attrs.offsets[axis];
    LODE_REQUIRE(offset >= 0, "offsets is ", Entries{op.attrs.offsets},
                 ", but none may be negative");
    box = box.Narrowed(axis, offset, op.out.shape[axis]);
  }
  return copier.Copy(StridedView(op.out), box);
}

}  // namespace lode::kernels
