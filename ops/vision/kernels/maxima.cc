#include <algorithm>
#include <cmath>

#include "ops/vision/kernels/pool.h"
#include "ops/vision/kernels/volumes.h"

namespace lode::kernels {
namespace {

// `list` has an entry for each spatial axis, or with `sides` perhaps two.
absl::Status CheckPerAxis(const char* name, absl::Span<const int64_t> list, int axes, int least,
                          bool sides = false) {
  const auto fits = [&](int64_t entry) { return entry >= least && entry <= INT32_MAX; };
  LODE_REQUIRE((std::ssize(list) == axes || (sides && std::ssize(list) == 2 * axes)) &&
                   std::all_of(list.begin(), list.end(), fits),
               "'", name, "' must be ", axes, " numbers of at least ", least);
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const MaxPoolPositionsArgs& op) {
  const int axes = op.x.rank() == 5 ? 3 : 2;
  LODE_RETURN_IF_ERROR(Volumes::Of("X", op.x, axes, /*channels_last=*/false).status());
  LODE_RETURN_IF_ERROR(CheckShape(
      "Pooled", op.pooled,
      op.x.shape.Slice(0, 2).Append(Shape{kUnknown, kUnknown, kUnknown}.Slice(0, axes).dims())));
  LODE_RETURN_IF_ERROR(CheckPerAxis("ksize", op.attrs.ksize, axes, 1));
  LODE_RETURN_IF_ERROR(CheckPerAxis("strides", op.attrs.strides, axes, 1));
  LODE_RETURN_IF_ERROR(CheckPerAxis("paddings", op.attrs.paddings, axes, 0, /*sides=*/true));
  op.out.ShapeLike(op.pooled);
  op.out.dtype = DType::kInt32;
  return absl::OkStatus();
}

absl::Status RunCpu(const MaxPoolPositionsArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const MaxPoolPositionsAttrs& a = op.attrs;
  const int count = op.x.rank() - 2;
  LODE_ASSIGN_OR_RETURN(const Volumes in, Volumes::Of("X", op.x, count, /*channels_last=*/false));
  LODE_ASSIGN_OR_RETURN(const Volumes out,
                        Volumes::Of("Pooled", op.out, count, /*channels_last=*/false));
  std::array<PoolAxis, 3> axes = {};
  for (int i = 0; i < 3; ++i) {
    axes[i] = {{}, in.sizes[i], out.sizes[i], a.adaptive, /*exclusive=*/true};
    if (const int given = i - in.first_axis(); given >= 0) {
      axes[i].slide = {.size = a.ksize[given],
                       .stride = a.strides[given],
                       .before = a.paddings[given * a.paddings.size() / count]};
    }
  }
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    auto* next = op.out.as<int32_t>();
    for (int64_t plane = 0; plane < in.batch * in.channels; ++plane) {
      const T* x = op.x.as<T>() + plane * in.voxels();
      ForEachVoxel({}, out.sizes, [&](const Voxel& v) {
        Voxel begin, end;
        for (int i = 0; i < 3; ++i) {
          begin[i] = axes[i].At(v[i]).begin;
          end[i] = axes[i].At(v[i]).end;
        }
        int64_t best = -1;
        ForEachVoxel(begin, end, [&](const Voxel& source) {
          const int64_t at = in.Offset(source);
          if (best < 0 || (!(x[at] <= x[best]) && !std::isnan(x[best]))) best = at;
        });
        *next++ = static_cast<int32_t>(best);
      });
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const AnyUnpoolArgs& op) {
  const AnyUnpoolAttrs& a = op.attrs;
  const int axes = a.kind == AnyUnpoolKind::kUnpool ? 2 : 3;
  LODE_RETURN_IF_ERROR(CheckRank("X", op.x, axes + 2));
  LODE_RETURN_IF_ERROR(CheckShape("Indices", op.indices, op.x.shape));
  op.out.ShapeLike(op.x);
  if (std::any_of(a.output_size.begin(), a.output_size.end(),
                  [](int64_t size) { return size != 0; })) {
    const auto sizes =
        absl::MakeConstSpan(a.output_size).subspan(std::ssize(a.output_size) == axes + 2 ? 2 : 0);
    LODE_RETURN_IF_ERROR(CheckPerAxis("output_size", sizes, axes, 1));
    op.out.shape = op.x.shape.Slice(0, 2).Append(sizes);
    return absl::OkStatus();
  }
  LODE_RETURN_IF_ERROR(CheckPerAxis("ksize", a.ksize, axes, 1));
  if (!a.strides.empty()) LODE_RETURN_IF_ERROR(CheckPerAxis("strides", a.strides, axes, 1));
  if (!a.paddings.empty()) LODE_RETURN_IF_ERROR(CheckPerAxis("paddings", a.paddings, axes, 0));
  for (int i = 0; i < axes; ++i) {
    int64_t& size = op.out.shape[2 + i];
    if (!Known(size)) continue;
    size = AddSizes(
               MultiplySizes(std::max<int64_t>(size - 1, 0), a.strides.empty() ? 1 : a.strides[i]),
               a.ksize[i]) -
           (a.paddings.empty() ? 0 : 2 * a.paddings[i]);
    LODE_REQUIRE(size > 0, "the paddings leave nothing of the output; give output_size");
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const AnyUnpoolArgs& op) {
  const int64_t inputs = op.x.shape.Product(2, op.x.rank());
  const int64_t outputs = op.out.shape.Product(2, op.x.rank());
  return VisitNumber(op.x.dtype, [&]<class T>(T) {
    std::fill_n(op.out.as<T>(), op.out.numel(), 0);
    for (int64_t i = 0, count = op.x.numel(); i < count; ++i) {
      const int64_t at = op.indices.IndexAt(i);
      LODE_REQUIRE(at >= 0 && at < outputs, "index ", at, " at position ", i, " is outside the ",
                   outputs, " elements of a channel; give the output_size that was pooled");
      op.out.as<T>()[i / inputs * outputs + at] = op.x.as<T>()[i];
    }
    return absl::OkStatus();
  });
}

}  // namespace lode::kernels
