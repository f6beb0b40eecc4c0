// Public API: a plan as data, to print or to check.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <map>
#include <string>
#include <vector>

#include "framework/device/place.h"
#include "framework/program/program.h"

namespace lode {

// Some bytes of a call's working memory on one place.
struct ByteRange {
  Place place;
  size_t begin;
  size_t end;
};

struct StepReport {
  enum class Kind {
    kLaunch,
    kCopy,
    kRecord,
    kWait,
    kCommunicate,  // A launch that all the ranks of a job make together.
    kLock,         // Of the scope, to the end of the call. `values` may be updated in place.
  };

  Kind kind = Kind::kLaunch;
  // "host", or such as "gpu:0 compute", "gpu:0 upload" and "gpu:0 download". The host issues the
  // steps in order; a stream carries out its own in order, some time after they are issued.
  std::string stream;
  // All the shapes of a segment are inferred, and its memory laid out, before any of it runs.
  int segment = 0;

  // A launch.
  std::vector<std::string> ops;  // The program's ops that it carries out; several if fused.
  std::string kernel;
  bool view = false;  // Only relabels its input.
  Place place;
  std::string reason;
  std::vector<std::string> inputs;
  std::vector<StepReport> body;        // Of a loop or a branch, which has memory of its own.
  std::vector<ByteRange> body_handed;  // The body's PlanReport::handed.

  // What a launch writes, or what a copy carries in its one transfer. Offsets are "lod(<name>)".
  std::vector<std::string> values;

  // A copy.
  Place from;
  Place to;
  size_t bytes = 0;            // Also what a communication reads.
  bool bytes_complete = true;  // False if `bytes` leaves out values whose sizes follow from data.

  // A record or a wait.
  int event = -1;

  // Of working memory, state that is updated in place, and feeds and results on a GPU. Not of
  // weights, nor of feeds and results on the host.
  std::vector<ByteRange> reads;
  std::vector<ByteRange> writes;
  std::vector<ByteRange> inference_reads;  // By the host, before it issues a segment's first step.
};

// A variable that lives on two places has two of these.
struct VariableReport {
  VarDesc var;
  Place place;
  std::string reason;
  size_t bytes = 0;
};

struct PlanReport {
  // Folding, packing and uploading of weights: done before the first call, and when one changes.
  std::vector<StepReport> prepare;
  std::vector<StepReport> steps;
  std::vector<VariableReport> variables;
  // The feeds and results on a GPU, which the caller may touch before the steps and after them.
  std::vector<ByteRange> handed;
  std::vector<std::string> passes;  // Those that changed the program, in the order they ran.
  // Those that the option `precision` lowered, which name their layers.
  std::vector<std::string> reduced_weights;
  std::vector<std::string> warnings;  // Guards, or a precision, that were not met.

  std::map<Place, size_t> peak_bytes;    // One call's arena and results, without kernels' scratch.
  std::map<Place, size_t> weight_bytes;  // What the steps read of weights and their prepared forms.
  // False if some sizes follow from data, so that the figures leave those values out.
  bool sizes_complete = true;
};

// Such as "12.3 kB". If the count is not `complete`, "at least 12.3 kB" or "size unknown".
std::string ReadableBytes(double bytes, bool complete = true);

const char* StepKindName(StepReport::Kind kind);  // Such as "launch" or "copy".

// A readable listing.
std::ostream& operator<<(std::ostream& out, const PlanReport& report);

}  // namespace lode
