#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

#include "ops/detection/args.h"
#include "ops/detection/kernels/batches.h"
#include "ops/detection/kernels/detections.h"
#include "ops/sequence/kernels/sequences.h"

namespace lode::kernels {
namespace {

// The scores of the best `limit` detections so far. Greedy suppression never raises a score and
// earlier classes win ties, so a later candidate must beat the worst of them to be reported.
template <class T>
class BestScores {
 public:
  // With no positive limit, nothing but `threshold` holds a candidate back.
  BestScores(int64_t limit, T threshold, T* memory)
      : limit_(limit), threshold_(threshold), heap_(memory) {}

  T to_beat() const { return limit_ > 0 && size_ == limit_ ? heap_[0] : threshold_; }

  void Add(T score) {
    if (limit_ <= 0 || !(score > to_beat())) return;
    if (size_ == limit_) std::pop_heap(heap_, heap_ + size_--, std::greater());
    heap_[size_++] = score;
    std::push_heap(heap_, heap_ + size_, std::greater());
  }

 private:
  const int64_t limit_;
  const T threshold_;
  T* const heap_;
  int64_t size_ = 0;
};

// What the two kinds of suppression share. Scores are [images, classes, boxes], or [boxes, classes]
// when each class has boxes of its own.
struct DetectionBatch {
  bool boxes_per_class() const { return scores.rank() == 2; }
  int64_t classes() const { return scores.shape[1]; }

  absl::Status Infer(int64_t per_class_limit, int64_t per_image_limit) const {
    int64_t most = scores.numel();
    if (boxes_per_class()) {
      LODE_RETURN_IF_ERROR(CheckShape("BBoxes", boxes, {scores.rows(), classes(), 4}));
    } else {
      LODE_RETURN_IF_ERROR(CheckRank("Scores", scores, 3));
      LODE_RETURN_IF_ERROR(CheckShape("BBoxes", boxes, {scores.rows(), scores.shape[2], 4}));
      LODE_RETURN_IF_ERROR(CheckSequenceCount(scores.rows(), "images"));
      const int64_t found = MultiplySizes(classes(), LimitedTo(scores.shape[2], per_class_limit));
      most = MultiplySizes(scores.rows(), LimitedTo(found, per_image_limit));
    }
    out.shape = {most, 6};
    if (index != nullptr) {
      index->dtype = DType::kInt32;
      index->shape = {most, 1};
    }
    if (counts != nullptr) {
      counts->dtype = DType::kInt32;
      counts->shape = {boxes_per_class() ? ImageCountOf(boxes, box_counts) : scores.rows()};
    }
    return absl::OkStatus();
  }

  // `suppress` gets one class's candidates, best first, and returns how many it has kept at their
  // front. `choose` gets all that an image has kept, and returns those to report, in order.
  // If they are the best `reported` by their first scores, the others need not be looked at.
  template <class T, class Attrs, class Suppress, class Choose>
  absl::Status Run(const Attrs& attrs, bool with_lod, int64_t reported, Scratch& scratch,
                   Suppress suppress, Choose choose) const {
    absl::Span<const int64_t> offsets;
    if (boxes_per_class()) {
      LODE_ASSIGN_OR_RETURN(offsets, BoxOffsetsOf(boxes, box_counts, scratch));
    }
    const int64_t images = boxes_per_class() ? std::ssize(offsets) - 1 : scores.rows();
    const int64_t per_class = boxes_per_class() ? scores.rows() : scores.shape[2];
    const int64_t step = boxes_per_class() ? classes() : 1;
    auto* kept =
        scratch.Take<Detection<T>>(classes() * LimitedTo(per_class, attrs.nms_top_k) + per_class);
    T* heap = scratch.Take<T>(std::clamp<int64_t>(reported, 0, scores.numel()));
    std::vector<int64_t>* ends = with_lod ? out.NewLoD(1).data() : nullptr;
    int64_t rows = 0;
    for (int64_t image = 0; image < images; ++image) {
      const int64_t count = boxes_per_class() ? offsets[image + 1] - offsets[image] : per_class;
      Detection<T>* kept_end = kept;
      BestScores<T> best(reported, attrs.score_threshold, heap);
      for (int64_t label = 0; label < classes() && count > 0; ++label) {
        if (label == attrs.background_label) continue;
        const int64_t first_box = boxes_per_class() ? offsets[image] * step + label : image * count;
        const T* score =
            scores.as<T>() + (boxes_per_class() ? first_box : (image * classes() + label) * count);
        Detection<T>* end = kept_end;
        const T to_beat = best.to_beat();
        for (int64_t i = 0; i < count * step; i += step) {
          if (score[i] > to_beat) *end++ = {score[i], label, first_box + i, 0};
        }
        end = kept_end + suppress(BestOf(absl::MakeSpan(kept_end, end), attrs.nms_top_k));
        for (; kept_end < end; ++kept_end) best.Add(kept_end->score);
      }
      const Detections<T> chosen = choose(absl::MakeSpan(kept, kept_end));
      for (const Detection<T>& detection : chosen) Report(detection, rows++);
      if (counts != nullptr) counts->as<int32_t>()[image] = static_cast<int32_t>(chosen.size());
      if (ends != nullptr) ends->push_back(rows);
    }
    out.shape[0] = rows;
    if (index != nullptr) {
      index->shape[0] = rows;
      index->lod = out.lod;
    }
    return absl::OkStatus();
  }

  template <class T>
  void Report(const Detection<T>& detection, int64_t row) const {
    T* values = out.as<T>() + 6 * row;
    values[0] = static_cast<T>(detection.label);
    values[1] = detection.score;
    std::copy_n(boxes.as<T>() + 4 * detection.box, 4, values + 2);
    if (index != nullptr) index->as<int32_t>()[row] = static_cast<int32_t>(detection.box);
  }

  const Operand& boxes;
  const Operand& scores;
  const Operand* box_counts;
  Operand& out;
  Operand* index;
  Operand* counts;
};

DetectionBatch BatchOf(const SuppressionArgs& op) {
  return {op.boxes, op.scores, op.rois_num, op.out, op.index, op.nms_rois_num};
}

DetectionBatch BatchOf(const MatrixNmsArgs& op) {
  return {op.boxes, op.scores, nullptr, op.out, op.index, op.rois_num};
}

template <class T>
absl::Status SuppressGreedily(const SuppressionArgs& op) {
  const SuppressionAttrs& attrs = op.attrs;
  const T* boxes = op.boxes.as<T>();
  auto* blocks = TakeBoxBlocks<T>(op.scratch, op.scores.shape[op.scores.rank() == 2 ? 0 : 2]);
  const auto suppress = [&](Detections<T> candidates) {
    return KeepApart<T>(candidates, boxes, attrs.nms_threshold, attrs.nms_eta, attrs.normalized,
                        attrs.keep_top_k, blocks);
  };
  // By label, and then by score, or as they came if each class has its own boxes.
  const auto choose = [&, by_box = op.scores.rank() == 2](Detections<T> kept) {
    const auto arrange = [&](Detections<T> list) {
      for (size_t i = 0; i < list.size(); ++i) list[i].order = by_box ? list[i].box : i;
      std::sort(list.begin(), list.end(), [](const Detection<T>& a, const Detection<T>& b) {
        return std::tie(a.label, a.order) < std::tie(b.label, b.order);
      });
      return list;
    };
    return arrange(BestOf(arrange(kept), attrs.keep_top_k));
  };
  const bool with_lod = attrs.kind == SuppressionKind::kMulticlassNms;
  return BatchOf(op).Run<T>(attrs, with_lod, attrs.keep_top_k, op.scratch, suppress, choose);
}

template <class T>
absl::Status SuppressByDecay(const MatrixNmsArgs& op) {
  const MatrixNmsAttrs& attrs = op.attrs;
  const T* boxes = op.boxes.as<T>();
  T* worst_overlaps = op.scratch.Take<T>(op.scores.shape[2]);
  const auto suppress = [&](Detections<T> candidates) {
    for (size_t i = 0; i < candidates.size(); ++i) {
      T decay = 1;
      worst_overlaps[i] = 0;
      for (size_t j = 0; j < i; ++j) {
        const T overlap = BoxOverlap(boxes + 4 * candidates[i].box, boxes + 4 * candidates[j].box,
                                     attrs.normalized);
        const T excuse = worst_overlaps[j];  // A box that is itself suppressed counts for less.
        worst_overlaps[i] = std::max(worst_overlaps[i], overlap);
        decay = std::min<T>(
            decay, attrs.use_gaussian
                       ? std::exp((excuse * excuse - overlap * overlap) * attrs.gaussian_sigma)
                       : (1 - overlap) / (1 - excuse));
      }
      candidates[i].score *= decay;
    }
    const auto is_weak = [&](const Detection<T>& one) {
      return !(one.score > attrs.post_threshold);
    };
    return std::remove_if(candidates.begin(), candidates.end(), is_weak) - candidates.begin();
  };
  const auto choose = [&](Detections<T> kept) { return BestOf(kept, attrs.keep_top_k); };
  return BatchOf(op).Run<T>(attrs, /*with_lod=*/false, /*reported=*/-1, op.scratch, suppress,
                            choose);
}

}  // namespace

absl::Status Infer(const SuppressionArgs& op) {
  if (op.attrs.kind == SuppressionKind::kMulticlassNms) op.out.lod = LoD::Unknown(1);
  if (op.index != nullptr) op.index->lod = op.out.lod;
  return BatchOf(op).Infer(op.attrs.nms_top_k, op.attrs.keep_top_k);
}

absl::Status RunCpu(const SuppressionArgs& op) {
  return VisitFloat(op.boxes.dtype, [&]<class T>(T) { return SuppressGreedily<T>(op); });
}

absl::Status Infer(const MatrixNmsArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("Scores", op.scores, 3));
  return BatchOf(op).Infer(op.attrs.nms_top_k, op.attrs.keep_top_k);
}

absl::Status RunCpu(const MatrixNmsArgs& op) {
  return VisitFloat(op.boxes.dtype, [&]<class T>(T) { return SuppressByDecay<T>(op); });
}

absl::Status Infer(const NmsArgs& op) {
  op.kept.dtype = DType::kInt64;
  op.kept.shape = {op.boxes.shape[0]};
  return CheckShape("Boxes", op.boxes, {kUnknown, 4});
}

absl::Status RunCpu(const NmsArgs& op) {
  int64_t* kept = op.kept.as<int64_t>();
  int64_t count = 0;
  VisitFloat(op.boxes.dtype, [&]<class T>(T) {
    const T* boxes = op.boxes.as<T>();
    for (int64_t i = 0; i < op.boxes.rows(); ++i) {
      const auto hides = [&](int64_t better) {
        return BoxOverlap(boxes + 4 * i, boxes + 4 * better, true) > op.attrs.iou_threshold;
      };
      if (std::none_of(kept, kept + count, hides)) kept[count++] = i;
    }
  });
  op.kept.shape = {count};
  return absl::OkStatus();
}

}  // namespace lode::kernels
