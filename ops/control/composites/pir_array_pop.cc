// Paddle 3's array_pop.
#include "framework/io/pir/numbers.h"
#include "ops/control/args.h"

namespace lode::pir {

// Like array_write_, it changes the array that it is given.
void ArrayPop(const Op& op, Translator& t) {
  const std::vector<int64_t> index = t.Attr(op, "index", -1).ints;
  if (index.empty() || (index[0] != 0 && index[0] != -1)) {
    return t.Fail(Invalid("Lode can pop only the first or the last element of an array"));
  }
  const std::string array = t.Input(op, 0);
  const auto slice = [&](int64_t start, int64_t end, const Attribute& dropped,
                         const std::string& out) {
    t.Emit("slice", {{"Input", {array}}},
           {{"axes", Integers({0})},
            {"starts", Integers({start})},
            {"ends", Integers({end})},
            {"decrease_axis", dropped}},
           out);
  };
  t.Bind(t.ResultOf(op).id, t.Operand(op, 0));
  for (const std::string& out : t.Outputs(op, 1)) slice(index[0], index[0] + 1, Integers({0}), out);
  slice(index[0] + 1, index[0] == 0 ? INT32_MAX : -1, Integers({}), array);
}

}  // namespace lode::pir
