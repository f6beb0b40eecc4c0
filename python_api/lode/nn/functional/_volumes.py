"""Convolution and pooling along three axes."""

from collections.abc import Sequence
from typing import Any

from lode._ops import Name, as_list, op
from lode._variable import Variable
from lode.nn.functional._vision import (
    Padding,
    Pair,
    max_pool_with_mask,
    refuse_given,
    spatial_padding,
    unpool,
    with_bias,
)

__all__ = [
    "adaptive_avg_pool3d", "adaptive_max_pool3d", "avg_pool3d", "conv3d", "conv3d_transpose",
    "max_pool3d", "max_unpool3d",
]  # fmt: skip


def _window_attrs(stride: Pair, padding: Any, data_format: str) -> dict[str, Any]:
    """Takes "SAME", "VALID", one, three or six sizes, or a pair for each of the five axes."""
    if data_format not in ("NCDHW", "NDHWC"):
        raise ValueError(f"data_format is '{data_format}', but must be 'NCDHW' or 'NDHWC'")
    attrs = {"strides": as_list(stride, 3), "data_format": data_format}
    if isinstance(padding, str):
        return attrs | {"padding_algorithm": padding.upper()}
    sizes = as_list(padding, 3)
    if sizes and isinstance(sizes[0], list | tuple):
        sizes = spatial_padding(sizes, data_format.index("D"), 3)
    return attrs | {"paddings": sizes}


def conv3d(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Variable:
    attrs = _window_attrs(stride, padding, data_format)
    attrs |= {"dilations": as_list(dilation, 3), "groups": groups}
    return with_bias(op("conv3d", {"Input": x, "Filter": weight}, **attrs), bias, data_format)


def max_pool3d(
    x: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Any:
    if return_mask:
        if data_format != "NCDHW":
            raise ValueError(f"data_format is '{data_format}', but return_mask needs 'NCDHW'")
        return max_pool_with_mask(3, x, kernel_size, stride, padding, ceil_mode=ceil_mode)
    attrs = _window_attrs(kernel_size if stride is None else stride, padding, data_format)
    attrs |= {"ksize": as_list(kernel_size, 3), "ceil_mode": ceil_mode}
    return op("pool3d", {"X": x}, pooling_type="max", **attrs)


def adaptive_max_pool3d(
    x: Variable, output_size: Pair, return_mask: bool = False, name: Name = None
) -> Any:
    if return_mask:
        return max_pool_with_mask(3, x, output_size, adaptive=True)
    return op("pool3d", {"X": x}, pooling_type="max", ksize=as_list(output_size, 3), adaptive=True)


def max_unpool3d(
    x: Variable,
    indices: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    data_format: str = "NCDHW",
    output_size: Sequence[int] | None = None,
    name: Name = None,
) -> Variable:
    return unpool(3, x, indices, kernel_size, stride, padding, data_format, output_size)


def conv3d_transpose(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: Pair = 1,
    padding: Padding = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
    output_size: Pair | None = None,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Variable:
    attrs = _window_attrs(stride, padding, data_format)
    attrs |= {"dilations": as_list(dilation, 3), "output_size": as_list(output_size, 3)}
    attrs |= {"output_padding": as_list(output_padding or None, 3), "groups": groups}
    out = op("conv3d_transpose", {"Input": x, "Filter": weight}, **attrs)
    return with_bias(out, bias, data_format)


def avg_pool3d(
    x: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: None = None,
    data_format: str = "NCDHW",
    name: Name = None,
) -> Variable:
    refuse_given(divisor_override=divisor_override)
    attrs = _window_attrs(kernel_size if stride is None else stride, padding, data_format)
    attrs |= {"ksize": as_list(kernel_size, 3), "ceil_mode": ceil_mode, "exclusive": exclusive}
    return op("pool3d", {"X": x}, pooling_type="avg", **attrs)


def adaptive_avg_pool3d(
    x: Variable, output_size: Pair, data_format: str = "NCDHW", name: Name = None
) -> Variable:
    attrs = {"ksize": as_list(output_size, 3), "data_format": data_format}
    return op("pool3d", {"X": x}, pooling_type="avg", adaptive=True, **attrs)
