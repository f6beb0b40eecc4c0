"""Convolution and pooling along one axis, as of images that are one row high."""

from collections.abc import Sequence
from typing import Any

from lode._ops import Name, as_list
from lode._variable import Variable
from lode.nn.functional import _vision
from lode.nn.functional._vision import Padding, Pair
from lode.tensor import squeeze, unsqueeze

__all__ = [
    "adaptive_avg_pool1d", "adaptive_max_pool1d", "avg_pool1d", "conv1d", "conv1d_transpose",
    "max_pool1d", "max_unpool1d",
]  # fmt: skip


def _row(size: Pair) -> list[int]:
    return [1, *as_list(size)]


def _row_padding(padding: Any, axis: int = 2) -> Padding:
    """Takes "SAME", "VALID", one or two sizes, or a pair for each of the three axes."""
    if isinstance(padding, str):
        return padding
    sizes = as_list(padding)
    sizes = _vision.spatial_padding(sizes, axis, 1) if len(sizes) == 3 else sizes
    return [0] * len(sizes) + sizes


def _pooling(window: Pair, stride: Pair | None, padding: Padding) -> tuple[Pair, Pair, Padding]:
    return _row(window), _row(window if stride is None else stride), _row_padding(padding)


def _signals(rows: Variable | tuple[Variable, ...]) -> Any:
    """The maxima, or those and their mask, without the axis of size 1."""
    return tuple(squeeze(row, 2) for row in rows) if isinstance(rows, tuple) else squeeze(rows, 2)


def _as_image(data_format: str) -> tuple[int, str]:
    """Where the axis of size 1 goes, and the layout that results."""
    if data_format not in ("NCL", "NLC"):
        raise ValueError(f"data_format is '{data_format}', but must be 'NCL' or 'NLC'")
    return data_format.index("L"), data_format.replace("L", "HW")


def conv1d(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: Name = None,
) -> Variable:
    axis, layout = _as_image(data_format)
    settings = _row(stride), _row_padding(padding, axis), _row(dilation), groups, layout
    return squeeze(_vision.conv2d(unsqueeze(x, axis), unsqueeze(weight, 2), bias, *settings), axis)


def max_pool1d(
    x: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: Name = None,
) -> Any:
    settings = _pooling(kernel_size, stride, padding)
    return _signals(_vision.max_pool2d(unsqueeze(x, 2), *settings, return_mask, ceil_mode))


def max_unpool1d(
    x: Variable,
    indices: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    data_format: str = "NCL",
    output_size: Sequence[int] | None = None,
    name: Name = None,
) -> Variable:
    window, step, _ = _pooling(kernel_size, stride, padding)
    size = None if output_size is None else _row(output_size[-1])
    settings = window, step, [0, *as_list(padding)], data_format, size
    return squeeze(_vision.unpool(2, unsqueeze(x, 2), unsqueeze(indices, 2), *settings), 2)


def avg_pool1d(
    x: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Padding = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: Name = None,
) -> Variable:
    settings = _pooling(kernel_size, stride, padding)
    return squeeze(_vision.avg_pool2d(unsqueeze(x, 2), *settings, ceil_mode, exclusive), 2)


def adaptive_avg_pool1d(x: Variable, output_size: int, name: Name = None) -> Variable:
    return squeeze(_vision.adaptive_avg_pool2d(unsqueeze(x, 2), _row(output_size)), 2)


def adaptive_max_pool1d(
    x: Variable, output_size: int, return_mask: bool = False, name: Name = None
) -> Any:
    return _signals(_vision.adaptive_max_pool2d(unsqueeze(x, 2), _row(output_size), return_mask))


def conv1d_transpose(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: Pair = 1,
    padding: Padding = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
    output_size: Pair | None = None,
    data_format: str = "NCL",
    name: Name = None,
) -> Variable:
    axis, layout = _as_image(data_format)
    extra = [0, *as_list(output_padding)] if output_padding else 0
    size = None if output_size is None else _row(output_size)
    settings = _row(stride), _row_padding(padding, axis), extra, _row(dilation), groups, size
    image, window = unsqueeze(x, axis), unsqueeze(weight, 2)
    return squeeze(_vision.conv2d_transpose(image, window, bias, *settings, layout), axis)
