// What to do in a run, as data. Sizes and addresses are left to each run.
#pragma once

#include <limits>
#include <string>
#include <utility>
#include <vector>

#include <optional>
#include "executor/compile/id.h"
#include "framework/base/status.h"
#include "framework/graph/graph.h"

namespace lode::internal {

using PlacedId = Id<struct PlacedValue>;
using BufferId = Id<struct Buffer>;
using LaunchId = Id<struct Launch>;
using TransferId = Id<struct Transfer>;
using LoDId = Id<struct UploadedLoD>;
using EventId = Id<struct GpuEvent>;

// A value on one place. A run has an Operand for each.
struct PlacedValue {
  const Value* value;
  BufferId buffer;
  PlacedId home;            // The one that this is a copy of, and takes its shape from; or itself.
  bool shape_only = false;  // Set for a prepared value whose elements are not read on this place.
  bool held = false;        // A control op takes it as a whole tensor.
  bool late = false;        // It is written after the scope is locked.
  PlacedId overwrites =
      {};  // The old value whose bytes an update takes, if nothing else holds them.
};

// The bytes of a placed value and of its views.
struct Buffer {
  enum class Storage {
    kGiven,       // A tensor that exists already: a feed, a weight, the result of a control op.
    kArena,       // Shares its place's arena with other buffers of its segment.
    kDedicated,   // Memory of its own, kept from run to run. Whatever a copy touches has such
                  // memory.
    kFresh,       // Allocated just before it is written, so that it can be given away.
    kInTransfer,  // Part of one of a transfer's two buffers.
  };
  static constexpr int kForever = std::numeric_limits<int>::max();

  Storage storage;
  Place place;
  PlacedId owner = {};  // The two buffers of a transfer have none.
  int segment = 0;
  int first_step = 0;
  int last_step = 0;
  BufferId over = {};  // The buffer that this one overwrites in place, if their sizes agree.
  // A given tensor turns out to be on the host or on a GPU. These two say where it is needed, and
  // it is copied only if it is not there already.
  bool read_on_host = false;
  std::optional<Place> read_on_gpu = {};
  bool recycled = false;  // Fresh, and kept for other values afterwards if nothing else holds it.
};

struct Launch {
  const Node* node;
  bool early = false;
  std::vector<std::vector<PlacedId>> inputs;  // Arranged by slot, as the node's values are.
  std::vector<std::vector<PlacedId>> outputs;
  std::vector<PlacedId> copied_inputs;           // Those that are not at home.
  std::vector<std::pair<PlacedId, LoDId>> lods;  // The operands whose offsets the kernel reads.
  // In a body: the first output takes the first input's memory, if by then nothing else holds that.
  bool reuses_input = false;
  // In the body of a loop: its outputs stay as the first iteration left them.
  bool once = false;
};

// What travels to a GPU in one copy, laid out alike in a pinned buffer and a device buffer.
struct Transfer {
  struct Member {
    PlacedId from;  // On the host.
    PlacedId to;
    bool
        written_in_place;  // A CPU kernel writes it into the pinned buffer, so it needs no staging.
  };

  BufferId host_buffer;
  BufferId device_buffer;
  std::vector<Member> members;
  std::vector<LoDId> lods;
};

struct UploadedLoD {
  PlacedId home;  // The value whose offsets these are.
};

struct GpuEvent {
  int gpu;
};

enum class Lane { kHost, kCompute, kUpload, kDownload };

struct StreamId {
  Lane lane = Lane::kHost;
  int gpu = 0;
};

// Such as "host" or "gpu:0 upload".
inline std::string StreamName(StreamId stream) {
  if (stream.lane == Lane::kHost) return "host";
  return Cat(CUDAPlace(stream.gpu), stream.lane == Lane::kCompute  ? " compute"
                                    : stream.lane == Lane::kUpload ? " upload"
                                                                   : " download");
}

struct Step {
  enum class Kind {
    kBegin,     // Infers the shapes of segment() and lays out its memory.
    kLaunch,    // Runs launch().
    kStage,     // Fills the pinned buffer of transfer().
    kUpload,    // Copies transfer() to its GPU.
    kDownload,  // Fills download() from its home.
    kRecord,    // Records event() on the stream.
    kWait,      // Makes the stream wait for event().
    kLock,      // Locks the scope. All before it has finished, and only final updates follow.
  };

  int segment() const { return subject; }
  LaunchId launch() const { return LaunchId(subject); }
  TransferId transfer() const { return TransferId(subject); }
  PlacedId download() const { return PlacedId(subject); }
  EventId event() const { return EventId(subject); }

  Kind kind;
  StreamId stream;
  int subject;                     // Read it through the function that suits `kind`.
  std::vector<BufferId> releases;  // Given and fresh buffers that are of no use after this step.
};

struct Segment {
  std::vector<LaunchId> launches;  // In the order to infer them.
  std::vector<TransferId> transfers;
  std::vector<BufferId> arena_buffers;
  std::vector<BufferId> dedicated_buffers;  // Without those of early launches.
};

struct Schedule {
  Table<PlacedValue> values;
  Table<Buffer> buffers;
  Table<Launch> launches;
  Table<Transfer> transfers;
  Table<UploadedLoD> lods;
  Table<GpuEvent> events;
  std::vector<Segment> segments;
  std::vector<Step> steps;
  // The steps from here to the lock give no GPU any more work.
  int first_closing_step = 0;
  int lock_step = 0;  // If nothing is locked, this is the number of steps.

  std::vector<PlacedId> feeds;     // One for each of the graph's feeds; none if it is not needed.
  std::vector<PlacedId> prepared;  // Weights, constants and what is made of them.
  std::vector<PlacedId> results;   // The fetches, and then the writes to the scope.
  std::vector<bool> may_stay;      // For each result, whether it may be on a GPU.

  // Of a body: whether each iteration finds the same tensor in a feed, which it reads or hands on.
  bool IsInvariant(size_t feed) const {
    return feeds[feed] &&
           (feed >= results.size() || values[results[feed]].buffer == values[feeds[feed]].buffer);
  }

  const Buffer& BufferOf(PlacedId value) const { return buffers[values[value].buffer]; }
};

}  // namespace lode::internal
