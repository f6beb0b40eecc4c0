#include <algorithm>
#include <cmath>

#include "ops/detection/args.h"

namespace lode::kernels {
namespace {

// One of the boxes that every cell has, in pixels from the cell's centre.
struct PriorShape {
  double width;
  double height;
  double shift_x = 0;
  double shift_y = 0;
};

// 1, and then each given ratio that is new, followed with `flip` by its inverse.
absl::Span<const float> DistinctRatios(const PriorsAttrs& attrs, Scratch& scratch) {
  float* ratios = scratch.Take<float>(1 + 2 * std::ssize(attrs.aspect_ratios));
  float* end = ratios;
  *end++ = 1;
  for (const float ratio : attrs.aspect_ratios) {
    if (std::any_of(ratios, end, [&](float seen) { return std::abs(ratio - seen) < 1e-6; }))
      continue;
    *end++ = ratio;
    if (attrs.flip) *end++ = 1 / ratio;
  }
  return absl::MakeConstSpan(ratios, end);
}

void ListSsdPriors(const PriorsAttrs& attrs, Scratch& scratch, PriorShape* next) {
  const absl::Span<const float> ratios = DistinctRatios(attrs, scratch);
  for (size_t i = 0; i < attrs.min_sizes.size(); ++i) {
    const double size = attrs.min_sizes[i];
    PriorShape* first = next;
    for (const double ratio : ratios) *next++ = {size * std::sqrt(ratio), size / std::sqrt(ratio)};
    if (attrs.max_sizes.empty()) continue;
    const double side = std::sqrt(size * attrs.max_sizes[i]);
    *next++ = {side, side};
    if (attrs.min_max_aspect_ratios_order) std::rotate(first + 1, next - 1, next);
  }
}

// Paddle rounds the step, and each shift within it, down to whole pixels.
void ListDensePriors(const PriorsAttrs& attrs, double mean_step, PriorShape* next) {
  const double step = std::trunc(mean_step);
  for (size_t i = 0; i < attrs.fixed_sizes.size(); ++i) {
    const double size = attrs.fixed_sizes[i];
    const int64_t density = attrs.densities[i];
    const double shift = std::trunc(step / static_cast<double>(density));
    for (const double ratio : attrs.fixed_ratios) {
      for (int64_t cell = 0; cell < density * density; ++cell) {
        const int64_t row = cell / density;
        *next++ = {size * std::sqrt(ratio), size / std::sqrt(ratio),
                   (shift - step) / 2 + shift * (cell % density), (shift - step) / 2 + shift * row};
      }
    }
  }
}

absl::StatusOr<int64_t> PriorsPerCell(const PriorsAttrs& attrs, Scratch& scratch) {
  if (attrs.kind == PriorsKind::kPriorBox) {
    constexpr size_t kMaxRatios = 1024;  // Each is compared with all the others.
    LODE_REQUIRE(attrs.aspect_ratios.size() <= kMaxRatios, "there are ", attrs.aspect_ratios.size(),
                 " aspect_ratios, but may be at most ", kMaxRatios);
    LODE_REQUIRE(attrs.max_sizes.empty() || attrs.max_sizes.size() == attrs.min_sizes.size(),
                 "there are ", attrs.max_sizes.size(),
                 " max_sizes, but must be none or one for each of the ", attrs.min_sizes.size(),
                 " min_sizes");
    return DistinctRatios(attrs, scratch).size() * attrs.min_sizes.size() + attrs.max_sizes.size();
  }
  LODE_REQUIRE(attrs.densities.size() == attrs.fixed_sizes.size(), "there are ",
               attrs.densities.size(), " densities, but must be one for each of the ",
               attrs.fixed_sizes.size(), " fixed_sizes");
  int64_t cells = 0;
  for (const int64_t density : attrs.densities) {
    LODE_REQUIRE(density > 0, "a density is ", density, ", but each must be positive");
    cells = AddSizes(cells, MultiplySizes(density, density));
  }
  return MultiplySizes(cells, std::ssize(attrs.fixed_ratios));
}

}  // namespace

absl::Status Infer(const PriorsArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("Input", op.input, 4));
  LODE_RETURN_IF_ERROR(CheckRank("Image", op.image, 4));
  LODE_REQUIRE(op.attrs.variances.size() == 4, "there are ", op.attrs.variances.size(),
               " variances, but must be 4");
  LODE_ASSIGN_OR_RETURN(const int64_t priors, PriorsPerCell(op.attrs, op.scratch));
  op.boxes.shape = op.attrs.flatten_to_2d
                       ? Shape{MultiplySizes(op.input.shape.Product(2, 4), priors), 4}
                       : Shape{op.input.shape[2], op.input.shape[3], priors, 4};
  op.variances.shape = op.boxes.shape;
  return absl::OkStatus();
}

absl::Status RunCpu(const PriorsArgs& op) {
  if (op.boxes.numel() == 0) return absl::OkStatus();
  const PriorsAttrs& attrs = op.attrs;
  const int64_t rows = op.input.shape[2];
  const int64_t columns = op.input.shape[3];
  const auto height = static_cast<double>(op.image.shape[2]);
  const auto width = static_cast<double>(op.image.shape[3]);
  const bool steps_given = attrs.step_w != 0 && attrs.step_h != 0;
  const double step_x = steps_given ? attrs.step_w : width / columns;
  const double step_y = steps_given ? attrs.step_h : height / rows;

  const int64_t count = op.boxes.numel() / (rows * columns * 4);
  PriorShape* priors = op.scratch.Take<PriorShape>(count);
  const bool dense = attrs.kind == PriorsKind::kDensityPriorBox;
  if (dense) {
    ListDensePriors(attrs, (step_x + step_y) / 2, priors);
  } else {
    ListSsdPriors(attrs, op.scratch, priors);
  }
  // density_prior_box keeps its boxes from sticking out even without `clip`.
  const double low = attrs.clip || dense ? 0 : -HUGE_VAL;
  const double high = attrs.clip || dense ? 1 : HUGE_VAL;
  VisitFloat(op.boxes.dtype, [&]<class T>(T) {
    T* box = op.boxes.as<T>();
    T* variance = op.variances.as<T>();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        for (const PriorShape& prior : absl::MakeSpan(priors, count)) {
          const double x = (column + double{attrs.offset}) * step_x + prior.shift_x;
          const double y = (row + double{attrs.offset}) * step_y + prior.shift_y;
          for (const double corner : {std::max((x - prior.width / 2) / width, low),
                                      std::max((y - prior.height / 2) / height, low),
                                      std::min((x + prior.width / 2) / width, high),
                                      std::min((y + prior.height / 2) / height, high)}) {
            *box++ = static_cast<T>(attrs.clip ? std::clamp(corner, 0.0, 1.0) : corner);
          }
          variance = std::copy_n(attrs.variances.begin(), 4, variance);
        }
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
