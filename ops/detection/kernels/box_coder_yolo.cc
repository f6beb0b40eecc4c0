#include <algorithm>
#include <cmath>

#include "framework/base/parallel.h"
#include "ops/detection/args.h"

namespace lode::kernels {
namespace {

template <class T>
void CodeBoxes(const BoxCoderArgs& op) {
  const BoxCoderAttrs& attrs = op.attrs;
  const bool encodes = attrs.code_type == BoxCoding::kEncodeCenterSize;
  const T last_pixel = attrs.box_normalized ? 0 : 1;  // Pixel boxes include their far edges.
  const int64_t columns = op.output_box.shape[1];
  for (int64_t i = 0, count = op.output_box.numel() / 4; i < count; ++i) {
    const int64_t prior_index = encodes || attrs.axis == 0 ? i % columns : i / columns;
    const T* prior = op.prior_box.as<T>() + 4 * prior_index;
    const T* target = op.target_box.as<T>() + 4 * (encodes ? i / columns : i);
    T* out = op.output_box.as<T>() + 4 * i;
    const auto variance = [&](int k) -> T {
      if (op.prior_box_var != nullptr) return op.prior_box_var->as<T>()[4 * prior_index + k];
      return attrs.variance.empty() ? 1 : attrs.variance[k];
    };
    for (const int near : {0, 1}) {
      const int far = near + 2;
      const T prior_size = prior[far] - prior[near] + last_pixel;
      const T prior_centre = prior[near] + prior_size / 2;
      if (encodes) {
        const T size = target[far] - target[near] + last_pixel;
        out[near] = ((target[near] + target[far]) / 2 - prior_centre) / prior_size / variance(near);
        out[far] = std::log(std::abs(size / prior_size)) / variance(far);
      } else {
        const T centre = variance(near) * target[near] * prior_size + prior_centre;
        const T size = std::exp(variance(far) * target[far]) * prior_size;
        out[near] = centre - size / 2;
        out[far] = centre + size / 2 - last_pixel;
      }
    }
  }
}

// The boxes of one anchor in one image.
template <class T>
void DecodeYoloAnchor(const YoloBoxArgs& op, int64_t image, int64_t anchor) {
  const YoloBoxAttrs& attrs = op.attrs;
  const auto sigmoid = [](T value) { return 1 / (1 + std::exp(-value)); };
  const int64_t anchors = std::ssize(attrs.anchors) / 2;
  const int64_t classes = attrs.class_num;
  const int64_t grid[] = {op.x.shape[3], op.x.shape[2]};
  const int64_t cells = grid[0] * grid[1];
  const T* overlaps =
      op.x.as<T>() + image * op.x.row_size();  // With `iou_aware`, these come first.
  const T* planes = overlaps + ((attrs.iou_aware ? anchors : 0) + anchor * (5 + classes)) * cells;
  for (int64_t cell = 0; cell < cells; ++cell) {
    const int64_t index = (image * anchors + anchor) * cells + cell;
    T* box = op.boxes.as<T>() + index * 4;
    T* scores = op.scores.as<T>() + index * classes;
    T confidence = sigmoid(planes[4 * cells + cell]);
    if (attrs.iou_aware) {
      const T factor = attrs.iou_aware_factor;
      confidence = std::pow(confidence, 1 - factor) *
                   std::pow(sigmoid(overlaps[anchor * cells + cell]), factor);
    }
    if (confidence < attrs.conf_thresh) {
      std::fill_n(box, 4, 0);
      std::fill_n(scores, classes, 0);
      continue;
    }
    for (const int side : {0, 1}) {
      const auto extent = static_cast<T>(op.img_size.IndexAt(2 * image + 1 - side));
      const auto position = static_cast<T>(side == 0 ? cell % grid[0] : cell / grid[0]);
      const T scale = attrs.scale_x_y;
      const T within = sigmoid(planes[side * cells + cell]) * scale - (scale - 1) / 2;
      const T centre = (position + within) * extent / grid[side];
      const T size = std::exp(planes[(2 + side) * cells + cell]) *
                     attrs.anchors[2 * anchor + side] * extent /
                     (static_cast<T>(attrs.downsample_ratio) * grid[side]);
      box[side] = attrs.clip_bbox ? std::max<T>(0, centre - size / 2) : centre - size / 2;
      box[2 + side] = attrs.clip_bbox ? std::min(extent - 1, centre + size / 2) : centre + size / 2;
    }
    for (int64_t i = 0; i < classes; ++i) {
      scores[i] = confidence * sigmoid(planes[(5 + i) * cells + cell]);
    }
  }
}

}  // namespace

absl::Status Infer(const BoxCoderArgs& op) {
  LODE_RETURN_IF_ERROR(CheckShape("PriorBox", op.prior_box, {kUnknown, 4}));
  if (op.prior_box_var != nullptr) {
    LODE_RETURN_IF_ERROR(CheckShape("PriorBoxVar", *op.prior_box_var, op.prior_box.shape));
  }
  LODE_REQUIRE(op.attrs.variance.empty() || op.attrs.variance.size() == 4, "variance has ",
               op.attrs.variance.size(), " entries, but must have 4 or none");
  LODE_REQUIRE(op.attrs.axis == 0 || op.attrs.axis == 1, "axis is ", op.attrs.axis,
               ", but must be 0 or 1");
  const int64_t priors = op.prior_box.rows();
  op.output_box.ShapeLike(op.target_box);
  if (op.attrs.code_type == BoxCoding::kDecodeCenterSize) {
    const Shape wanted = Shape{kUnknown, kUnknown, 4}.With(op.attrs.axis == 0 ? 1 : 0, priors);
    return CheckShape("TargetBox", op.target_box, wanted);
  }
  op.output_box.shape = {op.target_box.shape[0], priors, 4};
  return CheckShape("TargetBox", op.target_box, {kUnknown, 4});
}

absl::Status RunCpu(const BoxCoderArgs& op) {
  VisitFloat(op.prior_box.dtype, [&]<class T>(T) { CodeBoxes<T>(op); });
  return absl::OkStatus();
}

absl::Status Infer(const YoloBoxArgs& op) {
  const YoloBoxAttrs& attrs = op.attrs;
  const int64_t anchors = std::ssize(attrs.anchors) / 2;
  LODE_REQUIRE(anchors > 0 && attrs.anchors.size() % 2 == 0, "anchors has ", attrs.anchors.size(),
               " entries, but must hold pairs of a width and a height");
  LODE_REQUIRE(attrs.class_num > 0, "class_num is ", attrs.class_num, ", but must be positive");
  const int64_t channels =
      MultiplySizes(anchors, AddSizes(attrs.class_num, attrs.iou_aware ? 6 : 5));
  LODE_RETURN_IF_ERROR(CheckShape("X", op.x, {kUnknown, channels, kUnknown, kUnknown}));
  const int64_t boxes = MultiplySizes(anchors, op.x.shape.Product(2, 4));
  op.boxes.shape = {op.x.rows(), boxes, 4};
  op.scores.shape = {op.x.rows(), boxes, attrs.class_num};
  return CheckShape("ImgSize", op.img_size, {op.x.rows(), 2});
}

absl::Status RunCpu(const YoloBoxArgs& op) {
  if (op.x.numel() == 0) return absl::OkStatus();
  const int64_t anchors = std::ssize(op.attrs.anchors) / 2;
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    ParallelRanges(op.x.rows() * anchors, 20 * op.x.row_size() / anchors,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t i = begin; i < end; ++i)
                       DecodeYoloAnchor<T>(op, i / anchors, i % anchors);
                   });
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
