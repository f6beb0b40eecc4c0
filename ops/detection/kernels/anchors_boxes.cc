#include <algorithm>
#include <cmath>
#include <numeric>

#include "framework/op/convert.h"
#include "ops/detection/args.h"
#include "ops/detection/kernels/batches.h"
#include "ops/elementwise/kernels/scalar.h"

namespace lode::kernels {
namespace {

struct LevelBox {
  double score;
  int64_t order;  // Among all the boxes, for ties.
  int64_t image;
  const std::byte* box;
};

bool ScoresHigher(const LevelBox& a, const LevelBox& b) {
  return SortsBefore(b.score, a.score) || (a.order < b.order && !SortsBefore(a.score, b.score));
}

const Operand* CountsOfLevel(const CollectFpnProposalsArgs& op, size_t level) {
  return op.level_counts.empty() ? nullptr : op.level_counts[level];
}

}  // namespace

absl::Status Infer(const AnchorGeneratorArgs& op) {
  const AnchorGeneratorAttrs& a = op.attrs;
  LODE_RETURN_IF_ERROR(CheckRank("Input", op.input, 4));
  LODE_REQUIRE(a.variances.size() == 4 && a.stride.size() == 2, "'variances' and 'stride' have ",
               a.variances.size(), " and ", a.stride.size(), " entries, but need 4 and 2");
  op.anchors.shape =
      op.variances.shape = {op.input.shape[2], op.input.shape[3],
                            std::ssize(a.aspect_ratios) * std::ssize(a.anchor_sizes), 4};
  return absl::OkStatus();
}

absl::Status RunCpu(const AnchorGeneratorArgs& op) {
  const AnchorGeneratorAttrs& a = op.attrs;
  const int64_t columns = op.anchors.shape[1];
  const int64_t per_cell = op.anchors.shape[2];
  VisitFloat(op.anchors.dtype, [&]<class T>(T) {
    for (int64_t i = 0, count = op.anchors.numel() / 4; i < count; ++i) {
      const T ratio = a.aspect_ratios[i % per_cell / a.anchor_sizes.size()];
      const T size = a.anchor_sizes[i % a.anchor_sizes.size()];
      const T base_width = std::round(std::sqrt(a.stride[0] * a.stride[1] / ratio));
      const T base[] = {base_width, std::round(base_width * ratio)};
      const int64_t cell[] = {i / per_cell % columns, i / per_cell / columns};
      for (const int side : {0, 1}) {
        const T centre = cell[side] * T{a.stride[side]} + a.offset * (a.stride[side] - 1);
        const T reach = (size / a.stride[side] * base[side] - 1) / 2;
        op.anchors.as<T>()[4 * i + side] = centre - reach;
        op.anchors.as<T>()[4 * i + 2 + side] = centre + reach;
      }
      std::copy_n(a.variances.begin(), 4, op.variances.as<T>() + 4 * i);
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const BoxClipArgs& op) {
  const int64_t last = op.input.rank() >= 2 ? op.input.shape.back() : 1;
  LODE_REQUIRE(!Known(last) || last % 4 == 0, "Input has shape ", op.input.shape,
               ", but must have rows of boxes of 4 numbers");
  op.output.ShapeLike(op.input);
  return CheckShape("ImInfo", op.im_info, {ImageCountOf(op.input, nullptr), 3});
}

absl::Status RunCpu(const BoxClipArgs& op) {
  LODE_ASSIGN_OR_RETURN(const auto offsets, BoxOffsetsOf(op.input, nullptr, op.scratch));
  const int64_t width = op.input.row_size();
  VisitFloat(op.input.dtype, [&]<class T>(T) {
    for (int64_t image = 0; image < op.im_info.rows(); ++image) {
      const T* info = op.im_info.as<T>() + 3 * image;
      const T last[] = {std::round(info[1] / info[2]) - 1, std::round(info[0] / info[2]) - 1};
      for (int64_t i = offsets[image] * width; i < offsets[image + 1] * width; ++i)
        op.output.as<T>()[i] = Maximum<T>(Minimum(op.input.as<T>()[i], last[i % 2]), 0);
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const IouSimilarityArgs& op) {
  LODE_RETURN_IF_ERROR(CheckShape("X", op.x, {kUnknown, 4}));
  LODE_RETURN_IF_ERROR(CheckShape("Y", op.y, {kUnknown, 4}));
  op.out.shape = {op.x.rows(), op.y.rows()};
  op.out.lod = op.x.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const IouSimilarityArgs& op) {
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const T edge = op.attrs.box_normalized ? 0 : 1;
    const auto area = [&](const T* box) {
      return (box[2] - box[0] + edge) * (box[3] - box[1] + edge);
    };
    for (int64_t i = 0, count = op.out.numel(); i < count; ++i) {
      const T* a = op.x.as<T>() + i / op.y.rows() * 4;
      const T* b = op.y.as<T>() + i % op.y.rows() * 4;
      const auto overlap = [&](int side) {
        return std::max<T>(std::min(a[2 + side], b[2 + side]) - std::max(a[side], b[side]) + edge,
                           0);
      };
      const T shared = overlap(0) * overlap(1);
      op.out.as<T>()[i] = shared / (area(a) + area(b) - shared + T(1e-10));
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const CollectFpnProposalsArgs& op) {
  const size_t levels = op.rois.size();
  LODE_REQUIRE(
      op.scores.size() == levels && (op.level_counts.empty() || op.level_counts.size() == levels),
      "each list of inputs needs one for each of the ", levels, " levels");
  LODE_REQUIRE(op.attrs.post_nms_top_n >= 0, "post_nms_topN is ", op.attrs.post_nms_top_n,
               ", but must not be negative");
  const int64_t images = ImageCountOf(*op.rois[0], CountsOfLevel(op, 0));
  int64_t boxes = 0;
  for (size_t level = 0; level < levels; ++level) {
    const Operand& rois = *op.rois[level];
    LODE_RETURN_IF_ERROR(CheckShape("MultiLevelRois", rois, {kUnknown, 4}));
    LODE_REQUIRE(Compatible(op.scores[level]->numel(), rois.rows()), "level ", level, " has ",
                 rois.rows(), " boxes, but scores of shape ", op.scores[level]->shape);
    LODE_REQUIRE(Compatible(ImageCountOf(rois, CountsOfLevel(op, level)), images), "level ", level,
                 " must have boxes of ", images, " images, as the first has");
    boxes = AddSizes(boxes, rois.rows());
  }
  op.fpn_rois.shape = {std::min(boxes, op.attrs.post_nms_top_n), 4};
  op.fpn_rois.lod = LoD::Unknown(1);
  if (op.rois_num != nullptr) {
    op.rois_num->dtype = DType::kInt32;
    op.rois_num->shape = {images};
  }
  return absl::OkStatus();
}

absl::Status RunCpu(const CollectFpnProposalsArgs& op) {
  int64_t total = 0;
  for (const Operand* rois : op.rois) total += rois->rows();
  auto* boxes = op.scratch.Take<LevelBox>(total);
  const size_t bytes = op.fpn_rois.row_bytes();
  const int64_t images = ImageCountOf(*op.rois[0], CountsOfLevel(op, 0));
  int64_t order = 0;
  for (size_t level = 0; level < op.rois.size(); ++level) {
    const Operand& rois = *op.rois[level];
    LODE_ASSIGN_OR_RETURN(const auto offsets,
                          BoxOffsetsOf(rois, CountsOfLevel(op, level), op.scratch));
    for (int64_t image = 0; image < images; ++image) {
      for (int64_t i = offsets[image]; i < offsets[image + 1]; ++i, ++order)
        boxes[order] = {ElementAs<double>(*op.scores[level], i), order, image,
                        rois.as<std::byte>() + i * bytes};
    }
  }
  const int64_t kept = op.fpn_rois.rows();
  std::nth_element(boxes, boxes + kept, boxes + total, ScoresHigher);
  std::sort(boxes, boxes + kept, [](const LevelBox& a, const LevelBox& b) {
    return a.image != b.image ? a.image < b.image : ScoresHigher(a, b);
  });
  std::vector<int64_t>& offsets = op.fpn_rois.NewLoD(1)[0];
  offsets.assign(images + 1, 0);
  for (int64_t i = 0; i < kept; ++i) {
    std::copy_n(boxes[i].box, bytes, op.fpn_rois.as<std::byte>() + i * bytes);
    ++offsets[boxes[i].image + 1];
  }
  if (op.rois_num != nullptr) std::copy_n(offsets.begin() + 1, images, op.rois_num->as<int32_t>());
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return absl::OkStatus();
}

}  // namespace lode::kernels
