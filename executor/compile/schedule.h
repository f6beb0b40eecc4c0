// What to do in a call, as data. Sizes and addresses are left to each call. Things refer to one
// another by their positions in the Schedule's lists.
#pragma once

#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "framework/base/status.h"
#include "framework/graph/graph.h"

namespace lode::internal {

// A value on one place. A call has an Operand for each.
struct Slot {
  const Value* value;
  int buffer;
  int home;                 // The slot that this is a copy of, and takes its shape from; or itself.
  bool shape_only = false;  // Of a prepared value whose elements are not read on this place.
  bool late = false;        // Written after the scope is locked.
  int overwrites = -1;  // The old value whose bytes an update takes, if nothing else holds them.
};

// The bytes of a slot and of its views.
struct Buffer {
  enum class Storage {
    kGiven,   // A tensor that exists already: a feed, a weight, the result of a control op.
    kArena,   // Shares its place's arena with other buffers of its segment.
    kBlock,   // Memory of its own, kept from call to call. All that a copy touches is in one.
    kFresh,   // Allocated just before it is written, so that it can be given away.
    kPacked,  // Part of a pack's block.
  };
  static constexpr int kForever = std::numeric_limits<int>::max();

  Storage storage;
  Place place;
  int slot = -1;  // None for the blocks of a pack.
  int segment = 0;
  int first_step = 0;
  int last_step = 0;
  int over = -1;          // The buffer that this one overwrites in place, if their sizes agree.
  bool recycled = false;  // Fresh, and kept for other values afterwards if nothing else holds it.
};

struct Launch {
  const Node* node;
  bool early = false;
  std::vector<std::vector<int>> inputs;  // Slots, arranged as the node's values are.
  std::vector<std::vector<int>> outputs;
  std::vector<int> copied_inputs;         // Those that are not at home.
  std::vector<std::pair<int, int>> lods;  // A slot, and which of the uploaded LoDs is its.
};

// What travels to a GPU in one transfer, laid out alike in a pinned block and a device block.
struct Pack {
  struct Member {
    int from;  // A host slot.
    int to;
    bool written_in_place;  // By a CPU kernel. Else it is staged by a copy.
  };

  int host_block;
  int device_block;
  std::vector<Member> members;
  std::vector<int> lods;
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
    kBegin,     // Infers the shapes of segment `index` and lays out its memory.
    kLaunch,    // Launch `index`.
    kStage,     // Fills the pinned block of pack `index`.
    kUpload,    // Pack `index`.
    kDownload,  // Into slot `index` from its home.
    kRecord,    // Event `index`.
    kWait,
    kLock,  // Of the scope. All before it has finished, and only final updates follow.
  };

  Kind kind;
  StreamId stream;
  int index;
  std::vector<int> releases;  // Given and fresh buffers that are of no use after it.
};

struct Segment {
  std::vector<int> launches;  // In the order to infer them.
  std::vector<int> packs;
  std::vector<int> arena_buffers;
  std::vector<int> blocks;  // Without those of early launches.
};

struct Schedule {
  std::vector<Slot> slots;
  std::vector<Buffer> buffers;
  std::vector<Launch> launches;
  std::vector<Pack> packs;
  std::vector<int> lods;    // The home slot of each LoD that is uploaded.
  std::vector<int> events;  // The GPU of each.
  std::vector<Segment> segments;
  std::vector<Step> steps;
  // The steps from here to the lock give no GPU any more work.
  int first_closing_step = 0;
  int lock_step = 0;  // Or the number of steps, if there is none.

  std::vector<int> feeds;     // A slot for each of the graph's feeds, or -1 if it is not needed.
  std::vector<int> prepared;  // The slots of weights, constants and what is made of them.
  // The fetches, and then the writes to the scope. Host slots, but for what a GPU updates.
  std::vector<int> results;

  const Buffer& BufferOf(int slot) const { return buffers[slots[slot].buffer]; }
};

}  // namespace lode::internal
