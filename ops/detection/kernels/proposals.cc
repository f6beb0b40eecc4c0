#include <algorithm>
#include <cmath>

#include "ops/detection/args.h"
#include "ops/detection/kernels/batches.h"
#include "ops/detection/kernels/detections.h"

namespace lode::kernels {
namespace {

// Here a limit of 0 is no limit either.
int64_t ProposalLimit(int64_t top_n) { return top_n > 0 ? top_n : -1; }

bool HasPixelOffset(const GenerateProposalsArgs& op) { return op.attrs.pixel_offset; }
bool HasPixelOffset(const GenerateRaggedProposalsArgs&) { return true; }

// Moves and clips one anchor. Returns whether the box is large enough to keep.
template <class T, class Args>
bool DecodeProposal(const Args& op, int64_t image, int64_t anchor, T* box) {
  const int64_t per_cell = op.scores.shape[1];
  const int64_t cells = op.scores.shape.Product(2, 4);
  const T* deltas = op.bbox_deltas.template as<T>() +
                    (image * per_cell + anchor % per_cell) * 4 * cells + anchor / per_cell;
  const T* corners = op.anchors.template as<T>() + 4 * anchor;
  const T* variances = op.variances.template as<T>() + 4 * anchor;
  const T* image_shape = op.im_shape.template as<T>() + image * op.im_shape.shape[1];
  const T scale = op.im_shape.shape[1] == 3 ? image_shape[2] : 1;
  const T edge = HasPixelOffset(op) ? 1 : 0;
  const T most_growth = std::log(T(1000) / 16);
  bool keep = true;
  for (const int near : {0, 1}) {
    const int far = near + 2;
    const T extent = image_shape[1 - near];
    const T anchor_size = corners[far] - corners[near] + edge;
    const T centre =
        variances[near] * deltas[near * cells] * anchor_size + (corners[near] + anchor_size / 2);
    const T size =
        std::exp(std::min(variances[far] * deltas[far * cells], most_growth)) * anchor_size;
    box[near] = std::max<T>(std::min(centre - size / 2, extent - edge), 0);
    box[far] = std::max<T>(std::min(centre + size / 2 - edge, extent - edge), 0);
    keep &= (box[far] - box[near]) / scale + edge >= std::max<T>(op.attrs.min_size, 1);
  }
  return keep;
}

template <class T, class Args>
void Propose(const Args& op) {
  const auto& attrs = op.attrs;
  const int64_t per_cell = op.scores.shape[1];
  const int64_t cells = op.scores.shape.Product(2, 4);
  auto* all = op.scratch.template Take<Detection<T>>(per_cell * cells);
  T* boxes = op.scratch.template Take<T>(4 * per_cell * cells);
  std::vector<int64_t>* ends = op.rpn_rois.lod.empty() ? nullptr : op.rpn_rois.NewLoD(1).data();
  int64_t rows = 0;
  for (int64_t image = 0; image < op.scores.rows(); ++image) {
    Detection<T>* end = all;
    for (int64_t anchor = 0; anchor < per_cell * cells; ++anchor) {
      const T score =
          op.scores
              .template as<T>()[(image * per_cell + anchor % per_cell) * cells + anchor / per_cell];
      if (!std::isnan(score)) *end++ = {score, 0, anchor, 0};
    }
    const Detections<T> best = BestOf(absl::MakeSpan(all, end), ProposalLimit(attrs.pre_nms_top_n));
    int64_t count = 0;
    for (const Detection<T>& one : best) {
      if (DecodeProposal(op, image, one.box, boxes + 4 * one.box)) best[count++] = one;
    }
    if (attrs.nms_thresh > 0) {
      count =
          KeepApart<T>(best.first(count), boxes, attrs.nms_thresh, attrs.eta, !HasPixelOffset(op),
                       ProposalLimit(attrs.post_nms_top_n), TakeBoxBlocks<T>(op.scratch, count));
    }
    T* rois = op.rpn_rois.template as<T>() + 4 * rows;
    T* scores = op.rpn_roi_probs.template as<T>() + rows;
    std::fill_n(rois, 4, 0);
    *scores = 0;
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(boxes + 4 * best[i].box, 4, rois + 4 * i);
      scores[i] = best[i].score;
    }
    count = std::max<int64_t>(count, 1);
    if (op.rpn_rois_num != nullptr)
      op.rpn_rois_num->template as<int32_t>()[image] = static_cast<int32_t>(count);
    rows += count;
    if (ends != nullptr) ends->push_back(rows);
  }
  op.rpn_roi_probs.lod = op.rpn_rois.lod;
  op.rpn_rois.shape[0] = op.rpn_roi_probs.shape[0] = rows;
}

template <class Args>
absl::Status InferProposals(const Args& op) {
  LODE_RETURN_IF_ERROR(CheckRank("Scores", op.scores, 4));
  const Shape& scores = op.scores.shape;
  LODE_RETURN_IF_ERROR(
      CheckShape("BboxDeltas", op.bbox_deltas, scores.With(1, MultiplySizes(scores[1], 4))));
  const int64_t anchors = op.scores.row_size();
  LODE_REQUIRE(Compatible(op.anchors.numel(), MultiplySizes(anchors, 4)) &&
                   Compatible(op.variances.numel(), op.anchors.numel()),
               "Anchors has shape ", op.anchors.shape, " and Variances ", op.variances.shape,
               ", but each needs 4 numbers for each of an image's ", anchors, " scores");
  const int64_t per_image =
      anchors == 0 ? 1 : LimitedTo(anchors, ProposalLimit(op.attrs.pre_nms_top_n));
  op.rpn_rois.shape = {MultiplySizes(scores[0], per_image), 4};
  op.rpn_roi_probs.shape = op.rpn_rois.shape.With(1, 1);
  if (op.rpn_rois_num != nullptr) {
    op.rpn_rois_num->dtype = DType::kInt32;
    op.rpn_rois_num->shape = {scores[0]};
  }
  return absl::OkStatus();
}

// Counted from min_level.
template <class T>
int64_t PyramidLevelOf(const DistributeFpnProposalsAttrs& attrs, const T* box, int64_t levels) {
  const T side = std::sqrt(BoxArea(box, !attrs.pixel_offset));
  const T level = std::floor(std::log2(side / attrs.refer_scale + T(1e-6)) + attrs.refer_level) -
                  attrs.min_level;
  return level > 0 ? static_cast<int64_t>(std::min<T>(level, levels - 1)) : 0;
}

template <class T>
void DistributeByLevel(const DistributeFpnProposalsArgs& op, absl::Span<const int64_t> offsets) {
  const T* boxes = op.fpn_rois.as<T>();
  const int64_t levels = std::ssize(op.multi_fpn_rois);
  int64_t* level_of = op.scratch.Take<int64_t>(op.fpn_rois.rows());
  for (int64_t i = 0; i < op.fpn_rois.rows(); ++i)
    level_of[i] = PyramidLevelOf(op.attrs, boxes + 4 * i, levels);
  int32_t placed = 0;
  for (int64_t level = 0; level < levels; ++level) {
    Operand& out = *op.multi_fpn_rois[level];
    std::vector<int64_t>* ends = out.lod.empty() ? nullptr : out.NewLoD(1).data();
    int64_t rows = 0;
    for (size_t image = 0; image + 1 < offsets.size(); ++image) {
      const int64_t before = rows;
      for (int64_t i = offsets[image]; i < offsets[image + 1]; ++i) {
        if (level_of[i] != level) continue;
        std::copy_n(boxes + 4 * i, 4, out.as<T>() + 4 * rows++);
        op.restore_index.as<int32_t>()[i] = placed++;
      }
      if (ends != nullptr) ends->push_back(rows);
      if (op.level_counts.empty()) continue;
      op.level_counts[level]->as<int32_t>()[image] = static_cast<int32_t>(rows - before);
    }
    out.shape[0] = rows;
  }
}

}  // namespace

absl::Status Infer(const GenerateProposalsArgs& op) {
  LODE_RETURN_IF_ERROR(InferProposals(op));
  return CheckShape("ImShape", op.im_shape, {op.scores.rows(), 2});
}

absl::Status Infer(const GenerateRaggedProposalsArgs& op) {
  LODE_RETURN_IF_ERROR(InferProposals(op));
  op.rpn_rois.lod = op.rpn_roi_probs.lod = LoD::Unknown(1);
  return CheckShape("ImInfo", op.im_shape, {op.scores.rows(), 3});
}

absl::Status RunCpu(const GenerateRaggedProposalsArgs& op) {
  LODE_REQUIRE(op.scores.rows() > 0, "Scores has no image, but a LoD needs at least one sequence");
  VisitFloat(op.scores.dtype, [&]<class T>(T) { Propose<T>(op); });
  return absl::OkStatus();
}

absl::Status RunCpu(const GenerateProposalsArgs& op) {
  VisitFloat(op.scores.dtype, [&]<class T>(T) { Propose<T>(op); });
  return absl::OkStatus();
}

absl::Status Infer(const DistributeFpnProposalsArgs& op) {
  LODE_RETURN_IF_ERROR(CheckShape("FpnRois", op.fpn_rois, {kUnknown, 4}));
  const int64_t levels = std::ssize(op.multi_fpn_rois);
  LODE_REQUIRE(AddSizes(op.attrs.min_level, levels - 1) == op.attrs.max_level &&
                   op.attrs.min_level >= 0 &&
                   (op.level_counts.empty() || std::ssize(op.level_counts) == levels),
               "each list of outputs needs one for each level from ", op.attrs.min_level, " to ",
               op.attrs.max_level);
  for (Operand* out : op.multi_fpn_rois) {
    out->shape = op.fpn_rois.shape;
    if (!op.fpn_rois.lod.empty()) out->lod = LoD::Unknown(1);
  }
  for (Operand* counts : op.level_counts) {
    counts->dtype = DType::kInt32;
    counts->shape = {ImageCountOf(op.fpn_rois, op.rois_num)};
  }
  op.restore_index.dtype = DType::kInt32;
  op.restore_index.shape = {op.fpn_rois.rows(), 1};
  return absl::OkStatus();
}

absl::Status RunCpu(const DistributeFpnProposalsArgs& op) {
  LODE_ASSIGN_OR_RETURN(const auto offsets, BoxOffsetsOf(op.fpn_rois, op.rois_num, op.scratch));
  VisitFloat(op.fpn_rois.dtype, [&]<class T>(T) { DistributeByLevel<T>(op, offsets); });
  return absl::OkStatus();
}

}  // namespace lode::kernels
