#include "executor/describe/describe.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "executor/compile/uses.h"
#include "executor/describe/dry_run.h"
#include "executor/run/layout.h"
#include "framework/base/status.h"

namespace lode::internal {
namespace {

using Kind = StepReport::Kind;
using Storage = Buffer::Storage;
using Ranges = std::vector<ByteRange>;

StepReport DescribeNode(const Node& node) {
  StepReport step = {.stream = "host",
                     .kernel = std::string(node.def->type),
                     .view = node.def->traits.view,
                     .place = node.place,
                     .reason = node.reason};
  if (node.def->traits.collective) step.kind = Kind::kCommunicate;
  for (const Origin& origin : node.origins) step.ops.push_back(origin.type);
  ForEachInput(node, [&](const Value& input, Use) { step.inputs.push_back(input.name); });
  ForEachOutput(node, [&](const Value& output) { step.values.push_back(output.name); });
  return step;
}

StepReport CopyStep(Place from, Place to) {
  return {.kind = Kind::kCopy, .stream = "host", .from = from, .to = to};
}

class Describer {
 public:
  Describer(const Routine& routine, DryRun run, absl::Span<const std::optional<Tensor>> given)
      : routine_(routine),
        schedule_(routine.schedule()),
        run_(std::move(run)),
        layout_(schedule_, run_.operands),
        starts_(schedule_.buffers.size()) {
    std::vector<bool> pinned(schedule_.buffers.size());
    for (size_t i = 0; i < given.size(); ++i) {
      const std::optional<Tensor>& feed = given[i];
      if (schedule_.feeds[i] < 0 || !feed) continue;
      pinned[schedule_.slots[schedule_.feeds[i]].buffer] = feed->is_pinned();
    }
    for (int segment = 0; segment < std::ssize(schedule_.segments); ++segment) {
      layout_.Update(segment, [&](int buffer) { return pinned[buffer]; });
    }
  }

  PlanReport Run() && {
    AddUpMemory();
    AddressState();
    AddPreparation();
    for (const Step& step : schedule_.steps) AddStep(step);
    AddCollection();
    AddVariables();
    return std::move(report_);
  }

 private:
  // Each place's blocks are given addresses after its arena.
  void AddUpMemory() {
    std::map<Place, size_t>& peak = report_.peak_bytes;
    for (int segment = 0; segment < std::ssize(schedule_.segments); ++segment) {
      for (const auto& [place, bytes] : layout_.arenas(segment)) {
        peak[place] = std::max(peak[place], bytes);
      }
    }
    std::map<int, int64_t> fresh_changes;  // By step.
    std::map<Place, size_t> new_state;
    for (int i = 0; i < std::ssize(schedule_.buffers); ++i) {
      const Buffer& buffer = schedule_.buffers[i];
      const size_t bytes = buffer.slot < 0 ? layout_.buffer(i).bytes : layout_.BytesOf(buffer.slot);
      if (buffer.storage == Storage::kBlock) {
        starts_[i] = std::exchange(peak[buffer.place], peak[buffer.place] + bytes);
      } else if (buffer.storage != Storage::kFresh ||
                 schedule_.slots[buffer.slot].overwrites >= 0) {
        continue;
      } else if (buffer.place.is_gpu()) {
        new_state[buffer.place] += bytes;
      } else {
        fresh_changes[buffer.first_step] += bytes;
        if (buffer.last_step != Buffer::kForever) fresh_changes[buffer.last_step + 1] -= bytes;
      }
    }
    int64_t live = 0;
    int64_t most = 0;
    for (const auto& [step, change] : fresh_changes) most = std::max(most, live += change);
    peak[CPUPlace()] += most;
    for (const auto& [place, bytes] : new_state) peak[place] += bytes;
  }

  // State that is updated in place is given addresses after those.
  void AddressState() {
    std::map<Place, size_t> ends = report_.peak_bytes;
    for (const Slot& slot : schedule_.slots) {
      if (slot.overwrites < 0) continue;
      const int old = schedule_.slots[slot.overwrites].buffer;
      if (state_.insert(old).second) {
        size_t& end = ends[schedule_.buffers[old].place];
        starts_[old] = std::exchange(end, end + layout_.BytesOf(slot.overwrites));
      }
      state_.insert(slot.buffer);
      starts_[slot.buffer] = starts_[old];
    }
  }

  void AddPreparation() {
    for (const Node& node : routine_.graph().nodes()) {
      if (node.stable) report_.prepare.push_back(DescribeNode(node));
    }
    for (const int slot : schedule_.prepared) {
      const Place place = schedule_.BufferOf(slot).place;
      if (schedule_.slots[slot].shape_only) continue;
      report_.weight_bytes[place] += layout_.BytesOf(slot);
      if (place.is_host()) continue;
      Carry(report_.prepare.emplace_back(CopyStep(CPUPlace(), place)), slot);
    }
  }

  void AddStep(const Step& step) {
    StepReport described;
    switch (step.kind) {
      case Step::Kind::kBegin:
        return NoteSegment(step.index);
      case Step::Kind::kLaunch:
        described = DescribeLaunch(schedule_.launches[step.index]);
        break;
      case Step::Kind::kStage:
        described = DescribeStaging(schedule_.packs[step.index]);
        if (described.values.empty()) return;
        break;
      case Step::Kind::kUpload:
        described = DescribeUpload(schedule_.packs[step.index]);
        break;
      case Step::Kind::kDownload:
        described = CopyStep(CUDAPlace(step.stream.gpu), CUDAPinnedPlace());
        Carry(described, step.index);
        AddRange(described.reads, schedule_.slots[step.index].home);
        AddRange(described.writes, step.index);
        break;
      case Step::Kind::kLock:
        described.kind = Kind::kLock;
        for (const Slot& slot : schedule_.slots) {
          if (slot.overwrites >= 0) described.values.push_back(slot.value->name);
        }
        break;
      case Step::Kind::kRecord:
      case Step::Kind::kWait:
        described.kind = step.kind == Step::Kind::kRecord ? Kind::kRecord : Kind::kWait;
        described.event = step.index;
    }
    described.stream = StreamName(step.stream);
    described.segment = segment_;
    described.inference_reads = std::exchange(inference_reads_, {});
    report_.steps.push_back(std::move(described));
  }

  void NoteSegment(int segment) {
    segment_ = segment;
    for (const int index : schedule_.segments[segment].launches) {
      const Launch& launch = schedule_.launches[index];
      AddInputRanges(inference_reads_, launch, Use::kHost);
      if (launch.early) AddInputRanges(inference_reads_, launch, Use::kData);
    }
  }

  StepReport DescribeLaunch(const Launch& launch) {
    const Node& node = *launch.node;
    StepReport step = DescribeNode(node);
    AddInputRanges(step.reads, launch, Use::kData);
    for (const auto& [slot, lod] : launch.lods) AddRange(step.reads, layout_.lod(lod));
    for (const std::vector<int>& slots : launch.outputs) {
      for (const int slot : slots) {
        if (!step.view) AddRange(step.writes, slot);
      }
    }
    if (step.kind == Kind::kCommunicate) {
      ForEachInputSlot(launch, Use::kData, [&](int slot) { step.bytes += layout_.BytesOf(slot); });
    }
    if (node.body == nullptr) return step;
    PlanReport body = Describe(routine_.BodyOf(node), {}, {});
    step.body = std::move(body.steps);
    report_.prepare.insert(report_.prepare.end(), body.prepare.begin(), body.prepare.end());
    for (const auto& [place, bytes] : body.peak_bytes) report_.peak_bytes[place] += bytes;
    for (const auto& [place, bytes] : body.weight_bytes) report_.weight_bytes[place] += bytes;
    report_.sizes_complete &= body.sizes_complete;
    return step;
  }

  StepReport DescribeStaging(const Pack& pack) const {
    StepReport step = CopyStep(CPUPlace(), CUDAPinnedPlace());
    const auto write = [&](const Layout::Site& site) {
      AddRange(step.writes, {pack.host_block, site.offset, site.bytes});
    };
    for (const Pack::Member& member : pack.members) {
      const Layout::Site& site = layout_.buffer(schedule_.slots[member.to].buffer);
      if (member.written_in_place || site.skipped) continue;
      Carry(step, member.from);
      AddRange(step.reads, member.from);
      write(site);
    }
    CarryLoDs(step, pack);
    for (const int lod : pack.lods) {
      if (!layout_.lod(lod).skipped) write(layout_.lod(lod));
    }
    return step;
  }

  StepReport DescribeUpload(const Pack& pack) const {
    StepReport step = CopyStep(CUDAPinnedPlace(), schedule_.buffers[pack.device_block].place);
    for (const Pack::Member& member : pack.members) Carry(step, member.to);
    CarryLoDs(step, pack);
    AddRange(step.reads, {pack.host_block, 0, layout_.transfer_bytes(pack)});
    AddRange(step.writes, {pack.device_block, 0, layout_.buffer(pack.device_block).bytes});
    return step;
  }

  // Results leave pinned memory, which is scarce, before the caller gets them.
  void AddCollection() {
    StepReport step = CopyStep(CUDAPinnedPlace(), CPUPlace());
    step.segment = segment_;
    for (const int slot : schedule_.results) {
      if (schedule_.BufferOf(slot).place != CUDAPinnedPlace()) continue;
      Carry(step, slot);
      AddRange(step.reads, slot);
    }
    report_.peak_bytes[CPUPlace()] += step.bytes;
    if (!step.values.empty()) report_.steps.push_back(std::move(step));
  }

  void AddVariables() {
    for (int slot = 0; slot < std::ssize(schedule_.slots); ++slot) {
      const Value& value = *schedule_.slots[slot].value;
      const Operand& type = run_.operands[slot];
      report_.sizes_complete &= type.shape.known();
      report_.variables.push_back({{.name = value.name,
                                    .dtype = type.dtype,
                                    .shape = type.shape,
                                    .lod_level = type.lod.levels(),
                                    .persistable = IsPrepared(value)},
                                   schedule_.BufferOf(slot).place,
                                   WhyThere(slot),
                                   layout_.BytesOf(slot)});
    }
  }

  std::string WhyThere(int slot) const {
    const Value& value = *schedule_.slots[slot].value;
    const Place place = schedule_.BufferOf(slot).place;
    if (schedule_.slots[slot].shape_only) return "only its shape is read";
    if (state_.contains(schedule_.slots[slot].buffer)) return "updated there, in place";
    if (IsPrepared(value)) return place.is_gpu() ? "read there; uploaded once" : "read there";
    if (schedule_.slots[slot].home != slot) return place.is_gpu() ? "uploaded" : "downloaded";
    if (!IsComputed(value)) return "fed";
    return Cat("written by ", value.producer->def->type,
               schedule_.BufferOf(slot).storage == Storage::kPacked && place.is_host()
                   ? ", ready for upload"
                   : "");
  }

  void Carry(StepReport& step, int slot) const {
    step.values.push_back(schedule_.slots[slot].value->name);
    step.bytes += layout_.BytesOf(slot);
  }

  void CarryLoDs(StepReport& step, const Pack& pack) const {
    for (const int index : pack.lods) {
      const int slot = schedule_.lods[index];
      if (layout_.lod(index).skipped && run_.operands[slot].lod.known()) continue;
      step.values.push_back(Cat("lod(", schedule_.slots[slot].value->name, ")"));
      step.bytes += layout_.lod(index).bytes;
    }
  }

  static void ForEachInputSlot(const Launch& launch, Use use, absl::FunctionRef<void(int)> visit) {
    for (size_t i = 0; i < launch.inputs.size(); ++i) {
      if (UseOf(launch.node->def->inputs[i]) != use) continue;
      for (const int slot : launch.inputs[i]) visit(slot);
    }
  }

  void AddInputRanges(Ranges& ranges, const Launch& launch, Use use) const {
    ForEachInputSlot(launch, use, [&](int slot) { AddRange(ranges, slot); });
  }

  void AddRange(Ranges& ranges, int slot) const {
    const int index = schedule_.slots[slot].buffer;
    const Storage storage = schedule_.buffers[index].storage;
    if (storage == Storage::kPacked) return AddRange(ranges, layout_.buffer(index));
    if ((storage == Storage::kGiven || storage == Storage::kFresh) && !state_.contains(index))
      return;
    AddRange(ranges, {index, layout_.buffer(index).offset, layout_.BytesOf(slot)});
  }

  void AddRange(Ranges& ranges, const Layout::Site& site) const {
    if (site.block < 0 || site.bytes == 0) return;
    const size_t begin = starts_[site.block] + site.offset;
    ranges.push_back({schedule_.buffers[site.block].place, begin, begin + site.bytes});
  }

  const Routine& routine_;
  const Schedule& schedule_;
  DryRun run_;
  Layout layout_;
  std::vector<size_t> starts_;     // Of blocks and state, by buffer.
  std::unordered_set<int> state_;  // The buffers that are updated in place.
  PlanReport report_;
  int segment_ = 0;
  Ranges inference_reads_;
};

}  // namespace

PlanReport Describe(const Routine& routine, absl::Span<const VarDesc> declared,
                    absl::Span<const std::optional<Tensor>> given) {
  return Describer(routine, InferWithoutRunning(routine, declared, given), given).Run();
}

}  // namespace lode::internal
