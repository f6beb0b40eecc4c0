// Slices with steps. With a negative step, an end of -1 is the last element from PIR version 4 on,
// as in NumPy. Before that it meant "through element 0", which is the only way to say so to
// Paddle 2.6.
#include <algorithm>
#include <string>
#include <vector>

#include "framework/io/pir/numbers.h"
#include "ops/shape/args.h"

namespace lode::pir {
namespace {

// One of a slice's lists, which is an attribute unless tensors give it.
class Bounds {
 public:
  Bounds(OpDesc& slice, const char* attr, const std::string& slot)
      : numbers(slice.attrs[attr].ints) {
    for (const std::string& name : {slot + "TensorList", slot + "Tensor"}) {
      if (slice.inputs.contains(name)) tensors_ = slice.inputs[name];
    }
  }

  bool constant() const { return tensors_.empty(); }
  bool Has(size_t count) const {
    return constant() ? numbers.size() == count : tensors_.size() == 1 || tensors_.size() == count;
  }

  // Returns an int64 variable with entry `i` of `count`.
  std::string Entry(size_t i, size_t count, Translator& t) const {
    if (constant()) return EmitNumber(DType::kInt64, numbers[i], t);
    if (tensors_.size() == count) return t.As(tensors_[i], DType::kInt64);
    const auto at = static_cast<int64_t>(i);
    return t.Emit(
        "slice", {{"Input", {t.As(tensors_[0], DType::kInt64)}}},
        {{"axes", Integers({0})}, {"starts", Integers({at})}, {"ends", Integers({at + 1})}},
        t.Temporary(TensorType(DType::kInt64, {1})));
  }

  std::vector<int64_t>& numbers;

 private:
  std::vector<std::string> tensors_;
};

// What RestateEnds does to a constant, as ops.
std::string RestatedEnd(const std::string& end, const std::string& step, Translator& t) {
  const auto number = [&](int64_t value) { return EmitNumber(DType::kInt64, value, t); };
  const auto apply = [&](const char* type, const std::string& x, const std::string& y,
                         DType dtype = DType::kInt64) {
    return t.As(t.Emit(type, {{"X", {x}}, {"Y", {y}}}, {}, t.Temporary(TensorType(dtype, {1}))),
                DType::kInt64);
  };
  const std::string backwards = apply("less_than", step, number(0), DType::kBool);
  const auto replace = [&](const std::string& x, const char* test, int64_t bound, int64_t with) {
    const std::string chosen =
        apply("elementwise_mul", backwards, apply(test, x, number(bound), DType::kBool));
    const std::string kept =
        apply("elementwise_mul", x, apply("elementwise_sub", number(1), chosen));
    return apply("elementwise_add", kept, apply("elementwise_mul", chosen, number(with)));
  };
  return replace(t.version() >= 4 ? replace(end, "equal", -1, INT32_MAX) : end, "less_equal",
                 -INT32_MAX, -1);
}

void RestateEnds(const char* steps_attr, const char* steps_slot, OpDesc& slice, Translator& t) {
  const size_t count = slice.attrs["axes"].ints.size();
  const Bounds ends(slice, "ends", "Ends");
  const Bounds steps(slice, steps_attr, steps_slot);
  const auto may_go_back = [&](size_t i) { return !steps.constant() || steps.numbers[i] < 0; };
  if (count > Shape::kMaxRank || !ends.Has(count) || !steps.Has(count)) return;  // Refused later.
  if (ends.constant() && steps.constant()) {
    for (size_t i = 0; i < count; ++i) {
      if (!may_go_back(i)) continue;
      if (ends.numbers[i] == -1 && t.version() >= 4) ends.numbers[i] = INT32_MAX;
      if (ends.numbers[i] <= -INT32_MAX) ends.numbers[i] = -1;
    }
    return;
  }
  if (steps.constant() && std::ranges::all_of(steps.numbers, [](int64_t s) { return s >= 0; }))
    return;
  std::vector<std::string> restated;
  for (size_t i = 0; i < count; ++i) {
    const std::string end = ends.Entry(i, count, t);
    restated.push_back(may_go_back(i) ? RestatedEnd(end, steps.Entry(i, count, t), t) : end);
  }
  slice.inputs.erase("EndsTensor");
  slice.inputs["EndsTensorList"] = restated;
  slice.attrs["ends"] = Integers(std::vector<int64_t>(count, -1));
}

}  // namespace

void StridedSlice(const Op& op, Translator& t) {
  ApplyRule(op, t);
  if (!t.status().ok()) return;
  OpDesc slice = t.TakeLastOp();
  RestateEnds("strides", "Strides", slice, t);
  // -1 keeps Paddle 2.6 from working out sizes from bounds that tensors will replace.
  slice.attrs["infer_flags"] =
      std::vector<int32_t>(t.Attr(op, "axes", {}).ints.size(), slice.inputs.size() > 1 ? -1 : 1);
  t.Emit(std::move(slice));
}

void SetValue(const Op& op, Translator& t) {
  ApplyRule(op, t);
  if (!t.status().ok()) return;
  OpDesc set = t.TakeLastOp();
  RestateEnds("steps", "Steps", set, t);
  const DType dtype = t.ResultOf(op).type.dtype;
  set.attrs["dtype"] = dtype;
  set.attrs["values"] = {NumbersAs(dtype, t.Attr(op, "values", {})), AttrType::kScalars};
  t.program().op_versions["set_value"] = 4;  // Tells Paddle to look in `values`.
  t.Emit(std::move(set));
}

}  // namespace lode::pir
