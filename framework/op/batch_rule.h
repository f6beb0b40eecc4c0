// How an op says what it does with the examples of a batch.
//
// An op keeps examples apart if running it on parts of a batch, and joining the results, gives what
// the whole batch does. Its rule follows the inputs for which that holds to its outputs. An input
// that holds examples and is not followed counts as mixed, so an op with no rule is always safe.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "framework/op/op_def.h"
#include "framework/tensor/shape.h"

namespace lode {

inline constexpr int kNoAxis = -1;

// Where a value has its examples.
struct BatchLayout {
  // The examples follow one another along this axis. Each may take any number of positions.
  int axis = kNoAxis;
  // Of a few integers, such as a shape: bit i is set if element i is the size of such an axis, or a
  // multiple of it. The parts' counts then add up to that of the whole batch.
  uint32_t counts = 0;

  bool has_examples() const { return axis != kNoAxis; }
  // Whether the parts of a batch give different values.
  bool varies() const { return has_examples() || counts != 0; }

  friend bool operator==(const BatchLayout&, const BatchLayout&) = default;
};

struct BatchOperand {
  std::string_view name;
  DType dtype = DType::kFloat32;
  Shape shape;
  bool ragged = false;
  BatchLayout layout;
  std::optional<int64_t> constant;  // Of one integer that never changes.
  // Of an input: the op gives the right part of its result from the same part of this.
  bool followed = false;

  int rank() const { return shape.rank(); }
  int axis() const { return layout.axis; }
  bool has_examples() const { return layout.has_examples(); }
  // Whether all examples get the same from it along `position`, which may be an axis that it lacks.
  bool Broadcasts(int position) const {
    return !has_examples() && (position < 0 || position >= rank() || shape[position] == 1);
  }
};

// What an op does with the examples that it does not keep apart.
enum class Mixing {
  kNone,
  kSum,      // The result is the sum of the parts' results.
  kMean,     // It is a mean along axes that include the batch's.
  kPadding,  // Each example has its own result, but padded to the longest in the batch.
  kOther,
};

// One entry of an attribute that lists sizes.
struct SizeEntry {
  std::optional<int64_t> value;
  bool counts = false;  // It is the size of an axis that holds the examples.
};

struct BatchCall {
  // T must be the op's generated Attrs struct. What tensors give at run time is not in it.
  template <class T>
  const T& attrs_as() const {
    return *static_cast<const T*>(attrs);
  }
  bool IsFixed(std::string_view attr) const;  // Whether no tensor gives it.
  // The entries of an attribute whose own value is `fixed`. Follows the tensors that give them.
  std::vector<SizeEntry> FollowSizes(std::string_view attr, const std::vector<int64_t>& fixed);

  absl::Span<BatchOperand> list(std::string_view slot);
  BatchOperand* input(std::string_view slot);  // Null if the slot is empty.
  BatchOperand& first() { return inputs[0][0]; }
  BatchOperand& output() { return outputs[0][0]; }

  // Follows an input. The outputs, but for updates of state, have its examples along `out_axis`.
  void Follow(BatchOperand& from, int out_axis);
  // The same for all that these slots hold, if each has its examples along `axis`.
  bool Follow(std::initializer_list<std::string_view> slots, int axis, int out_axis);
  // Follows the counts of an input to these elements of the first output.
  void FollowCounts(BatchOperand& from, uint32_t counts);
  // The op mixes examples, but along `out_axis` each has as many positions as it has in `from`.
  void Mix(const BatchOperand& from, int out_axis);

  const OpDef& def;
  const void* attrs;
  std::vector<std::vector<BatchOperand>> inputs = {};  // By slot.
  std::vector<std::vector<BatchOperand>> outputs = {};
  Mixing mixing = Mixing::kNone;
  const BatchOperand* sized_like = nullptr;  // What Mix was given.
};

// Rules that ops of several families share. They are in `kernels`, where the schemas look for them.
namespace kernels {

// The inputs broadcast against each other, from their last axes.
void FollowElements(BatchCall& call);
// The same, with `start_of` giving the axis of the output at which an input's axes start.
void FollowBroadcast(BatchCall& call, int (*start_of)(const BatchCall&, const BatchOperand&));
// The inputs whose schema says `rows` have their examples along the first axis, as the outputs do.
void FollowRows(BatchCall& call);
// The same along any one of the first `axes` axes.
void FollowLeadingAxes(BatchCall& call, int axes);
// The op keeps the shape of its first input, and works along some axes of it.
void FollowAcross(BatchCall& call, absl::Span<const int64_t> axes);
// The op reduces its first input along some axes, or all if none are given.
void FollowReduction(BatchCall& call, absl::Span<const int64_t> axes, bool keep,
                     Mixing over_examples = Mixing::kOther);

// Takes back what FollowSizes followed, for an op that needs the sizes of the whole batch.
void FollowNothing(BatchCall& call);

// The position of the one entry that counts the examples, if there is just one.
std::optional<int> CountingEntry(const std::vector<SizeEntry>& entries);
// Whether `axis` is among `axes`, of which the negative ones count back from `rank`.
bool HasAxis(absl::Span<const int64_t> axes, int axis, int rank);
// Where `axis` is once `dropped` are gone.
int AxisAfterDropping(absl::Span<const int64_t> dropped, int axis, int rank);

}  // namespace kernels
}  // namespace lode
