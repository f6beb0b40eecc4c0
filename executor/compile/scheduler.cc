#include "executor/compile/scheduler.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include <set>
#include "executor/compile/given_tensors.h"
#include "executor/compile/lifetimes.h"
#include "executor/compile/order.h"
#include "executor/compile/updates.h"
#include "executor/compile/uses.h"

namespace lode::internal {
namespace {

using Storage = Buffer::Storage;
using Nodes = std::vector<const Node*>;

// Whether the host, or another GPU, needs the elements of a value that `gpu` computes, in
// order to run a node.
bool IsNeededOff(const Value& value, Place gpu) {
  bool needed = false;
  for (const Node* reader : value.readers) {
    ForEachInput(*reader, [&](const Value& input, Use use) {
      needed |=
          &input == &value && (use == Use::kHost || (use == Use::kData && reader->place != gpu));
    });
  }
  return needed;
}

// Each GPU has three streams. A phase of a GPU is: upload, launches, downloads. The host issues the
// steps in order, and waits only for a download whose bytes it is about to read.
class Scheduler {
 public:
  explicit Scheduler(const Graph& graph) : graph_(graph), homes_(graph.values().size()) {}

  Schedule Run(const ScheduleOptions& options) && {
    is_body_ = options.is_body;
    std::vector<const Value*> results(graph_.fetches().begin(), graph_.fetches().end());
    plan_.may_stay = options.may_stay;
    for (const auto& [name, value] : graph_.scope_writes()) {
      results.push_back(value);
      plan_.may_stay.push_back(IsUpdate(*value));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (!plan_.may_stay[i]) downloaded_results_.insert(results[i]);
    }
    for (const OrderedSegment& segment : OrderNodes(graph_)) AddSegment(segment);
    for (size_t i = 0; i < results.size(); ++i) {
      plan_.results.push_back(plan_.may_stay[i] ? Held(*results[i]) : OnHost(*results[i]));
    }
    for (const Value* feed : graph_.feeds()) plan_.feeds.push_back(homes_[feed->id]);
    // The run's memory is used again by a later run, so nothing may be left in a queue.
    AwaitGpus();
    if (!locked_) plan_.lock_step = std::ssize(plan_.steps);
    if (options.share_memory) {
      for (const auto& [old, next] : FindOverwrites(graph_)) {
        const PlacedId from = PlacedInput(*old, Use::kData, next->producer->place);
        plan_.values[Home(*next)].overwrites = from;
      }
    }
    return std::move(plan_);
  }

 private:
  struct Gpu {
    bool busy = false;   // The compute stream has work that the download stream has not waited for.
    EventId last_event;  // The last one on the download stream.
    EventId needed;      // The last event that the host is about to depend on.
    EventId awaited;     // The last event that it has waited for.
  };

  void AddSegment(const OrderedSegment& ordered) {
    plan_.segments.emplace_back();
    for (const Node* node : ordered.early) NoteHostReads(*node, Use::kData);
    for (const Node* node : ordered.nodes) NoteHostReads(*node, Use::kHost);
    AwaitNeededDownloads();
    EmitStep(Step::Kind::kBegin, {}, segment());

    // A node may need the shape of one that runs in a later phase, so all placed values come first.
    const std::unordered_set<const Node*> early(ordered.early.begin(), ordered.early.end());
    for (const Node* node : ordered.nodes) DeclareLaunch(*node, early.contains(node));
    for (const Node* node : ordered.early) AddLaunch(*node);
    AddPhases(ordered.phases);
    if (ordered.updates.empty()) return;

    // The wait puts every reader of the old values first, and brings out what kernels found wrong.
    AwaitGpus();
    plan_.lock_step = std::ssize(plan_.steps);
    EmitStep(Step::Kind::kLock, {}, 0);
    locked_ = true;
    AddPhases(ordered.updates);
  }

  void AddPhases(const Phases& phases) {
    for (const auto& [phase, nodes] : phases) {
      if (phase.second.is_gpu()) {
        AddGpuPhase(phase.second, nodes);
        continue;
      }
      for (const Node* node : nodes) NoteHostReads(*node, Use::kData);
      AwaitNeededDownloads();
      for (const Node* node : nodes) AddLaunch(*node);
    }
  }

  void AddGpuPhase(Place gpu, const Nodes& nodes) {
    AddUpload(gpu, nodes);
    for (const Node* node : nodes) AddLaunch(*node);
    for (const Node* node : nodes) gpus_[gpu.index].busy |= !node->def->traits.view;
    AddDownloads(gpu, nodes);
  }

  void AddUpload(Place gpu, const Nodes& nodes) {
    Transfer transfer = {};
    for (const Node* node : nodes) {
      ForEachInput(*node, [&](const Value& input, Use use) {
        if (use != Use::kData || IsPrepared(input) || FindOnGpu(input, gpu)) return;
        const PlacedId from = OnHost(input);
        Buffer& source = plan_.buffers[plan_.values[from].buffer];
        const bool in_place = source.storage == Storage::kArena && source.segment == segment();
        if (in_place) source = {Storage::kInTransfer, CUDAPinnedPlace(), source.owner, segment()};
        transfer.members.push_back({from, AddCopy(input, gpu, Storage::kInTransfer), in_place});
      });
      ForEachLoDUser(*node, [&](const Value& value, auto...) {
        const auto [lod, is_new] = lods_.try_emplace({value.id, gpu}, plan_.lods.next_id());
        if (!is_new) return;
        plan_.lods.Add({Home(value)});
        transfer.lods.push_back(lod->second);
      });
    }
    if (transfer.members.empty() && transfer.lods.empty()) return;
    transfer.host_buffer = AddBuffer(Storage::kDedicated, CUDAPinnedPlace(), {});
    transfer.device_buffer = AddBuffer(Storage::kDedicated, gpu, {});
    const bool staged = !transfer.lods.empty() ||
                        std::any_of(transfer.members.begin(), transfer.members.end(),
                                    [](const auto& member) { return !member.written_in_place; });
    const TransferId index = plan_.transfers.Add(std::move(transfer));
    plan_.segments.back().transfers.push_back(index);

    AwaitNeededDownloads();
    if (staged) Emit(Step::Kind::kStage, {}, index);
    Emit(Step::Kind::kUpload, {Lane::kUpload, gpu.index}, index);
    Emit(Step::Kind::kWait, {Lane::kCompute, gpu.index}, Record({Lane::kUpload, gpu.index}));
    gpus_[gpu.index].busy = true;
  }

  void AddDownloads(Place gpu, const Nodes& nodes) {
    std::vector<PlacedId> ids;
    for (const Node* node : nodes) {
      ForEachOutput(*node, [&](const Value& output) {
        if (downloaded_results_.contains(&output) || IsNeededOff(output, gpu)) {
          ids.push_back(AddCopy(output, CUDAPinnedPlace(), Storage::kDedicated));
        }
      });
    }
    if (!ids.empty()) Download(gpu.index, ids);
  }

  // All the events that the host waits for are on the download stream, so each covers the earlier.
  void Download(int gpu, const std::vector<PlacedId>& ids) {
    const StreamId stream = {Lane::kDownload, gpu};
    if (std::exchange(gpus_[gpu].busy, false))
      Emit(Step::Kind::kWait, stream, Record({Lane::kCompute, gpu}));
    for (const PlacedId placed : ids) Emit(Step::Kind::kDownload, stream, placed);
    const EventId event = gpus_[gpu].last_event = Record(stream);
    for (const PlacedId placed : ids) arrivals_[placed] = event;
  }

  void DeclareLaunch(const Node& node, bool early) {
    launch_of_[&node] = plan_.launches.Add({&node, early});
    plan_.segments.back().launches.push_back(launch_of_[&node]);
    Launch& launch = plan_.launches.back();
    ForEachOutput(node, [&](const Value& output) {
      launch.once |= output.invariant && !early && !node.def->traits.view;
    });
    const Storage storage = node.def->traits.control ? Storage::kGiven
                            : early || launch.once   ? Storage::kDedicated
                                                     : Storage::kArena;
    for (const std::vector<Value*>& values : node.outputs) {
      std::vector<PlacedId>& ids = launch.outputs.emplace_back();
      for (const Value* value : values) {
        const PlacedId placed = homes_[value->id] = plan_.values.next_id();
        const bool is_view = node.def->traits.view && value == node.output();
        plan_.values.Add(
            {value, is_view ? BufferId() : AddBuffer(storage, node.place, placed), placed});
        ids.push_back(placed);
      }
    }
    if (storage != Storage::kArena || graph_.scope_writes().empty()) return;
    ForEachUpdate(node, [&](const Value&, const Value& next) {
      Buffer& buffer = plan_.buffers[plan_.values[Home(next)].buffer];
      buffer.storage = Storage::kFresh;
      buffer.last_step = Buffer::kForever;
    });
  }

  void AddLaunch(const Node& node) {
    const LaunchId index = launch_of_[&node];
    Launch& launch = plan_.launches[index];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      std::vector<PlacedId>& ids = launch.inputs.emplace_back();
      for (const Value* value : node.inputs[i]) {
        const PlacedId placed = PlacedInput(*value, UseOf(node, i), node.place);
        if (plan_.values[placed].home != placed) launch.copied_inputs.push_back(placed);
        ids.push_back(placed);
      }
    }
    ForEachOutput(node, [&](const Value& output) { plan_.values[Home(output)].late = locked_; });
    if (node.def->traits.view) {
      plan_.values[launch.outputs[0][0]].buffer = plan_.values[launch.inputs[0][0]].buffer;
    }
    if (node.def->traits.control) AwaitGpusFor(node);
    if (node.place.is_host()) return Emit(Step::Kind::kLaunch, {}, index);
    ForEachLoDUser(node, [&](const Value& value, bool is_input, size_t list, size_t position) {
      launch.lods.emplace_back((is_input ? launch.inputs : launch.outputs)[list][position],
                               lods_.at({value.id, node.place}));
    });
    Emit(Step::Kind::kLaunch, {Lane::kCompute, node.place.index}, index);
  }

  // Visits the values whose offsets a GPU kernel reads.
  template <class Visitor>
  static void ForEachLoDUser(const Node& node, Visitor&& visit) {
    for (const bool is_input : {true, false}) {
      const Node::Slots& lists = is_input ? node.inputs : node.outputs;
      for (size_t i = 0; i < lists.size(); ++i) {
        if (!(is_input ? node.def->inputs : node.def->outputs)[i].reads_lod) continue;
        for (size_t k = 0; k < lists[i].size(); ++k) visit(*lists[i][k], is_input, i, k);
      }
    }
  }

  PlacedId PlacedInput(const Value& value, Use use, Place place) {
    if (use == Use::kShape) return Home(value);
    if (use == Use::kHeld) return Held(value);
    if (use == Use::kHost || place.is_host()) return OnHost(value);
    if (const PlacedId placed = FindOnGpu(value, place); placed) return placed;
    return copies_[{value.id, place}] = AddGiven(value, place);
  }

  PlacedId Home(const Value& value) {
    PlacedId& home = homes_[value.id];
    if (home) return home;
    home = AddGiven(value, CPUPlace());
    plan_.values[home].shape_only = true;
    return home;
  }

  PlacedId Held(const Value& value) {
    const PlacedId home = Home(value);
    plan_.values[home].held = true;
    return home;
  }

  // Also notes that the host needs the value's download, if it has one.
  PlacedId OnHost(const Value& value) {
    if (!IsComputed(value) || value.producer->place.is_host()) {
      const PlacedId home = Home(value);
      plan_.values[home].shape_only = false;
      return home;
    }
    const PlacedId placed = copies_.at({value.id, CUDAPinnedPlace()});
    EventId& needed = gpus_[value.producer->place.index].needed;
    needed = std::max(needed, arrivals_.at(placed));
    return placed;
  }

  // Gives none if the value is neither computed on the GPU nor copied there yet.
  PlacedId FindOnGpu(const Value& value, Place gpu) const {
    if (IsComputed(value) && value.producer->place == gpu) return homes_[value.id];
    const auto copy = copies_.find({value.id, gpu});
    return copy == copies_.end() ? PlacedId() : copy->second;
  }

  void NoteHostReads(const Node& node, Use wanted) {
    ForEachInput(node, [&](const Value& input, Use use) {
      if (use == wanted && IsComputed(input) && input.producer->place.is_gpu()) OnHost(input);
    });
  }

  void AwaitNeededDownloads() {
    for (auto& [index, gpu] : gpus_) {
      if (gpu.needed > gpu.awaited) Emit(Step::Kind::kWait, {}, gpu.awaited = gpu.needed);
    }
  }

  void AwaitGpus(const std::set<int>& indices) {
    for (const int index : indices) {
      Gpu& gpu = gpus_[index];
      if (gpu.busy) Download(index, {});
      gpu.needed = gpu.last_event;
    }
    AwaitNeededDownloads();
  }

  void AwaitGpus() {
    std::set<int> indices;
    for (const auto& [index, gpu] : gpus_) indices.insert(index);
    AwaitGpus(indices);
  }

  // A tensor that a control op holds is always complete, and no queued work uses it, so it can be
  // copied or freed at any time. A body finds its parent's streams idle, and leaves them so.
  void AwaitGpusFor(const Node& control) {
    if (control.body != nullptr && HasGpuNodes(*control.body)) return AwaitGpus();
    std::set<int> indices;
    ForEachInput(control, [&](const Value& input, Use use) {
      if (use == Use::kHeld && IsComputed(input) && input.producer->place.is_gpu())
        indices.insert(input.producer->place.index);
    });
    AwaitGpus(indices);
  }

  PlacedId AddGiven(const Value& value, Place place) {
    const PlacedId placed = plan_.values.next_id();
    plan_.values.Add({&value, AddBuffer(Storage::kGiven, place, placed), placed});
    // A body lets go of a feed after its last use, so that the memory can be taken over.
    if (!is_body_ || IsPrepared(value)) plan_.buffers.back().last_step = Buffer::kForever;
    if (IsPrepared(value)) plan_.prepared.push_back(placed);
    return placed;
  }

  PlacedId AddCopy(const Value& value, Place place, Storage storage) {
    const PlacedId home = Home(value);
    const PlacedId placed = copies_[{value.id, place}] = plan_.values.next_id();
    plan_.values.Add({&value, AddBuffer(storage, place, placed), home});
    plan_.values.back().late = locked_;
    return placed;
  }

  BufferId AddBuffer(Storage storage, Place place, PlacedId placed) {
    return plan_.buffers.Add({storage, place, placed, segment()});
  }

  EventId Record(StreamId stream) {
    const EventId event = plan_.events.Add({stream.gpu});
    Emit(Step::Kind::kRecord, stream, event);
    return event;
  }

  template <class T>
  void Emit(Step::Kind kind, StreamId stream, Id<T> subject) {
    EmitStep(kind, stream, subject.index());
  }

  void EmitStep(Step::Kind kind, StreamId stream, int subject) {
    plan_.steps.push_back({kind, stream, subject});
    if (stream.lane != Lane::kHost && !locked_) plan_.first_closing_step = std::ssize(plan_.steps);
  }

  int segment() const { return std::ssize(plan_.segments) - 1; }

  const Graph& graph_;
  Schedule plan_;
  std::vector<PlacedId> homes_;                       // By value.
  std::map<std::pair<int, Place>, PlacedId> copies_;  // By value and place.
  std::map<std::pair<int, Place>, LoDId> lods_;
  std::map<PlacedId, EventId> arrivals_;  // The event that follows each placed value's download.
  std::unordered_map<const Node*, LaunchId> launch_of_;
  std::map<int, Gpu> gpus_;
  std::unordered_set<const Value*> downloaded_results_;
  bool is_body_ = false;
  bool locked_ = false;
};

}  // namespace

Schedule ScheduleGraph(const Graph& graph, const ScheduleOptions& options) {
  Schedule schedule = Scheduler(graph).Run(options);
  FindLifetimes(schedule);
  NoteWhereGivenTensorsAreRead(schedule);
  if (options.is_body && options.share_memory) ReuseCarriedMemory(schedule);
  AssignStorage(schedule, options.share_memory);
  return schedule;
}

}  // namespace lode::internal
