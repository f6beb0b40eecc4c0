#include "executor/compile/scheduler.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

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

// Each GPU has three streams. A turn of a GPU is: upload, launches, downloads. The host issues the
// steps in order, and waits only for a download whose bytes it is about to read.
class Scheduler {
 public:
  explicit Scheduler(const Graph& graph) : graph_(graph), homes_(graph.values().size(), -1) {}

  Schedule Run(bool share_memory) && {
    exported_.insert(graph_.fetches().begin(), graph_.fetches().end());
    for (const auto& [name, value] : graph_.scope_writes()) {
      if (!IsUpdate(*value)) exported_.insert(value);
    }
    for (const OrderedSegment& segment : OrderNodes(graph_)) AddSegment(segment);
    for (const Value* value : graph_.fetches()) plan_.results.push_back(HostSlot(*value));
    for (const auto& [name, value] : graph_.scope_writes()) {
      plan_.results.push_back(IsUpdate(*value) ? Home(*value) : HostSlot(*value));
    }
    for (const Value* feed : graph_.feeds()) plan_.feeds.push_back(homes_[feed->id]);
    // The call's memory is used again by a later call, so nothing may be left in a queue.
    AwaitGpus();
    if (!locked_) plan_.lock_step = std::ssize(plan_.steps);
    if (share_memory) {
      for (const auto& [old, next] : FindOverwrites(graph_)) {
        const int from = InputSlot(*old, Use::kData, next->producer->place);
        plan_.slots[Home(*next)].overwrites = from;
      }
    }
    return std::move(plan_);
  }

 private:
  struct Gpu {
    bool busy = false;  // The compute stream has work that the download stream has not waited for.
    int last_event = -1;  // Of the download stream.
    int needed = -1;      // The last event that the host is about to depend on,
    int awaited = -1;     // and the last that it has waited for.
  };

  void AddSegment(const OrderedSegment& ordered) {
    plan_.segments.emplace_back();
    for (const Node* node : ordered.early) NoteHostReads(*node, Use::kData);
    for (const Node* node : ordered.nodes) NoteHostReads(*node, Use::kHost);
    AwaitNeededDownloads();
    Emit(Step::Kind::kBegin, {}, segment());

    // A node may need the shape of one that runs in a later turn, so all slots come first.
    const std::unordered_set<const Node*> early(ordered.early.begin(), ordered.early.end());
    for (const Node* node : ordered.nodes) DeclareLaunch(*node, early.contains(node));
    for (const Node* node : ordered.early) AddLaunch(*node);
    AddTurns(ordered.turns);
    if (ordered.updates.empty()) return;

    // The wait puts every reader of the old values first, and brings out what kernels found wrong.
    AwaitGpus();
    plan_.lock_step = std::ssize(plan_.steps);
    Emit(Step::Kind::kLock, {}, 0);
    locked_ = true;
    AddTurns(ordered.updates);
  }

  void AddTurns(const Turns& turns) {
    for (const auto& [turn, nodes] : turns) {
      if (turn.second.is_gpu()) {
        AddGpuTurn(turn.second, nodes);
        continue;
      }
      for (const Node* node : nodes) NoteHostReads(*node, Use::kData);
      AwaitNeededDownloads();
      for (const Node* node : nodes) AddLaunch(*node);
    }
  }

  void AddGpuTurn(Place gpu, const Nodes& nodes) {
    AddUpload(gpu, nodes);
    for (const Node* node : nodes) AddLaunch(*node);
    for (const Node* node : nodes) gpus_[gpu.index].busy |= !node->def->traits.view;
    AddDownloads(gpu, nodes);
  }

  void AddUpload(Place gpu, const Nodes& nodes) {
    Pack pack = {};
    for (const Node* node : nodes) {
      ForEachInput(*node, [&](const Value& input, Use use) {
        if (use != Use::kData || IsPrepared(input) || FindSlot(input, gpu) >= 0) return;
        const int from = HostSlot(input);
        Buffer& source = plan_.buffers[plan_.slots[from].buffer];
        const bool in_place = source.storage == Storage::kArena && source.segment == segment();
        if (in_place) source = {Storage::kPacked, CUDAPinnedPlace(), source.slot, segment()};
        pack.members.push_back({from, AddCopy(input, gpu, Storage::kPacked), in_place});
      });
      ForEachLoDUser(*node, [&](const Value& value, auto...) {
        const auto [lod, is_new] = lods_.try_emplace({value.id, gpu}, plan_.lods.size());
        if (!is_new) return;
        plan_.lods.push_back(Home(value));
        pack.lods.push_back(lod->second);
      });
    }
    if (pack.members.empty() && pack.lods.empty()) return;
    pack.host_block = AddBuffer(Storage::kBlock, CUDAPinnedPlace(), -1);
    pack.device_block = AddBuffer(Storage::kBlock, gpu, -1);
    const int index = std::ssize(plan_.packs);
    const bool staged = !pack.lods.empty() ||
                        std::any_of(pack.members.begin(), pack.members.end(),
                                    [](const auto& member) { return !member.written_in_place; });
    plan_.packs.push_back(std::move(pack));
    plan_.segments.back().packs.push_back(index);

    AwaitNeededDownloads();
    if (staged) Emit(Step::Kind::kStage, {}, index);
    Emit(Step::Kind::kUpload, {Lane::kUpload, gpu.index}, index);
    Emit(Step::Kind::kWait, {Lane::kCompute, gpu.index}, Record({Lane::kUpload, gpu.index}));
    gpus_[gpu.index].busy = true;
  }

  void AddDownloads(Place gpu, const Nodes& nodes) {
    std::vector<int> slots;
    for (const Node* node : nodes) {
      ForEachOutput(*node, [&](const Value& output) {
        if (exported_.contains(&output) || IsNeededOff(output, gpu)) {
          slots.push_back(AddCopy(output, CUDAPinnedPlace(), Storage::kBlock));
        }
      });
    }
    if (!slots.empty()) Download(gpu.index, slots);
  }

  // All the events that the host waits for are on the download stream, so each covers the earlier.
  void Download(int gpu, const std::vector<int>& slots) {
    const StreamId stream = {Lane::kDownload, gpu};
    if (std::exchange(gpus_[gpu].busy, false))
      Emit(Step::Kind::kWait, stream, Record({Lane::kCompute, gpu}));
    for (const int slot : slots) Emit(Step::Kind::kDownload, stream, slot);
    const int event = gpus_[gpu].last_event = Record(stream);
    for (const int slot : slots) arrivals_[slot] = event;
  }

  void DeclareLaunch(const Node& node, bool early) {
    launch_of_[&node] = std::ssize(plan_.launches);
    plan_.segments.back().launches.push_back(launch_of_[&node]);
    Launch& launch = plan_.launches.emplace_back(Launch{&node, early});
    const Storage storage = node.def->traits.control ? Storage::kGiven
                            : early                  ? Storage::kBlock
                                                     : Storage::kArena;
    for (const std::vector<Value*>& values : node.outputs) {
      std::vector<int>& slots = launch.outputs.emplace_back();
      for (const Value* value : values) {
        const int slot = homes_[value->id] = std::ssize(plan_.slots);
        const bool is_view = node.def->traits.view && value == node.output();
        plan_.slots.push_back({value, is_view ? -1 : AddBuffer(storage, node.place, slot), slot});
        slots.push_back(slot);
      }
    }
    if (storage != Storage::kArena || graph_.scope_writes().empty()) return;
    ForEachUpdate(node, [&](const Value&, const Value& next) {
      Buffer& buffer = plan_.buffers[plan_.slots[Home(next)].buffer];
      buffer.storage = Storage::kFresh;
      buffer.last_step = Buffer::kForever;
    });
  }

  void AddLaunch(const Node& node) {
    const int index = launch_of_[&node];
    Launch& launch = plan_.launches[index];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      std::vector<int>& slots = launch.inputs.emplace_back();
      for (const Value* value : node.inputs[i]) {
        const int slot = InputSlot(*value, UseOf(node.def->inputs[i]), node.place);
        if (plan_.slots[slot].home != slot) launch.copied_inputs.push_back(slot);
        slots.push_back(slot);
      }
    }
    ForEachOutput(node, [&](const Value& output) { plan_.slots[Home(output)].late = locked_; });
    if (node.def->traits.view) {
      plan_.slots[launch.outputs[0][0]].buffer = plan_.slots[launch.inputs[0][0]].buffer;
    }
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

  int InputSlot(const Value& value, Use use, Place place) {
    if (use == Use::kShape) return Home(value);
    if (use == Use::kHost || place.is_host()) return HostSlot(value);
    if (const int slot = FindSlot(value, place); slot >= 0) return slot;
    return copies_[{value.id, place}] = AddGiven(value, place);
  }

  int Home(const Value& value) {
    int& home = homes_[value.id];
    if (home >= 0) return home;
    home = AddGiven(value, CPUPlace());
    plan_.slots[home].shape_only = true;
    return home;
  }

  // Also notes that the host needs the value's download, if it has one.
  int HostSlot(const Value& value) {
    if (!IsComputed(value) || value.producer->place.is_host()) {
      const int home = Home(value);
      plan_.slots[home].shape_only = false;
      return home;
    }
    const int slot = copies_.at({value.id, CUDAPinnedPlace()});
    int& needed = gpus_[value.producer->place.index].needed;
    needed = std::max(needed, arrivals_.at(slot));
    return slot;
  }

  // Or -1.
  int FindSlot(const Value& value, Place gpu) const {
    if (IsComputed(value) && value.producer->place == gpu) return homes_[value.id];
    const auto copy = copies_.find({value.id, gpu});
    return copy == copies_.end() ? -1 : copy->second;
  }

  void NoteHostReads(const Node& node, Use wanted) {
    ForEachInput(node, [&](const Value& input, Use use) {
      if (use == wanted && IsComputed(input) && input.producer->place.is_gpu()) HostSlot(input);
    });
  }

  void AwaitNeededDownloads() {
    for (auto& [index, gpu] : gpus_) {
      if (gpu.needed > gpu.awaited) Emit(Step::Kind::kWait, {}, gpu.awaited = gpu.needed);
    }
  }

  void AwaitGpus() {
    for (auto& [index, gpu] : gpus_) {
      if (gpu.busy) Download(index, {});
      gpu.needed = gpu.last_event;
    }
    AwaitNeededDownloads();
  }

  int AddGiven(const Value& value, Place place) {
    const int slot = std::ssize(plan_.slots);
    plan_.slots.push_back({&value, AddBuffer(Storage::kGiven, place, slot), slot});
    plan_.buffers.back().last_step = Buffer::kForever;
    if (IsPrepared(value)) plan_.prepared.push_back(slot);
    return slot;
  }

  int AddCopy(const Value& value, Place place, Storage storage) {
    const int home = Home(value);
    const int slot = copies_[{value.id, place}] = std::ssize(plan_.slots);
    plan_.slots.push_back({&value, AddBuffer(storage, place, slot), home});
    plan_.slots.back().late = locked_;
    return slot;
  }

  int AddBuffer(Storage storage, Place place, int slot) {
    plan_.buffers.push_back({storage, place, slot, segment()});
    return std::ssize(plan_.buffers) - 1;
  }

  int Record(StreamId stream) {
    plan_.events.push_back(stream.gpu);
    const int event = std::ssize(plan_.events) - 1;
    Emit(Step::Kind::kRecord, stream, event);
    return event;
  }

  void Emit(Step::Kind kind, StreamId stream, int index) {
    plan_.steps.push_back({kind, stream, index});
    if (stream.lane != Lane::kHost && !locked_) plan_.first_closing_step = std::ssize(plan_.steps);
  }

  int segment() const { return std::ssize(plan_.segments) - 1; }

  const Graph& graph_;
  Schedule plan_;
  std::vector<int> homes_;                       // By value.
  std::map<std::pair<int, Place>, int> copies_;  // Slots, by value and place.
  std::map<std::pair<int, Place>, int> lods_;
  std::unordered_map<int, int> arrivals_;  // The event that follows each slot's download.
  std::unordered_map<const Node*, int> launch_of_;
  std::map<int, Gpu> gpus_;
  std::unordered_set<const Value*> exported_;  // From the host. Updated state stays where it is.
  bool locked_ = false;
};

}  // namespace

Schedule ScheduleGraph(const Graph& graph, bool share_memory) {
  Schedule schedule = Scheduler(graph).Run(share_memory);
  AssignStorage(schedule, share_memory);
  return schedule;
}

}  // namespace lode::internal
