#define XXH_INLINE_ALL
#include <xxhash.h>

#include "ops/indexing/args.h"

namespace lode::kernels {

absl::Status Infer(const ShardIndexArgs& op) {
  const ShardIndexAttrs& a = op.attrs;
  LODE_REQUIRE(a.index_num > 0, "index_num is ", a.index_num, ", but must be positive");
  LODE_REQUIRE(a.shard_id >= 0 && a.shard_id < a.nshards, "shard_id is ", a.shard_id,
               ", but must be from 0 to below nshards, which is ", a.nshards);
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const ShardIndexArgs& op) {
  const ShardIndexAttrs& a = op.attrs;
  const int64_t size = (a.index_num - 1) / a.nshards + 1;
  return VisitIndex(op.x.dtype, [&]<class T>(T) {
    for (int64_t i = 0, count = op.x.numel(); i < count; ++i) {
      const int64_t id = op.x.as<T>()[i];
      LODE_REQUIRE(id >= 0 && id < a.index_num, "id ", id, " at position ", i,
                   " is outside the index_num of ", a.index_num);
      op.out.as<T>()[i] = static_cast<T>(id / size == a.shard_id ? id % size : a.ignore_value);
    }
    return absl::OkStatus();
  });
}

absl::Status Infer(const HashArgs& op) {
  const HashAttrs& a = op.attrs;
  LODE_REQUIRE(op.x.rank() >= 2, "X has shape ", op.x.shape, ", but needs a rank of at least 2");
  LODE_REQUIRE(a.num_hash > 0 && a.mod_by > 0, "num_hash is ", a.num_hash, " and mod_by ", a.mod_by,
               ", but both must be positive");
  LODE_REQUIRE(op.x.dtype == DType::kInt64 || a.mod_by - 1 <= INT32_MAX, "mod_by is ", a.mod_by,
               ", which is beyond int32; cast the ids to int64");
  op.out.shape = op.x.shape.With(op.x.rank() - 1, a.num_hash).Append(1);
  op.out.lod = op.x.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const HashArgs& op) {
  const int64_t width = op.x.shape.back();
  VisitIndex(op.x.dtype, [&]<class T>(T) {
    for (int64_t i = 0, count = op.out.numel(); i < count; ++i) {
      const T* ids = op.x.as<T>() + i / op.attrs.num_hash * width;
      op.out.as<T>()[i] =
          static_cast<T>(XXH64(ids, width * sizeof(T), i % op.attrs.num_hash) % op.attrs.mod_by);
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
