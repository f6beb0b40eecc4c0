// Public API: loops over the steps of ragged batches, and beam search.
#pragma once

#include <cstdint>
#include <functional>

#include "ops/layers/control_flow.h"

namespace lode {

// Each of these has a row, or an outermost sequence, for every sequence that is still going.
struct Step {
  Vars inputs;
  Vars states;
  Vars contexts = {};  // What stays the same from step to step, such as an encoder's outputs.
};

struct StepResult {
  Vars outputs;
  Vars states;
};

using StepFunction = std::function<StepResult(const Step&)>;

// Runs `step` on each position of the ragged `batch.inputs`, which have the same outermost lengths,
// and gives its outputs as sequences of those lengths. `batch.states` are the first states. A
// sequence that has ended is left out of later steps. `step` is called once, while building.
Vars DynamicRnn(const Step& batch, const StepFunction& step, SourceLocation where = {});

struct BeamOptions {
  int64_t start_id;
  int64_t end_id;
  int64_t beam_size = 4;
  int64_t max_length = 100;  // Of a sentence, without the start.
};

// Both have two LoD levels: each source's sentences, best first, and each sentence's words. Those
// begin with the start id, and have the end id last unless they were cut short.
struct Sentences {
  Var ids;
  Var scores;  // The sum of the log-probabilities up to each word.
};

// There must be at least one of `states`, with a row for each source. The one input of `step` is
// the last word of each prefix, as [prefixes, 1] ids. Its one output is the log-probabilities of
// the next word, as [prefixes, words].
Sentences BeamSearch(const Vars& states, const Vars& contexts, const StepFunction& step,
                     const BeamOptions& options, SourceLocation where = {});

}  // namespace lode
