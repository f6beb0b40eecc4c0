// Public API: an embedding that is keyed by any 64-bit id, and grows as it trains. See
// docs/keyed-tables.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "framework/builder/program_builder.h"

namespace lode::nn {

// A key gets a row once training has seen it this often.
struct CountFilterEntry {
  int64_t count;
};

// A key that has no row gets one with this probability, in each step that has it.
struct ProbabilityEntry {
  float probability;
};

// A key gets a row once its clicks, and a tenth of its other shows, add up to `threshold`. The two
// variables have a number for each example.
struct ShowClickEntry {
  std::string show;
  std::string click;
  float threshold = 0;
};

// With none, a key gets a row when training first sees it.
using Entry = std::variant<std::monostate, CountFilterEntry, ProbabilityEntry, ShowClickEntry>;

struct SparseEmbeddingOptions {
  std::optional<int64_t> padding_idx = std::nullopt;  // This key gives zeros. It cannot be -1.
  // The lookups that share a table must agree on the next three.
  Entry entry = {};
  // Beyond either cap, the rows that training used longest ago are evicted.
  std::optional<int64_t> max_rows = std::nullopt;
  std::optional<int64_t> max_bytes = std::nullopt;
  // Constant, uniform or normal.
  ParameterOptions weight = {};
  // No limit. It only gives the range of an initializer that goes by the shape, as Xavier's does.
  int64_t nominal_rows = 100'000;
  bool is_test = false;  // This lookup adds no key and trains no row.
};

// A float32 vector for each id. It takes the place of a last axis of size 1, or else is a new axis.
Var SparseEmbedding(Var ids, int64_t width, const SparseEmbeddingOptions& options = {},
                    SourceLocation where = {});

}  // namespace lode::nn
