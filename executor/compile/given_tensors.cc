#include "executor/compile/given_tensors.h"

#include <vector>

#include "executor/compile/uses.h"

namespace lode::internal {
namespace {

// Whether the launch is the last to need its first input, and can work in that input's memory.
bool CouldWorkInPlace(const Schedule& schedule, const Launch& launch, int step) {
  const Node& node = *launch.node;
  const bool in_place = node.def->traits.in_place && !node.def->traits.view;
  if ((!in_place && !node.Is("concat")) || launch.early) return false;
  if (launch.inputs[0].empty() || launch.outputs[0].empty()) return false;
  const BufferId input = schedule.values[launch.inputs[0][0]].buffer;
  int uses = 0;
  for (const std::vector<PlacedId>& slot : launch.inputs) {
    for (const PlacedId placed : slot) uses += schedule.values[placed].buffer == input;
  }
  return uses == 1 && schedule.buffers[input].last_step == step;
}

}  // namespace

void NoteWhereGivenTensorsAreRead(Schedule& schedule) {
  const auto buffer_of = [&](PlacedId placed) -> Buffer& {
    return schedule.buffers[schedule.values[placed].buffer];
  };
  for (const Launch& launch : schedule.launches) {
    const Node& node = *launch.node;
    for (size_t i = 0; i < launch.inputs.size(); ++i) {
      const Use use = UseOf(node, i);
      const bool reads = use == Use::kHost ||
                         (use == Use::kData && node.place.is_host() && !node.def->traits.view);
      for (const PlacedId input : launch.inputs[i]) buffer_of(input).read_on_host |= reads;
    }
  }
  for (const Transfer& transfer : schedule.transfers) {
    const Place gpu = schedule.buffers[transfer.device_buffer].place;
    for (const Transfer::Member& member : transfer.members) {
      Buffer& source = buffer_of(member.from);
      // A second GPU gets it through the host.
      source.read_on_host |= source.read_on_gpu.value_or(gpu) != gpu;
      source.read_on_gpu = source.read_on_gpu.value_or(gpu);
    }
  }
}

void ReuseCarriedMemory(Schedule& schedule) {
  using enum Buffer::Storage;
  const auto buffer_of = [&](PlacedId placed) { return schedule.values[placed].buffer; };
  // Those that may hold memory which came from outside.
  Table<Buffer, bool> carried(schedule.buffers.size());
  for (const BufferId id : schedule.buffers.ids())
    carried[id] = schedule.buffers[id].storage == kGiven;
  for (const Transfer& transfer : schedule.transfers) {
    for (const Transfer::Member& member : transfer.members)
      carried[buffer_of(member.to)] = schedule.BufferOf(member.from).storage == kGiven;
  }
  std::vector<LaunchId> candidates;
  for (int i = 0; i < std::ssize(schedule.steps); ++i) {
    const Step& step = schedule.steps[i];
    // A download runs on a stream of its own, so it may still be reading when a later kernel
    // writes.
    if (step.kind == Step::Kind::kDownload)
      carried[buffer_of(schedule.values[step.download()].home)] = false;
    if (step.kind != Step::Kind::kLaunch) continue;
    const Launch& launch = schedule.launches[step.launch()];
    if (!CouldWorkInPlace(schedule, launch, i) || !carried[buffer_of(launch.inputs[0][0])])
      continue;
    const Buffer::Storage storage = schedule.BufferOf(launch.outputs[0][0]).storage;
    if (storage != kArena && storage != kFresh) continue;
    carried[buffer_of(launch.outputs[0][0])] = true;
    candidates.push_back(step.launch());
  }
  // Only a chain that ends in a tensor of its own gains. The others are better off in the arena.
  for (auto id = candidates.rbegin(); id != candidates.rend(); ++id) {
    Launch& launch = schedule.launches[*id];
    if (schedule.BufferOf(launch.outputs[0][0]).storage != kFresh) continue;
    launch.reuses_input = true;
    Buffer& input = schedule.buffers[buffer_of(launch.inputs[0][0])];
    if (input.storage == kArena) input.storage = kFresh;
  }
}

}  // namespace lode::internal
