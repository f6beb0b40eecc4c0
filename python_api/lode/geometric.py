"""Pooling rows by sorted ids. Paddle's other functions on graphs are not here."""

from lode._ops import Name, op
from lode._variable import Variable

__all__ = ["segment_max", "segment_mean", "segment_min", "segment_sum"]


def segment_sum(data: Variable, segment_ids: Variable, name: Name = None) -> Variable:
    return op("segment_pool", {"X": data, "SegmentIds": segment_ids}, pooltype="SUM")


def segment_mean(data: Variable, segment_ids: Variable, name: Name = None) -> Variable:
    return op("segment_pool", {"X": data, "SegmentIds": segment_ids}, pooltype="MEAN")


def segment_min(data: Variable, segment_ids: Variable, name: Name = None) -> Variable:
    return op("segment_pool", {"X": data, "SegmentIds": segment_ids}, pooltype="MIN")


def segment_max(data: Variable, segment_ids: Variable, name: Name = None) -> Variable:
    return op("segment_pool", {"X": data, "SegmentIds": segment_ids}, pooltype="MAX")
