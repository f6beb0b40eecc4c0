#include "ops/indexing/kernels/gather_map.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "framework/base/parallel.h"
#include "ops/shape/kernels/add_run.h"

namespace lode::kernels {
namespace {

GatherMap GatherMapBy(const Operand& index, int64_t run) {
  return {index.data, static_cast<int64_t>(SizeOf(index.dtype)), index.numel(), run};
}

absl::Status CheckGatherMap(const GatherMap& map) {
  for (int64_t position = 0; position < map.index_count;) {
    for (int i = 0; i < map.depth; ++i, ++position) {
      const int64_t value = map.IndexAt(position);
      const int64_t limit = map.coordinates[i].limit;
      if (value < -limit || value >= limit) return DescribeBadPick(value, position, limit);
    }
  }
  return absl::OkStatus();
}

// Calls visit(the run's number, where it starts in the tensor) for runs [begin, end), in order.
template <class Visitor>
void ForEachPick(const GatherMap& map, int64_t begin, int64_t end, Visitor visit) {
  const GatherMap::Axis inner = map.axes[map.rank - 1];
  for (int64_t pick = begin; pick < end;) {
    int64_t base = 0;
    int64_t position = 0;
    int64_t rest = pick;
    for (int i = map.rank - 1; i >= 0; rest /= map.axes[i--].size) {
      base += rest % map.axes[i].size * map.axes[i].tensor_stride;
      position += rest % map.axes[i].size * map.axes[i].index_stride;
    }
    const int64_t line_end = std::min(end, pick - pick % inner.size + inner.size);
    for (; pick < line_end; ++pick, base += inner.tensor_stride, position += inner.index_stride) {
      int64_t offset = base;
      for (int i = 0; i < map.depth; ++i) {
        const int64_t value = map.IndexAt(position + i);
        offset +=
            (value < 0 ? value + map.coordinates[i].limit : value) * map.coordinates[i].stride;
      }
      visit(pick, offset);
    }
  }
}

// Single elements are the common short run, and are worth sparing a call.
void CopyPickedRun(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else {
    std::memcpy(to, from, bytes);
  }
}

// Takes the runs back one by one, last first, so repeated indices come out right for every rule.
template <class T>
void UndoGather(const GatherMap& map, const T* picked, ScatterRule rule, const Operand& tensor,
                T* d_tensor, T* d_picked, Scratch& scratch) {
  const int64_t count = map.count() * map.run;
  int64_t* offsets = scratch.Take<int64_t>(map.count());
  ForEachPick(map, 0, map.count(), [&](int64_t pick, int64_t at) { offsets[pick] = at; });
  T* before = nullptr;
  if (rule != ScatterRule::kAssign && rule != ScatterRule::kAdd) {
    before = scratch.Take<T>(count);
    T* state = scratch.Take<T>(tensor.numel());
    std::copy_n(tensor.as<T>(), tensor.numel(), state);
    for (int64_t i = 0; i < count; ++i) {
      T& value = state[offsets[i / map.run] + i % map.run];
      before[i] = std::exchange(value, CombinePicked(rule, value, picked[i]));
    }
  }
  for (int64_t pick = map.count() - 1; pick >= 0; --pick) {
    for (int64_t k = 0, i = pick * map.run; k < map.run; ++k, ++i) {
      d_picked[i] = UndoPick<T>(rule, before, picked, i, d_tensor[offsets[pick] + k]);
    }
  }
}

}  // namespace

GatherMap GatherMap::AlongAxis(const Shape& tensor, const Operand& index, int axis) {
  const AxisSplit split(tensor, axis);
  GatherMap map = GatherMapBy(index, split.inner);
  map.axes[map.rank++] = {split.outer, split.size * split.inner, 0};
  map.axes[map.rank++] = {index.numel(), 0, 1};
  map.coordinates[map.depth++] = {split.size, split.inner};
  return map;
}

GatherMap GatherMap::LeadingCoordinates(const Shape& tensor, const Operand& index) {
  const int depth = static_cast<int>(index.shape.back());
  GatherMap map = GatherMapBy(index, tensor.Product(depth, tensor.rank()));
  map.axes[map.rank++] = {index.shape.Product(0, index.rank() - 1), 0, depth};
  for (int axis = 0; axis < depth; ++axis) {
    map.coordinates[map.depth++] = {tensor[axis], tensor.Product(axis + 1, tensor.rank())};
  }
  return map;
}

GatherMap GatherMap::ElementsAlongAxis(const Shape& tensor, const Operand& index, int axis) {
  GatherMap map = GatherMapBy(index, 1);
  for (int i = 0; i < tensor.rank(); ++i) {
    const int64_t stride = tensor.Product(i + 1, tensor.rank());
    map.axes[map.rank++] = {index.shape[i], i == axis ? 0 : stride,
                            index.shape.Product(i + 1, index.rank())};
    if (i == axis) map.coordinates[map.depth++] = {tensor[i], stride};
  }
  return map;
}

int64_t GatherMap::count() const {
  int64_t product = 1;
  for (int i = 0; i < rank; ++i) product *= axes[i].size;
  return product;
}

absl::Status DescribeBadPick(int64_t value, int64_t position, int64_t limit) {
  return Invalid("index ", value, " at position ", position, " is outside an axis of size ", limit);
}

absl::Status GatherByMap(const GatherMap& map, const Operand& tensor, Operand& picked) {
  LODE_RETURN_IF_ERROR(CheckGatherMap(map));
  if (picked.numel() == 0) return absl::OkStatus();
  const auto size = static_cast<int64_t>(SizeOf(tensor.dtype));
  const int64_t bytes = map.run * size;
  const auto* from = tensor.as<std::byte>();
  auto* to = picked.as<std::byte>();
  ParallelRanges(map.count(), 2 * bytes + 32, [&](int64_t begin, int64_t end) {
    ForEachPick(map, begin, end, [=](int64_t pick, int64_t offset) {
      CopyPickedRun(to + pick * bytes, from + offset * size, bytes);
    });
  });
  return absl::OkStatus();
}

absl::Status ScatterByMap(const GatherMap& map, const void* picked, ScatterRule rule,
                          Operand& tensor) {
  LODE_RETURN_IF_ERROR(CheckGatherMap(map));
  if (map.run == 0) return absl::OkStatus();
  if (rule == ScatterRule::kAssign) {
    const auto size = static_cast<int64_t>(SizeOf(tensor.dtype));
    const int64_t bytes = map.run * size;
    ForEachPick(map, 0, map.count(), [&](int64_t pick, int64_t offset) {
      CopyPickedRun(tensor.as<std::byte>() + offset * size,
                    static_cast<const std::byte*>(picked) + pick * bytes, bytes);
    });
    return absl::OkStatus();
  }
  VisitNumber(tensor.dtype, [&]<class T>(T) {
    ForEachPick(map, 0, map.count(), [&](int64_t pick, int64_t offset) {
      T* to = tensor.as<T>() + offset;
      const T* from = static_cast<const T*>(picked) + pick * map.run;
      if (std::is_floating_point_v<T> && rule == ScatterRule::kAdd)
        return AddRun(to, from, map.run);
      for (int64_t i = 0; i < map.run; ++i) to[i] = CombinePicked(rule, to[i], from[i]);
    });
  });
  return absl::OkStatus();
}

absl::Status GatherByMapBackward(const GatherMap& map, const Operand& d_picked, Operand* d_tensor) {
  if (d_tensor == nullptr) return absl::OkStatus();
  std::fill_n(d_tensor->as<std::byte>(), d_tensor->byte_size(), std::byte{0});
  return ScatterByMap(map, d_picked.data, ScatterRule::kAdd, *d_tensor);
}

absl::Status ScatterByMapBackward(const GatherMap& map, const void* picked, ScatterRule rule,
                                  const Operand& tensor, Operand& d_tensor, void* d_picked,
                                  Scratch& scratch) {
  LODE_RETURN_IF_ERROR(CheckGatherMap(map));
  if (map.run == 0) return absl::OkStatus();
  VisitFloat(d_tensor.dtype, [&]<class T>(T) {
    UndoGather(map, static_cast<const T*>(picked), rule, tensor, d_tensor.as<T>(),
               static_cast<T*>(d_picked), scratch);
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
