#include "ops/vision/kernels/window.h"

namespace lode::kernels {
namespace {

// Keeps the arithmetic on sizes from overflowing.
constexpr int64_t kMaxWindowNumber = INT32_MAX;

absl::Status CheckEntries(const char* name, absl::Span<const int64_t> entries, int64_t least) {
  for (const int64_t entry : entries) {
    LODE_REQUIRE(entry >= least && entry <= kMaxWindowNumber, "'", name, "' holds ", entry,
                 ", but must hold numbers from ", least, " to ", kMaxWindowNumber);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Slides> ReadSlides(int64_t height, int64_t width, absl::Span<const int64_t> strides,
                                  absl::Span<const int64_t> dilations,
                                  absl::Span<const int64_t> paddings, PaddingAlgorithm algorithm) {
  LODE_REQUIRE(height != 0 && width != 0 && std::max(height, width) <= kMaxWindowNumber,
               "the window is ", height, " by ", width, ", but its sizes must be from 1 to ",
               kMaxWindowNumber);
  LODE_REQUIRE(strides.size() == 2, "'strides' has ", strides.size(), " entries, but needs 2");
  LODE_REQUIRE(dilations.size() == 2, "'dilations' has ", dilations.size(),
               " entries, but needs 2");
  LODE_REQUIRE(paddings.size() == 2 || paddings.size() == 4, "'paddings' has ", paddings.size(),
               " entries, but needs 2, or 4 for top, bottom, left and right");
  LODE_RETURN_IF_ERROR(CheckEntries("strides", strides, 1));
  LODE_RETURN_IF_ERROR(CheckEntries("dilations", dilations, 1));
  const bool given = algorithm == PaddingAlgorithm::kExplicit;
  if (given) LODE_RETURN_IF_ERROR(CheckEntries("paddings", paddings, 0));
  const auto along = [&](size_t axis, int64_t size) {
    const bool same = algorithm == PaddingAlgorithm::kSame;
    const size_t sides = paddings.size() / 2;
    return Slide{.size = size,
                 .stride = strides[axis],
                 .dilation = same ? 1 : dilations[axis],  // As in Paddle.
                 .before = given ? paddings[axis * sides] : 0,
                 .after = given ? paddings[axis * sides + sides - 1] : 0,
                 .same = same};
  };
  return Slides{along(0, height), along(1, width)};
}

absl::StatusOr<int64_t> CountWindows(const Slide& slide, int64_t input, bool round_up) {
  if (!Known(input) || !Known(slide.size)) return kUnknown;
  const Slide s = slide.Over(input);
  const int64_t padded = AddSizes(input, s.before + s.after);
  // Rounding towards zero, as Paddle does, lets one window overhang by less than a stride.
  const int64_t count = (AddSizes(padded, round_up ? s.stride - 1 : 0) - s.extent()) / s.stride + 1;
  LODE_REQUIRE(count > 0, "a window of ", s.extent(), " does not fit an input of ", padded,
               " with its padding; use a larger image");
  return count;
}

absl::StatusOr<Surplus> ReadSurplus(absl::Span<const int64_t> output_size,
                                    absl::Span<const int64_t> output_padding, size_t axes,
                                    size_t axis, const Slide& slide) {
  if (!output_size.empty()) {
    LODE_REQUIRE(output_size.size() == axes, "'output_size' has ", output_size.size(),
                 " entries, but needs ", axes, " or none");
    const int64_t size = output_size[axis];
    LODE_REQUIRE(size > 0 || size == kUnknownEntry, "'output_size' holds ", size,
                 ", but must be positive");
    return Surplus{.sized = true, .size = std::max(size, kUnknown)};
  }
  if (output_padding.empty()) return Surplus{};
  LODE_REQUIRE(output_padding.size() == axes, "'output_padding' has ", output_padding.size(),
               " entries, but needs ", axes, " or none");
  const int64_t padding = output_padding[axis];
  const int64_t limit = std::max(slide.stride, slide.dilation);
  LODE_REQUIRE(padding >= 0 && padding < limit, "'output_padding' holds ", padding,
               ", but must be from 0 to ", limit - 1, ", below the stride or the dilation");
  return Surplus{.padding = padding};
}

absl::StatusOr<int64_t> SpreadSize(const Slide& slide, const Surplus& surplus, int64_t input) {
  if (!Known(input) || !Known(slide.size)) return surplus.size;
  const Slide s = slide.Over(input);
  const int64_t spread = AddSizes(MultiplySizes(input - 1, s.stride), s.extent() + surplus.padding);
  const int64_t least = spread - s.before - s.after;
  LODE_REQUIRE(least > 0, "padding of ", s.before + s.after, " leaves nothing of an output of ",
               spread, "; use less padding or a larger image");
  if (!surplus.sized) return least;
  LODE_REQUIRE(!Known(surplus.size) || (surplus.size >= least && surplus.size - least < s.stride),
               "'output_size' holds ", surplus.size, ", but for an input of ", input,
               " it must be at least ", least, " and exceed that by less than the stride");
  return surplus.size;
}

}  // namespace lode::kernels
