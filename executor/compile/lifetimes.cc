#include "executor/compile/lifetimes.h"

#include <algorithm>

#include "executor/compile/uses.h"

namespace lode::internal {
namespace {

void LeaveArena(Buffer& buffer) {
  if (buffer.storage != Buffer::Storage::kArena) return;
  buffer.storage = buffer.place.is_gpu() ? Buffer::Storage::kDedicated : Buffer::Storage::kFresh;
}

// For a buffer whose tensor outlives the step, or the run.
void GiveAway(Buffer& buffer) {
  LeaveArena(buffer);
  if (buffer.place.is_gpu() && buffer.storage == Buffer::Storage::kDedicated)
    buffer.storage = Buffer::Storage::kFresh;
}

void OverwriteDeadInput(Schedule& schedule, const Launch& launch) {
  if (!launch.node->def->traits.in_place || launch.node->def->traits.view) return;
  if (launch.inputs[0].empty() || launch.outputs[0].empty()) return;
  const BufferId over = schedule.values[launch.inputs[0][0]].buffer;
  const Buffer& input = schedule.buffers[over];
  Buffer& output = schedule.buffers[schedule.values[launch.outputs[0][0]].buffer];
  int uses = 0;
  for (const std::vector<PlacedId>& ids : launch.inputs) {
    for (const PlacedId placed : ids) uses += schedule.values[placed].buffer == over;
  }
  if (input.storage == Buffer::Storage::kArena && output.storage == Buffer::Storage::kArena &&
      input.place == output.place && input.last_step == output.first_step && uses == 1) {
    output.over = over;
  }
}

}  // namespace

void FindLifetimes(Schedule& schedule) {
  int now = 0;
  int segment = 0;
  const auto use = [&](PlacedId placed) -> Buffer& {
    Buffer& buffer = schedule.buffers[schedule.values[placed].buffer];
    buffer.last_step = std::max(buffer.last_step, now);
    if (buffer.segment != segment) LeaveArena(buffer);
    return buffer;
  };
  for (; now < std::ssize(schedule.steps); ++now) {
    const Step& step = schedule.steps[now];
    if (step.kind == Step::Kind::kBegin) segment = step.segment();
    if (step.kind == Step::Kind::kDownload) LeaveArena(use(schedule.values[step.download()].home));
    if (step.kind == Step::Kind::kStage) {
      for (const Transfer::Member& member : schedule.transfers[step.transfer()].members)
        use(member.from);
    }
    if (step.kind != Step::Kind::kLaunch) continue;
    const Launch& launch = schedule.launches[step.launch()];
    for (size_t i = 0; i < launch.inputs.size(); ++i) {
      if (UseOf(*launch.node, i) == Use::kShape) continue;
      for (const PlacedId placed : launch.inputs[i]) {
        Buffer& input = use(placed);
        if (launch.node->def->traits.control) GiveAway(input);
      }
    }
    for (const std::vector<PlacedId>& ids : launch.outputs) {
      for (const PlacedId placed : ids) {
        if (Buffer& output = use(placed); output.owner == placed) output.first_step = now;
      }
    }
  }
  now = Buffer::kForever;
  for (const PlacedId placed : schedule.results) GiveAway(use(placed));
}

void AssignStorage(Schedule& schedule, bool share_memory) {
  std::vector<bool> early(schedule.steps.size());
  for (size_t i = 0; i < early.size(); ++i) {
    const Step& step = schedule.steps[i];
    early[i] = step.kind == Step::Kind::kLaunch && schedule.launches[step.launch()].early;
  }
  for (const BufferId i : schedule.buffers.ids()) {
    Buffer& buffer = schedule.buffers[i];
    if (!share_memory) LeaveArena(buffer);
    Segment& segment = schedule.segments[buffer.segment];
    switch (buffer.storage) {
      case Buffer::Storage::kArena:
        segment.arena_buffers.push_back(i);
        break;
      case Buffer::Storage::kDedicated:
        if (!early[buffer.first_step]) segment.dedicated_buffers.push_back(i);
        break;
      case Buffer::Storage::kGiven:
      case Buffer::Storage::kFresh:
        if (buffer.last_step != Buffer::kForever) {
          schedule.steps[buffer.last_step].releases.push_back(i);
          buffer.recycled =
              share_memory && buffer.storage == Buffer::Storage::kFresh && buffer.place.is_host();
        }
        break;
      case Buffer::Storage::kInTransfer:
        break;
    }
  }
  for (Launch& launch : schedule.launches) {
    OverwriteDeadInput(schedule, launch);
    // An output that is given away is not there for the next iteration.
    for (const std::vector<PlacedId>& slot : launch.outputs) {
      for (const PlacedId output : slot)
        launch.once &= schedule.BufferOf(output).storage == Buffer::Storage::kDedicated;
    }
    // Spare allocations come in classes of size, and memory that was taken over belongs to none.
    if (launch.reuses_input)
      schedule.buffers[schedule.values[launch.outputs[0][0]].buffer].recycled = false;
  }
}

}  // namespace lode::internal
