// Paddle 3's histogram, whose bounds are floats.
#include <utility>
#include <vector>

#include "framework/io/pir/numbers.h"
#include "framework/op/convert.h"
#include "ops/indexing/args.h"

namespace lode::pir {

void Histogram(const Op& op, Translator& t) {
  ApplyRule(op, t);
  if (!t.status().ok()) return;
  OpDesc histogram = t.TakeLastOp();
  std::vector<double> range;
  bool whole = true;
  for (const char* name : {"min", "max"}) {
    for (const double bound : NumbersAs(DType::kFloat64, t.Attr(op, name, 0)).floats) {
      range.push_back(bound);
      histogram.attrs[name] = ConvertTo<int32_t>(bound);
      whole &= ConvertTo<int32_t>(bound) == bound;
    }
  }
  if (!whole) histogram.attrs["exact_range"] = range;
  t.Emit(std::move(histogram));
}

}  // namespace lode::pir
