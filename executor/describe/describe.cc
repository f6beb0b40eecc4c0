#include "executor/describe/describe.h"

#include <algorithm>
#include <set>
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
  if (node.precision != Precision::kFp32)
    step.reason += Cat(", in ", PrecisionName(node.precision));
  if (node.def->traits.collective) step.kind = Kind::kCommunicate;
  for (const Origin& origin : node.origins) step.ops.push_back(origin.type);
  ForEachInput(node, [&](const Value& input, Use) { step.inputs.push_back(input.name); });
  ForEachOutput(node, [&](const Value& output) { step.values.push_back(output.name); });
  return step;
}

StepReport CopyStep(Place from, Place to) {
  return {.kind = Kind::kCopy, .stream = "host", .from = from, .to = to};
}

Place PlaceOfResult(const Schedule& schedule, size_t index) {
  const Place place = schedule.BufferOf(schedule.results[index]).place;
  return place.is_gpu() ? place : CPUPlace();
}

class Describer {
 public:
  // `feed_places` says where the feeds are, as far as that is known.
  Describer(const Routine& routine, DryRun run, const std::vector<Place>& feed_places)
      : routine_(routine),
        schedule_(routine.schedule()),
        run_(std::move(run)),
        layout_(schedule_, run_.operands),
        starts_(schedule_.buffers.size()),
        given_places_(schedule_.buffers.size()) {
    const auto expect = [&](PlacedId placed, Place place) {
      if (placed) given_places_[schedule_.values[placed].buffer] = place;
    };
    for (size_t i = 0; i < feed_places.size(); ++i) expect(schedule_.feeds[i], feed_places[i]);
    for (const Launch& launch : schedule_.launches) {
      if (launch.node->body == nullptr) continue;
      const Schedule& body = routine_.BodyOf(*launch.node).schedule();
      for (size_t i = 0; i < body.results.size(); ++i)
        expect(launch.outputs[0][i], PlaceOfResult(body, i));
    }
    for (int segment = 0; segment < std::ssize(schedule_.segments); ++segment) {
      layout_.Update(segment, [&](BufferId buffer, Place gpu) {
        using enum Layout::Source;
        return given_places_[buffer] == gpu                 ? kResident
               : given_places_[buffer] == CUDAPinnedPlace() ? kPinnedFeed
                                                            : kPlain;
      });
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
  // Each place's buffers are given addresses after its arena.
  void AddUpMemory() {
    std::map<Place, size_t>& peak = report_.peak_bytes;
    for (int segment = 0; segment < std::ssize(schedule_.segments); ++segment) {
      for (const auto& [place, bytes] : layout_.arenas(segment)) {
        peak[place] = std::max(peak[place], bytes);
      }
    }
    std::map<int, int64_t> fresh_changes;  // By step.
    std::map<Place, size_t> new_state;
    for (const BufferId i : schedule_.buffers.ids()) {
      const Buffer& buffer = schedule_.buffers[i];
      const size_t bytes = !buffer.owner ? layout_.buffer(i).bytes : layout_.BytesOf(buffer.owner);
      if (buffer.storage == Storage::kDedicated) {
        starts_[i] = std::exchange(peak[buffer.place], peak[buffer.place] + bytes);
      } else if (buffer.storage != Storage::kFresh || schedule_.values[buffer.owner].overwrites) {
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
    for (const PlacedValue& placed : schedule_.values) {
      if (!placed.overwrites) continue;
      const BufferId old = schedule_.values[placed.overwrites].buffer;
      if (state_.insert(old).second) {
        size_t& end = ends[schedule_.buffers[old].place];
        starts_[old] = std::exchange(end, end + layout_.BytesOf(placed.overwrites));
      }
      state_.insert(placed.buffer);
      starts_[placed.buffer] = starts_[old];
    }
    AddressGpuTensors(ends);
  }

  // And so are the tensors on a GPU that come from outside a run, or leave it.
  void AddressGpuTensors(std::map<Place, size_t>& ends) {
    for (const BufferId id : schedule_.buffers.ids()) {
      const Buffer& buffer = schedule_.buffers[id];
      const bool resident = layout_.buffer(id).resident;
      if (!buffer.place.is_gpu() || state_.contains(id) ||
          (!resident && buffer.storage != Storage::kFresh))
        continue;
      size_t& end = ends[buffer.place];
      starts_[id] = std::exchange(end, end + layout_.BytesOf(buffer.owner));
      gpu_tensors_.insert(id);
      if (resident) AddRange(report_.handed, buffer.owner);
    }
    for (const Launch& launch : schedule_.launches) {
      if (!launch.reuses_input || launch.node->Is("concat")) continue;
      const BufferId input = schedule_.values[launch.inputs[0][0]].buffer;
      if (gpu_tensors_.contains(input))
        starts_[schedule_.values[launch.outputs[0][0]].buffer] = starts_[input];
    }
    for (const PlacedId result : schedule_.results) {
      if (schedule_.BufferOf(result).place.is_gpu()) AddRange(report_.handed, result);
    }
  }

  void AddPreparation() {
    for (const Node& node : routine_.graph().nodes()) {
      if (node.stable) report_.prepare.push_back(DescribeNode(node));
      if (node.stable && node.precision != Precision::kFp32)
        report_.reduced_weights.push_back(WeightBehind(*node.output()).name);
    }
    for (const PlacedId placed : schedule_.prepared) {
      const Place place = schedule_.BufferOf(placed).place;
      if (schedule_.values[placed].shape_only && !schedule_.values[placed].held) continue;
      report_.weight_bytes[place] += layout_.BytesOf(placed);
      if (place.is_host()) continue;
      Carry(report_.prepare.emplace_back(CopyStep(CPUPlace(), place)), placed);
    }
  }

  void AddStep(const Step& step) {
    StepReport described;
    switch (step.kind) {
      case Step::Kind::kBegin:
        return NoteSegment(step.segment());
      case Step::Kind::kLaunch:
        AddUploadsForLoop(schedule_.launches[step.launch()]);
        described = DescribeLaunch(schedule_.launches[step.launch()]);
        break;
      case Step::Kind::kStage:
        described = DescribeStaging(schedule_.transfers[step.transfer()]);
        if (described.values.empty()) return;
        break;
      case Step::Kind::kUpload:
        described = DescribeUpload(schedule_.transfers[step.transfer()]);
        if (described.values.empty() && schedule_.transfers[step.transfer()].lods.empty()) return;
        break;
      case Step::Kind::kDownload:
        described = CopyStep(CUDAPlace(step.stream.gpu), CUDAPinnedPlace());
        Carry(described, step.download());
        AddRange(described.reads, schedule_.values[step.download()].home);
        AddRange(described.writes, step.download());
        break;
      case Step::Kind::kLock:
        described.kind = Kind::kLock;
        for (const PlacedValue& placed : schedule_.values) {
          if (placed.overwrites) described.values.push_back(placed.value->name);
        }
        break;
      case Step::Kind::kRecord:
      case Step::Kind::kWait:
        described.kind = step.kind == Step::Kind::kRecord ? Kind::kRecord : Kind::kWait;
        described.event = step.event().index();
    }
    described.stream = StreamName(step.stream);
    described.segment = segment_;
    described.inference_reads = std::exchange(inference_reads_, {});
    report_.steps.push_back(std::move(described));
  }

  void NoteSegment(int segment) {
    segment_ = segment;
    for (const LaunchId index : schedule_.segments[segment].launches) {
      const Launch& launch = schedule_.launches[index];
      AddInputRanges(inference_reads_, launch, Use::kHost);
      if (launch.early) AddInputRanges(inference_reads_, launch, Use::kData);
    }
  }

  // Where the body of a loop or a branch finds its feeds, from the second iteration on.
  std::vector<Place> PlacesOfBodyFeeds(const Launch& launch) const {
    const Schedule& body = routine_.BodyOf(*launch.node).schedule();
    std::vector<Place> places;
    for (size_t i = 0; i < body.feeds.size(); ++i) {
      places.push_back(PlaceOf(launch.inputs[1][i]));
      if (!launch.node->Is("while") || !body.feeds[i]) continue;
      places.back() = body.IsInvariant(i)
                          ? body.BufferOf(body.feeds[i]).read_on_gpu.value_or(places.back())
                          : PlaceOfResult(body, i);
    }
    return places;
  }

  Place PlaceOf(PlacedId placed) const {
    const BufferId id = schedule_.values[placed].buffer;
    const Place place =
        given_places_[id].is_gpu() ? given_places_[id] : schedule_.buffers[id].place;
    return place.is_gpu() ? place : CPUPlace();
  }

  void AddUploadsForLoop(const Launch& launch) {
    if (!launch.node->Is("while")) return;
    const std::vector<Place> places = PlacesOfBodyFeeds(launch);
    for (size_t i = 0; i < places.size(); ++i) {
      const PlacedId input = launch.inputs[1][i];
      if (!routine_.BodyOf(*launch.node).schedule().IsInvariant(i) || PlaceOf(input) == places[i])
        continue;
      StepReport& step = report_.steps.emplace_back(CopyStep(PlaceOf(input), places[i]));
      step.segment = segment_;
      step.reason = "once for the whole loop";
      Carry(step, input);
    }
  }

  StepReport DescribeLaunch(const Launch& launch) {
    const Node& node = *launch.node;
    StepReport step = DescribeNode(node);
    AddInputRanges(step.reads, launch, Use::kData);
    // A control op may free or overwrite what it holds on a GPU. On the host it copies or shares
    // it.
    ForEachPlacedInput(launch, Use::kHeld, [&](PlacedId input) {
      AddRange(gpu_tensors_.contains(schedule_.values[input].buffer) ? step.writes : step.reads,
               input);
    });
    if (launch.once) step.reason += ", in the first iteration only";
    if (launch.reuses_input) step.reason += ", in place if it can";
    for (const auto& [placed, lod] : launch.lods) AddRange(step.reads, layout_.lod(lod));
    for (const std::vector<PlacedId>& ids : launch.outputs) {
      for (const PlacedId placed : ids) {
        if (!step.view) AddRange(step.writes, placed);
      }
    }
    if (step.kind == Kind::kCommunicate) {
      ForEachPlacedInput(launch, Use::kData, [&](PlacedId placed) {
        step.bytes += layout_.BytesOf(placed);
        step.bytes_complete &= run_.operands[placed].shape.known();
      });
    }
    if (node.body == nullptr) return step;
    const Routine& inner = routine_.BodyOf(node);
    PlanReport body =
        Describer(inner, InferWithoutRunning(inner, {}, {}), PlacesOfBodyFeeds(launch)).Run();
    step.body_handed = std::move(body.handed);
    step.body = std::move(body.steps);
    report_.prepare.insert(report_.prepare.end(), body.prepare.begin(), body.prepare.end());
    report_.reduced_weights.insert(report_.reduced_weights.end(), body.reduced_weights.begin(),
                                   body.reduced_weights.end());
    for (const auto& [place, bytes] : body.peak_bytes) report_.peak_bytes[place] += bytes;
    for (const auto& [place, bytes] : body.weight_bytes) report_.weight_bytes[place] += bytes;
    report_.sizes_complete &= body.sizes_complete;
    return step;
  }

  StepReport DescribeStaging(const Transfer& transfer) const {
    StepReport step = CopyStep(CPUPlace(), CUDAPinnedPlace());
    const auto write = [&](const Layout::Site& site) {
      AddRange(step.writes, {transfer.host_buffer, site.offset, site.bytes});
    };
    for (const Transfer::Member& member : transfer.members) {
      const Layout::Site& site = layout_.buffer(schedule_.values[member.to].buffer);
      if (member.written_in_place || site.skipped) continue;
      Carry(step, member.from);
      AddRange(step.reads, member.from);
      write(site);
    }
    CarryLoDs(step, transfer);
    for (const LoDId lod : transfer.lods) {
      if (!layout_.lod(lod).skipped) write(layout_.lod(lod));
    }
    return step;
  }

  StepReport DescribeUpload(const Transfer& transfer) const {
    StepReport step = CopyStep(CUDAPinnedPlace(), schedule_.buffers[transfer.device_buffer].place);
    for (const Transfer::Member& member : transfer.members) {
      if (!layout_.buffer(schedule_.values[member.to].buffer).resident) Carry(step, member.to);
    }
    CarryLoDs(step, transfer);
    AddRange(step.reads, {transfer.host_buffer, 0, layout_.transfer_bytes(transfer)});
    AddRange(step.writes,
             {transfer.device_buffer, 0, layout_.buffer(transfer.device_buffer).bytes});
    return step;
  }

  // Results leave pinned memory, which is scarce, before the caller gets them.
  void AddCollection() {
    StepReport step = CopyStep(CUDAPinnedPlace(), CPUPlace());
    step.segment = segment_;
    for (const PlacedId placed : schedule_.results) {
      if (schedule_.BufferOf(placed).place != CUDAPinnedPlace()) continue;
      Carry(step, placed);
      AddRange(step.reads, placed);
    }
    report_.peak_bytes[CPUPlace()] += step.bytes;
    if (!step.values.empty()) report_.steps.push_back(std::move(step));
  }

  void AddVariables() {
    for (const PlacedId placed : schedule_.values.ids()) {
      const Value& value = *schedule_.values[placed].value;
      const Operand& type = run_.operands[placed];
      report_.sizes_complete &= type.shape.known();
      report_.variables.push_back({{.name = value.name,
                                    .dtype = type.dtype,
                                    .shape = type.shape,
                                    .lod_level = type.lod.levels(),
                                    .persistable = IsPrepared(value)},
                                   schedule_.BufferOf(placed).place,
                                   WhyThere(placed),
                                   layout_.BytesOf(placed)});
    }
  }

  std::string WhyThere(PlacedId placed) const {
    const Value& value = *schedule_.values[placed].value;
    const Place place = schedule_.BufferOf(placed).place;
    if (schedule_.values[placed].shape_only && !schedule_.values[placed].held)
      return "only its shape is read";
    if (layout_.buffer(schedule_.values[placed].buffer).resident) return "there already";
    if (state_.contains(schedule_.values[placed].buffer)) return "updated there, in place";
    if (IsPrepared(value)) return place.is_gpu() ? "read there; uploaded once" : "read there";
    if (schedule_.values[placed].home != placed) return place.is_gpu() ? "uploaded" : "downloaded";
    if (!IsComputed(value)) return "fed";
    return Cat("written by ", value.producer->def->type,
               schedule_.BufferOf(placed).storage == Storage::kInTransfer && place.is_host()
                   ? ", ready for upload"
                   : "");
  }

  void Carry(StepReport& step, PlacedId placed) const {
    step.values.push_back(schedule_.values[placed].value->name);
    step.bytes += layout_.BytesOf(placed);
    step.bytes_complete &= run_.operands[schedule_.values[placed].home].shape.known();
  }

  void CarryLoDs(StepReport& step, const Transfer& transfer) const {
    for (const LoDId index : transfer.lods) {
      const PlacedId placed = schedule_.lods[index].home;
      if (layout_.lod(index).skipped && run_.operands[placed].lod.known()) continue;
      step.values.push_back(Cat("lod(", schedule_.values[placed].value->name, ")"));
      step.bytes += layout_.lod(index).bytes;
      step.bytes_complete &= run_.operands[placed].lod.known();
    }
  }

  static void ForEachPlacedInput(const Launch& launch, Use use,
                                 absl::FunctionRef<void(PlacedId)> visit) {
    for (size_t i = 0; i < launch.inputs.size(); ++i) {
      if (UseOf(*launch.node, i) != use) continue;
      for (const PlacedId placed : launch.inputs[i]) visit(placed);
    }
  }

  void AddInputRanges(Ranges& ranges, const Launch& launch, Use use) const {
    ForEachPlacedInput(launch, use, [&](PlacedId placed) { AddRange(ranges, placed); });
  }

  void AddRange(Ranges& ranges, PlacedId placed) const {
    const BufferId index = schedule_.values[placed].buffer;
    const Storage storage = schedule_.buffers[index].storage;
    if (gpu_tensors_.contains(index)) return AddRange(ranges, {index, 0, layout_.BytesOf(placed)});
    if (storage == Storage::kInTransfer) return AddRange(ranges, layout_.buffer(index));
    if ((storage == Storage::kGiven || storage == Storage::kFresh) && !state_.contains(index))
      return;
    // A view's size may be known when that of its buffer is not, which then has no room here.
    if (layout_.buffer(index).bytes == 0 && !state_.contains(index)) return;
    AddRange(ranges, {index, layout_.buffer(index).offset, layout_.BytesOf(placed)});
  }

  void AddRange(Ranges& ranges, const Layout::Site& site) const {
    if (!site.within || site.bytes == 0) return;
    const size_t begin = starts_[site.within] + site.offset;
    ranges.push_back({schedule_.buffers[site.within].place, begin, begin + site.bytes});
  }

  const Routine& routine_;
  const Schedule& schedule_;
  DryRun run_;
  Layout layout_;
  Table<Buffer, size_t> starts_;       // Of dedicated buffers and of state.
  std::set<BufferId> state_;           // The buffers that are updated in place.
  std::set<BufferId> gpu_tensors_;     // Those on a GPU that outlive a run or come from outside it.
  Table<Buffer, Place> given_places_;  // Where given tensors are expected to be.
  PlanReport report_;
  int segment_ = 0;
  Ranges inference_reads_;
};

}  // namespace

PlanReport Describe(const Routine& routine, absl::Span<const VarDesc> declared,
                    absl::Span<const std::optional<Tensor>> given) {
  std::vector<Place> places;
  for (const std::optional<Tensor>& feed : given)
    places.push_back(feed ? feed->place() : CPUPlace());
  return Describer(routine, InferWithoutRunning(routine, declared, given), places).Run();
}

}  // namespace lode::internal
