#include "ops/transforms/batching/shares.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>

#include "framework/analysis/dependencies.h"
#include "framework/base/status.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"
#include "ops/transforms/batching/op_reading.h"

namespace lode::internal {
namespace {

// The counts that a variable's sizes are in proportion to. A negative one stands for a size that
// some op decides, and that no feed tells.
struct Extent {
  std::vector<int> sequences;  // By LoD level.
  int rows = 0;
  int64_t multiple = 1;  // For each unit of `rows`, its number of positions is a multiple of this.
};

// How many rows the result of an op on sequences has.
enum class RowsOfResult { kSame, kOneForEachSequence, kItsOwn };

std::optional<RowsOfResult> RowsOfSequenceOp(std::string_view type) {
  for (const std::string_view same :
       {"crf_decoding", "gru", "lstm", "lstmp", "row_conv", "sequence_attention", "sequence_conv",
        "sequence_enumerate", "sequence_reverse", "sequence_softmax"}) {
    if (type == same) return RowsOfResult::kSame;
  }
  if (type == "sequence_pool" || type == "sequence_pad") return RowsOfResult::kOneForEachSequence;
  for (const std::string_view own :
       {"sequence_concat", "sequence_erase", "sequence_reshape", "sequence_slice"}) {
    if (type == own) return RowsOfResult::kItsOwn;
  }
  return std::nullopt;
}

class ShareFinder {
 public:
  ShareFinder(const Program& program, const BatchAnalysis& analysis)
      : program_(program), analysis_(analysis) {}

  absl::StatusOr<Shares> Run() {
    int next = 0;
    for (const std::string& name : program_.feeds) {
      if (!analysis_.FactsOf(name).layout.has_examples()) continue;
      Extent& extent = extents_[name];
      for (int level = 0; level < program_.FindVar(name)->lod_level; ++level)
        extent.sequences.push_back(next++);
      extent.rows = next++;
    }
    // A loop may read what only a later op writes.
    do {
      changed_ = false;
      LODE_RETURN_IF_ERROR(Visit(0));
    } while (changed_);
    for (const std::string& name : program_.fetches) {
      int& share = shares_.of_fetch.emplace_back(-1);
      if (!analysis_.FactsOf(name).layout.has_examples()) continue;
      if (const Extent* extent = Find(name))
        share = extent->sequences.empty() ? extent->rows : extent->sequences[0];
      LODE_REQUIRE(share >= 0, "output '", name,
                   "' has no offsets that say which of its rows belong to which example");
    }
    return shares_;
  }

 private:
  const Extent* Find(const std::string& name) const {
    const auto found = extents_.find(name);
    return found == extents_.end() ? nullptr : &found->second;
  }

  absl::Status Visit(int block) {
    for (const OpDesc& op : program_.blocks[block].ops) {
      const std::optional<int64_t> body = SubBlockOf(op);
      if (body) {
        LODE_RETURN_IF_ERROR(Visit(static_cast<int>(*body)));
        continue;
      }
      LODE_REQUIRE(Follow(block, op), "nothing says which rows of ", NameOfOp(op),
                   " belong to which example");
    }
    return absl::OkStatus();
  }

  bool LineUp(int a, int b) {
    if (a != b) shares_.lined_up.emplace(std::min(a, b), std::max(a, b));
    return a == b || (a >= 0 && b >= 0);
  }

  bool LineUp(const std::vector<int>& a, const std::vector<int>& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [&](int x, int y) { return LineUp(x, y); });
  }

  int OwnRowsOf(const OpDesc& op) {
    return own_rows_.emplace(&op, -1 - std::ssize(own_rows_)).first->second;
  }

  bool Follow(int block, const OpDesc& op) {
    const OpDef& def = *FindOp(op.type);
    const auto names = InputNames(def, op);
    if (!names.ok()) return false;
    std::vector<Extent> inputs;
    bool reads_sequences = false;
    for (size_t slot = 0; slot < names->size(); ++slot) {
      for (const std::string& name : (*names)[slot]) {
        const Extent* extent = Find(name);
        if (extent == nullptr) continue;
        inputs.push_back(*extent);
        reads_sequences |= !extent->sequences.empty() &&
                           (def.inputs[slot].needs_lod || def.inputs[slot].reads_lod);
      }
    }
    if (inputs.empty()) return true;
    const std::optional<Extent> result = def.type.starts_with("sequence_expand") ? OfExpansion(op)
                                         : reads_sequences && def.type != "lod_reset"
                                             ? OfSequenceOp(op, def, inputs)
                                             : OfRowOp(block, op, def, inputs);
    if (!result) return false;
    for (const auto& [name, layout] : analysis_.EffectOf(block, op).outputs) {
      if (!layout.varies()) continue;
      Extent extent = *result;
      const size_t levels = layout.has_examples() ? program_.FindVar(name, block)->lod_level : 0;
      // An op that makes sequences of dense rows, as from images, makes one for each row.
      if (levels == 1 && extent.sequences.empty()) extent = {{inputs[0].rows}, OwnRowsOf(op)};
      if (levels > extent.sequences.size()) return false;
      extent.sequences.resize(levels);
      if (!Record(name, extent)) return false;
    }
    return true;
  }

  bool Record(const std::string& name, const Extent& extent) {
    const auto [entry, is_new] = extents_.emplace(name, extent);
    Extent& known = entry->second;
    changed_ |= is_new || extent.multiple % known.multiple != 0;
    known.multiple = std::gcd(known.multiple, extent.multiple);
    return LineUp(known.rows, extent.rows) && LineUp(known.sequences, extent.sequences);
  }

  std::optional<Extent> OfRowOp(int block, const OpDesc& op, const OpDef& def,
                                const std::vector<Extent>& inputs) {
    Extent result = inputs[0];
    for (const Extent& input : inputs) {
      if (result.sequences.empty()) result.sequences = input.sequences;
      if (!LineUp(result.rows, input.rows)) return std::nullopt;
      if (!input.sequences.empty() && !LineUp(result.sequences, input.sequences))
        return std::nullopt;
      result.multiple = std::gcd(result.multiple, input.multiple);
    }
    if (def.traits.data_dependent) return Extent{result.sequences, OwnRowsOf(op)};
    if (def.type == "reshape2" && inputs.size() == 1) return OfReshape(block, op, result);
    return result;
  }

  // A reshape that leaves the batch's size open could put parts of two requests in one row.
  std::optional<Extent> OfReshape(int block, const OpDesc& op, Extent extent) const {
    const std::string x = FirstIn(op.inputs, "X");
    const std::string out = FirstIn(op.outputs, "Out");
    const int from = analysis_.FactsOf(x).layout.axis;
    const int to = analysis_.FactsOf(out).layout.axis;
    if (from == kNoAxis || to == kNoAxis) return extent;
    const std::vector<int64_t> entries = IntegersOfAttr(op, "shape");
    if (to < std::ssize(entries) && entries[to] == 0) return extent;
    for (const int64_t size : program_.FindVar(x, block)->shape.dims().subspan(from + 1)) {
      if (size > 0 && __builtin_mul_overflow(extent.multiple, size, &extent.multiple))
        return std::nullopt;
    }
    const Shape& shape = program_.FindVar(out, block)->shape;
    const int64_t row = shape.Product(to + 1, shape.rank());
    if (row <= 0 || extent.multiple % row != 0) return std::nullopt;
    extent.multiple /= row;
    return extent;
  }

  std::optional<Extent> OfSequenceOp(const OpDesc& op, const OpDef& def,
                                     const std::vector<Extent>& inputs) {
    const std::optional<RowsOfResult> rows = RowsOfSequenceOp(def.type);
    Extent result = inputs[0];
    if (!rows || result.sequences.empty()) return std::nullopt;
    for (const Extent& input : inputs) {
      // A dense input, such as a first state, has a row for each sequence. Labels have one for each
      // row.
      const bool dense = input.sequences.empty();
      const bool fits =
          dense ? LineUp(input.rows,
                         def.type == "crf_decoding" ? result.rows : result.sequences.back())
                : LineUp(input.sequences, result.sequences) &&
                      (rows != RowsOfResult::kSame || LineUp(input.rows, result.rows));
      if (!fits) return std::nullopt;
    }
    if (rows == RowsOfResult::kSame) return result;
    if (rows == RowsOfResult::kItsOwn) return Extent{result.sequences, OwnRowsOf(op)};
    const int sequences = result.sequences.back();
    result.sequences.pop_back();
    return Extent{result.sequences, sequences};
  }

  // Each row of X, or each of its sequences, is repeated for the rows of a sequence of Y.
  std::optional<Extent> OfExpansion(const OpDesc& op) {
    const Extent* x = Find(FirstIn(op.inputs, "X"));
    const Extent* y = Find(FirstIn(op.inputs, "Y"));
    if (x == nullptr || y == nullptr || y->sequences.size() != 1 || x->sequences.size() > 1)
      return std::nullopt;
    const bool by_row = x->sequences.empty() || op.type == "sequence_expand_as";
    if (!LineUp(by_row ? x->rows : x->sequences[0], y->sequences[0])) return std::nullopt;
    return by_row ? *y : Extent{{y->rows}, OwnRowsOf(op)};
  }

  const Program& program_;
  const BatchAnalysis& analysis_;
  std::map<std::string, Extent> extents_;
  std::map<const OpDesc*, int> own_rows_;
  Shares shares_;
  bool changed_ = false;
};

}  // namespace

absl::StatusOr<Shares> FindShares(const Program& program, const BatchAnalysis& analysis) {
  return ShareFinder(program, analysis).Run();
}

}  // namespace lode::internal
