// Paddle 3's interpolations.
#include <algorithm>
#include <cmath>

#include "framework/io/pir/numbers.h"
#include "ops/vision/args.h"

namespace lode::pir {

// A scale decides sizes and which pixel is nearest, so its last digits count whatever the dtype.
void Resize(const Op& op, Translator& t) {
  ApplyRule(op, t);
  if (!t.status().ok()) return;
  OpDesc resize = t.TakeLastOp();
  const Attribute scale = t.Attr(op, "scale", {});
  const bool doubles = t.version() >= 4 || !FloatHolds(scale);  // The first versions had floats.
  if (doubles && resize.inputs.contains("Scale")) {
    const int axes = std::max(t.Operand(op, 0).type.shape.rank() - 2, 0);
    resize.attrs["exact_scale"] = std::vector<double>(axes, 1);
  } else if (doubles &&
             std::ranges::any_of(scale.floats, [](double s) { return s != std::floor(s); })) {
    resize.attrs["exact_scale"] = scale.floats;
  }
  t.Emit(std::move(resize));
}

}  // namespace lode::pir
