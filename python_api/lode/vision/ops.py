"""The ops of detectors. They have no gradients."""

from collections.abc import Sequence
from typing import Any

from lode import tensor
from lode._ops import Name, as_list, op, outputs, tensor_or_number
from lode._variable import Variable
from lode.nn._deformable import DeformConv2D, deform_conv2d
from lode.nn._layer import Layer
from lode.nn.functional._vision import Pair

__all__ = [
    "DeformConv2D", "PSRoIPool", "RoIAlign", "RoIPool", "box_coder", "deform_conv2d",
    "distribute_fpn_proposals", "generate_proposals", "matrix_nms", "nms", "prior_box",
    "psroi_pool", "roi_align", "roi_pool", "yolo_box",
]  # fmt: skip


def _each(op_type: str, inputs: dict[str, Any], **attrs: Any) -> tuple[Variable, ...]:
    return tuple(slot[0] for slot in outputs(op_type, inputs, **attrs))


def yolo_box(
    x: Variable,
    img_size: Variable,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: Name = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Variable, ...]:
    """The boxes, and their scores for each class."""
    attrs: dict[str, Any] = {"anchors": anchors, "class_num": class_num, "clip_bbox": clip_bbox}
    attrs |= {"conf_thresh": conf_thresh, "downsample_ratio": downsample_ratio}
    attrs |= {"scale_x_y": scale_x_y, "iou_aware": iou_aware, "iou_aware_factor": iou_aware_factor}
    return _each("yolo_box", {"X": x, "ImgSize": img_size}, **attrs)


def prior_box(
    input: Variable,
    image: Variable,
    min_sizes: float | Sequence[float],
    max_sizes: float | Sequence[float] | None = None,
    aspect_ratios: float | Sequence[float] = (1.0,),
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: Name = None,
) -> tuple[Variable, ...]:
    """The boxes, and their variances."""
    attrs: dict[str, Any] = {"min_sizes": as_list(min_sizes), "max_sizes": as_list(max_sizes)}
    attrs |= {"aspect_ratios": as_list(aspect_ratios), "variances": variance, "offset": offset}
    attrs |= {"flip": flip, "clip": clip, "step_w": steps[0], "step_h": steps[1]}
    attrs["min_max_aspect_ratios_order"] = min_max_aspect_ratios_order
    return _each("prior_box", {"Input": input, "Image": image}, **attrs)


def box_coder(
    prior_box: Variable,
    prior_box_var: Variable | Sequence[float] | None,
    target_box: Variable,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: Name = None,
) -> Variable:
    given, numbers = tensor_or_number(prior_box_var)
    inputs = {"PriorBox": prior_box, "PriorBoxVar": given, "TargetBox": target_box}
    attrs = {"code_type": code_type, "box_normalized": box_normalized, "axis": axis}
    return op("box_coder", inputs, variance=numbers, **attrs)


def _pooled(
    op_type: str, x: Variable, boxes: Variable, counts: Variable | None, size: Pair, **attrs: Any
) -> Variable:
    height, width = as_list(size, 2)
    inputs = {"X": x, "ROIs": boxes, "RoisNum": counts}
    return op(op_type, inputs, pooled_height=height, pooled_width=width, **attrs)


def roi_pool(
    x: Variable,
    boxes: Variable,
    boxes_num: Variable | None,
    output_size: Pair,
    spatial_scale: float = 1.0,
    name: Name = None,
) -> Variable:
    """`boxes_num` counts each image's boxes. Ragged boxes need none."""
    return _pooled("roi_pool", x, boxes, boxes_num, output_size, spatial_scale=spatial_scale)


def psroi_pool(
    x: Variable,
    boxes: Variable,
    boxes_num: Variable | None,
    output_size: Pair,
    spatial_scale: float = 1.0,
    name: Name = None,
) -> Variable:
    height, width = as_list(output_size, 2)
    attrs = {"output_channels": x.shape[1] // (height * width), "spatial_scale": spatial_scale}
    return _pooled("psroi_pool", x, boxes, boxes_num, output_size, **attrs)


def roi_align(
    x: Variable,
    boxes: Variable,
    boxes_num: Variable | None,
    output_size: Pair,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: Name = None,
) -> Variable:
    attrs = {"spatial_scale": spatial_scale, "sampling_ratio": sampling_ratio, "aligned": aligned}
    return _pooled("roi_align", x, boxes, boxes_num, output_size, **attrs)


class _RegionLayer(Layer):
    def __init__(self, output_size: Pair, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._settings = output_size, spatial_scale


class RoIPool(_RegionLayer):
    def forward(self, x: Variable, boxes: Variable, boxes_num: Variable) -> Variable:
        return roi_pool(x, boxes, boxes_num, *self._settings)


class PSRoIPool(_RegionLayer):
    def forward(self, x: Variable, boxes: Variable, boxes_num: Variable) -> Variable:
        return psroi_pool(x, boxes, boxes_num, *self._settings)


class RoIAlign(_RegionLayer):
    def forward(
        self, x: Variable, boxes: Variable, boxes_num: Variable, aligned: bool = True
    ) -> Variable:
        return roi_align(x, boxes, boxes_num, *self._settings, aligned=aligned)


def nms(
    boxes: Variable,
    iou_threshold: float = 0.3,
    scores: Variable | None = None,
    category_idxs: Variable | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Variable:
    """The positions of the boxes that are kept, best first. With no scores they are in order."""
    if scores is None:
        return op("nms", {"Boxes": boxes}, iou_threshold=iou_threshold)[:top_k]

    def best_of(members: Variable) -> Variable:
        order = members[tensor.argsort(scores[members], descending=True)]
        kept: Variable = order[nms(boxes[order], iou_threshold)]
        return kept

    if category_idxs is None:
        return best_of(tensor.arange(tensor.numel(scores)))[:top_k]
    if not categories:
        raise ValueError("category_idxs needs categories, the list of the values that it holds")
    kept = tensor.concat([best_of(tensor.nonzero(category_idxs == c)[:, 0]) for c in categories])
    return kept[tensor.argsort(scores[kept], descending=True)][:top_k]


def matrix_nms(
    bboxes: Variable,
    scores: Variable,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: Name = None,
) -> tuple[Variable, Variable | None, Variable | None]:
    """The detections, each image's count and their positions. What is not asked for is None."""
    attrs: dict[str, Any] = {"score_threshold": score_threshold, "post_threshold": post_threshold}
    attrs |= {"nms_top_k": nms_top_k, "keep_top_k": keep_top_k, "normalized": normalized}
    attrs |= {"use_gaussian": use_gaussian, "gaussian_sigma": gaussian_sigma}
    attrs["background_label"] = background_label
    found, index, counts = _each("matrix_nms", {"BBoxes": bboxes, "Scores": scores}, **attrs)
    return found, counts if return_rois_num else None, index if return_index else None


def generate_proposals(
    scores: Variable,
    bbox_deltas: Variable,
    img_size: Variable,
    anchors: Variable,
    variances: Variable,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: Name = None,
) -> tuple[Variable, Variable, Variable | None]:
    """The boxes, their scores, and if asked each image's count."""
    inputs = {"Scores": scores, "BboxDeltas": bbox_deltas, "ImShape": img_size}
    inputs |= {"Anchors": anchors, "Variances": variances}
    attrs: dict[str, Any] = {"pre_nms_topN": pre_nms_top_n, "post_nms_topN": post_nms_top_n}
    attrs |= {"nms_thresh": nms_thresh, "min_size": min_size, "pixel_offset": pixel_offset}
    boxes, chances, counts = _each("generate_proposals_v2", inputs, eta=eta, **attrs)
    return boxes, chances, counts if return_rois_num else None


def distribute_fpn_proposals(
    fpn_rois: Variable,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Variable | None = None,
    name: Name = None,
) -> tuple[list[Variable], Variable, list[Variable] | None]:
    """Each level's boxes, where each box went, and given `rois_num` each level's counts."""
    attrs: dict[str, Any] = {"min_level": min_level, "max_level": max_level}
    attrs |= {"refer_level": refer_level, "refer_scale": refer_scale, "pixel_offset": pixel_offset}
    inputs = {"FpnRois": fpn_rois, "RoisNum": rois_num}
    levels, (order,), counts = outputs(
        "distribute_fpn_proposals", inputs, max_level - min_level + 1, **attrs
    )
    return levels, order, None if rois_num is None else counts
