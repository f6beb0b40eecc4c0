"""Resizing signals, images and volumes."""

from collections.abc import Sequence
from typing import Any

from lode._ops import Name, Sizes, as_list, layout_of, op, program_of, sized
from lode._variable import Variable
from lode.nn.functional._signals import adaptive_avg_pool1d
from lode.nn.functional._vision import adaptive_avg_pool2d
from lode.nn.functional._volumes import adaptive_avg_pool3d

__all__ = ["interpolate", "upsample"]

_MODES = {
    3: ("linear", "area"),
    4: ("nearest", "bilinear", "bicubic", "area"),
    5: ("trilinear", "area"),
}


def _by_area(x: Variable, size: Sizes | None, layout: str) -> Variable:
    if size is None or any(isinstance(each, Variable) for each in as_list(size)):
        raise ValueError("the mode 'area' needs size, as numbers")
    sizes = as_list(size)
    if x.ndim == 5:
        return adaptive_avg_pool3d(x, sizes, layout.replace("H", "DH"))
    if x.ndim == 4:
        return adaptive_avg_pool2d(x, sizes, layout)
    if layout != "NCHW":
        raise ValueError("the mode 'area' needs a signal's channels first; transpose it")
    return adaptive_avg_pool1d(x, sizes[0])


def interpolate(
    x: Variable,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    program_of([x])
    mode, layout, axes = mode.lower(), layout_of(data_format), x.ndim - 2
    if mode not in (modes := _MODES.get(x.ndim, ())):
        raise NotImplementedError(
            f"Lode does not implement the mode '{mode}' for shape {x.shape}; use one of {modes}"
        )
    if mode == "area":
        return _by_area(x, size, layout)
    inputs, given = sized([] if size is None else size, "sizes", "OutSize", "SizeTensor")
    if len(given["sizes"]) not in (0, axes):
        raise ValueError(f"size is {size}, but must have a number for each of {axes} spatial axes")
    names = ("out_d", "out_h", "out_w")[-axes:]
    attrs: dict[str, Any] = dict(zip(names, given["sizes"], strict=False))
    attrs |= {"align_corners": align_corners, "align_mode": align_mode, "data_layout": layout}
    attrs["scale"] = as_list(scale_factor, axes)
    attrs["interp_method"] = mode if mode in ("nearest", "bilinear") else None
    return op(f"{mode}_interp_v2", {"X": x, **inputs}, **attrs)


upsample = interpolate
