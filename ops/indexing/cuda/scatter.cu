// Scatters, and the gradients of scatters and gathers. A stable sort brings together the runs that
// go to one place, and one thread then takes an element of them all, in the CPU's order.
#include "ops/cuda/sort.h"
#include "ops/elementwise/cuda/optional.h"
#include "ops/indexing/cuda/picks.h"
#include "ops/indexing/kernels/corner.h"

namespace lode::kernels {
namespace {

// The runs that meet at one element of the tensor.
struct Meeting {
  // Where the i-th of them has its value among the picked elements.
  __device__ int64_t PickedAt(int64_t i) const { return first + picks[i] * run; }

  int64_t at;  // In the tensor.
  int64_t count;
  const int64_t* picks;
  int64_t first;
  int64_t run;
};

struct SortedPicks {
  // Leading axes along which the index stays the same make layers, which share one sort.
  static absl::StatusOr<SortedPicks> Of(GatherMap map, const Operand& tensor, Scratch& scratch,
                                        cuda::Context& gpu) {
    int64_t layers = 1;
    int64_t layer_size = tensor.numel();
    if (map.rank > 1 && map.axes[0].index_stride == 0) {
      layers = std::exchange(map.axes[0].size, 1);
      layer_size = map.axes[0].tensor_stride;
    }
    const int64_t run = std::max<int64_t>(map.run, 1);
    const int64_t places = layer_size / run;
    auto* keys = scratch.Take<int64_t>(map.count());
    const cuda::FaultReporter faults = gpu.Faults(DescribeBadPick);
    LODE_RETURN_IF_ERROR(gpu.ForEach(map.count(), [=] __device__(int64_t pick) {
      const int64_t offset = OffsetOfPick(map, pick, faults);
      keys[pick] = offset < 0 ? places : cuda::Divide(offset, run).quotient;
    }));
    LODE_ASSIGN_OR_RETURN(const cuda::SortedKeys sorted,
                          cuda::SortKeys(keys, map.count(), places, scratch, gpu));
    return SortedPicks{sorted, layers, places, map.run};
  }

  int64_t elements() const { return layers * sorted.count * run; }

  // For each `item` below elements(). All but one item of a meeting give a count of 0.
  __device__ Meeting MeetingOf(int64_t item) const {
    const auto [pair, element] = cuda::Divide(item, run);
    const auto [layer, first] = cuda::Divide(pair, sorted.count);
    const int64_t key = sorted.keys[first];
    if (key >= places || !sorted.StartsRun(first)) return {};
    int64_t end = first + 1;
    while (end < sorted.count && sorted.keys[end] == key) ++end;
    return {(layer * places + key) * run + element, end - first, sorted.positions + first,
            layer * sorted.count * run + element, run};
  }

  cuda::SortedKeys sorted;  // The keys are places in a layer, or `places` for a bad index.
  int64_t layers;
  int64_t places;
  int64_t run;
};

template <class Unit>
absl::Status AssignPicks(const SortedPicks& picks, const void* picked, Operand& tensor,
                         cuda::Context& gpu) {
  const auto* from = static_cast<const Unit*>(picked);
  Unit* to = tensor.as<Unit>();
  return gpu.ForEach(picks.elements(), [=] __device__(int64_t item) {
    const Meeting meeting = picks.MeetingOf(item);
    if (meeting.count > 0) to[meeting.at] = from[meeting.PickedAt(meeting.count - 1)];
  });
}

template <class T>
absl::Status CombinePicks(const SortedPicks& picks, const void* picked, ScatterRule rule,
                          bool from_zero, Operand& tensor, cuda::Context& gpu) {
  const auto* from = static_cast<const T*>(picked);
  T* to = tensor.as<T>();
  return gpu.ForEach(picks.elements(), [=] __device__(int64_t item) {
    const Meeting meeting = picks.MeetingOf(item);
    if (meeting.count == 0) return;
    T value = from_zero ? 0 : to[meeting.at];
    for (int64_t i = 0; i < meeting.count; ++i) {
      value = CombinePicked(rule, value, from[meeting.PickedAt(i)]);
    }
    to[meeting.at] = value;
  });
}

// With `from_zero`, what `x` holds at the picked places is dropped.
absl::Status ScatterOnGpu(const GatherMap& map, const Operand& x, const Operand& updates,
                          ScatterRule rule, Operand& out, Scratch& scratch, cuda::Context& gpu,
                          bool from_zero = false) {
  // An op that runs in place may have been given the same tensor as its index, which is read here
  // before anything is written, or as its updates.
  LODE_ASSIGN_OR_RETURN(const SortedPicks picks, SortedPicks::Of(map, x, scratch, gpu));
  void* picked = updates.data;
  if (picked == out.data) {
    picked = scratch.Take<std::byte>(static_cast<int64_t>(updates.byte_size()));
    LODE_RETURN_IF_ERROR(gpu.Copy(picked, updates.data, updates.byte_size()));
  }
  LODE_RETURN_IF_ERROR(gpu.Copy(out.data, x.data, x.byte_size()));
  if (rule == ScatterRule::kAssign) {
    return VisitBySize(
        x.dtype, [&]<class Unit>(Unit) { return AssignPicks<Unit>(picks, picked, out, gpu); });
  }
  return VisitNumber(x.dtype, [&]<class T>(T) {
    return CombinePicks<T>(picks, picked, rule, from_zero, out, gpu);
  });
}

// As ScatterByMapBackward. Either result may be null.
absl::Status ScatterBackwardOnGpu(const GatherMap& map, ScatterRule rule, const Operand& tensor,
                                  const Operand& picked, const Operand& d_out, Operand* d_tensor,
                                  Operand* d_picked, Scratch& scratch, cuda::Context& gpu) {
  LODE_ASSIGN_OR_RETURN(const SortedPicks picks, SortedPicks::Of(map, tensor, scratch, gpu));
  if (d_tensor != nullptr) {
    LODE_RETURN_IF_ERROR(gpu.Copy(d_tensor->data, d_out.data, d_out.byte_size()));
  }
  LODE_RETURN_IF_ERROR(ZeroIfWanted({d_picked}, gpu));  // For surplus rows.
  const bool replays = rule != ScatterRule::kAssign && rule != ScatterRule::kAdd;
  const float* old_values = replays ? tensor.as<float>() : nullptr;
  const float* values = replays ? picked.as<float>() : nullptr;
  float* before = replays ? scratch.Take<float>(picks.elements()) : nullptr;
  const auto* gradients = d_out.as<float>();
  auto* d_old_values = ElementsOrNull<float>(d_tensor);
  auto* d_values = ElementsOrNull<float>(d_picked);
  return gpu.ForEach(picks.elements(), [=] __device__(int64_t item) {
    const Meeting meeting = picks.MeetingOf(item);
    if (meeting.count == 0) return;
    float value = replays ? old_values[meeting.at] : 0;
    for (int64_t i = 0; replays && i < meeting.count; ++i) {
      before[meeting.PickedAt(i)] = value;
      value = CombinePicked(rule, value, values[meeting.PickedAt(i)]);
    }
    float gradient = gradients[meeting.at];
    for (int64_t i = meeting.count - 1; i >= 0; --i) {
      const float d_value = UndoPick<float>(rule, before, values, meeting.PickedAt(i), gradient);
      if (d_values != nullptr) d_values[meeting.PickedAt(i)] = d_value;
    }
    if (d_old_values != nullptr) d_old_values[meeting.at] = gradient;
  });
}

}  // namespace

absl::Status GatherBackwardOnGpu(const GatherMap& map, const Operand& d_picked, Operand* d_tensor,
                                 Scratch& scratch, cuda::Context& gpu) {
  if (d_tensor == nullptr) return absl::OkStatus();
  LODE_RETURN_IF_ERROR(ZeroIfWanted({d_tensor}, gpu));
  LODE_ASSIGN_OR_RETURN(const SortedPicks picks, SortedPicks::Of(map, *d_tensor, scratch, gpu));
  if (picks.layers != 1) {
    return CombinePicks<float>(picks, d_picked.data, ScatterRule::kAdd, /*from_zero=*/true,
                               *d_tensor, gpu);
  }
  // This shares out the sum for a row that is picked very often.
  return cuda::AddRowsByKey(picks.sorted, d_picked.as<float>(), picks.run, picks.places,
                            d_tensor->as<float>(), scratch, gpu);
}

absl::Status RunCuda(const ScatterArgs& op, cuda::Context& gpu) {
  return ScatterOnGpu(GatherMap::AlongAxis(op.x.shape, op.ids, 0), op.x, op.updates,
                      op.attrs.overwrite ? ScatterRule::kAssign : ScatterRule::kAdd, op.out,
                      op.scratch, gpu, /*from_zero=*/true);
}

absl::Status RunCuda(const ScatterBackwardArgs& op, cuda::Context& gpu) {
  const GatherMap map = GatherMap::AlongAxis(op.x.shape, op.ids, 0);
  LODE_RETURN_IF_ERROR(ScatterBackwardOnGpu(map, ScatterRule::kAssign, op.x, op.updates, op.d_out,
                                            op.d_x, op.d_updates, op.scratch, gpu));
  if (op.attrs.overwrite || op.d_updates == nullptr) return absl::OkStatus();
  return GatherOnGpu(map, op.d_out, *op.d_updates, gpu);
}

absl::Status RunCuda(const ScatterNdAddArgs& op, cuda::Context& gpu) {
  return ScatterOnGpu(GatherMap::LeadingCoordinates(op.x.shape, op.index), op.x, op.updates,
                      ScatterRule::kAdd, op.out, op.scratch, gpu);
}

absl::Status RunCuda(const IndexAddArgs& op, cuda::Context& gpu) {
  const int axis = WrapAxis(op.attrs.axis, op.x.rank());
  return ScatterOnGpu(GatherMap::AlongAxis(op.x.shape, op.index, axis), op.x, op.add_value,
                      ScatterRule::kAdd, op.out, op.scratch, gpu);
}

absl::Status RunCuda(const PutAlongAxisArgs& op, cuda::Context& gpu) {
  const int axis = WrapAxis(op.attrs.axis, op.input.rank());
  Corner value(op.value, op.index.shape, op.scratch);
  LODE_RETURN_IF_ERROR(WithGpuCopier(gpu, [&](Copier& copier) { return value.Read(copier); }));
  return ScatterOnGpu(GatherMap::ElementsAlongAxis(op.input.shape, op.index, axis), op.input,
                      value.dense(), op.attrs.reduce, op.result, op.scratch, gpu);
}

absl::Status RunCuda(const PutAlongAxisBackwardArgs& op, cuda::Context& gpu) {
  const int axis = WrapAxis(op.attrs.axis, op.input.rank());
  Corner value(op.value, op.index.shape, op.scratch);
  LODE_RETURN_IF_ERROR(WithGpuCopier(gpu, [&](Copier& copier) { return value.Read(copier); }));
  const auto run = [&](Operand* d_value) {
    return ScatterBackwardOnGpu(GatherMap::ElementsAlongAxis(op.input.shape, op.index, axis),
                                op.attrs.reduce, op.input, value.dense(), op.d_result, op.d_input,
                                d_value, op.scratch, gpu);
  };
  if (op.d_value == nullptr) return run(nullptr);
  Corner d_value(*op.d_value, op.index.shape, op.scratch);
  LODE_RETURN_IF_ERROR(run(&d_value.dense()));
  return WithGpuCopier(gpu, [&](Copier& copier) { return d_value.Write(copier); });
}

}  // namespace lode::kernels
