#include "ops/vision/kernels/resize_backward.h"

#include "framework/base/parallel.h"
#include "ops/vision/kernels/images.h"

namespace lode::kernels {
namespace {

using SourceTables = std::array<Sources*, 3>;

// For one channel, or for all of them if they are last.
template <class T>
void ReturnPlane(const Volumes& in, const Volumes& out, const SourceTables& tables, const T* d_out,
                 T* d_in) {
  const int64_t run = in.voxel_stride();
  ForEachVoxel({}, out.sizes, [&](const Voxel& v) {
    const Sources& z = tables[0][v[0]];
    const Sources& y = tables[1][v[1]];
    const Sources& x = tables[2][v[2]];
    const T* from = d_out + out.Offset(v);
    ForEachVoxel({}, {z.count, y.count, x.count}, [&](const Voxel& k) {
      const auto weight = static_cast<T>(z.weights[k[0]] * y.weights[k[1]] * x.weights[k[2]]);
      T* to = d_in + in.Offset({z.inputs[k[0]], y.inputs[k[1]], x.inputs[k[2]]});
#pragma GCC unroll 4
      for (int64_t c = 0; c < run; ++c) to[c] += weight * from[c];
    });
  });
}

}  // namespace

void ReturnToSources(const Volumes& in, const Volumes& out,
                     absl::FunctionRef<Sources(int, int64_t)> sources_of, const Operand& d_out,
                     Operand& d_in, Scratch& scratch) {
  SourceTables tables;
  for (int axis = 0; axis < 3; ++axis) {
    tables[axis] = scratch.Take<Sources>(out.sizes[axis]);
    for (int64_t i = 0; i < out.sizes[axis]; ++i) tables[axis][i] = sources_of(axis, i);
  }
  ZeroIfWanted({&d_in});
  const int64_t in_size = in.voxels() * in.voxel_stride();
  const int64_t out_size = out.voxels() * out.voxel_stride();
  VisitFloat(d_in.dtype, [&]<class T>(T) {
    ParallelRanges(d_in.numel() / in_size, 8 * out_size, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        ReturnPlane(in, out, tables, d_out.as<T>() + i * out_size, d_in.as<T>() + i * in_size);
      }
    });
  });
}

}  // namespace lode::kernels
