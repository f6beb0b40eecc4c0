"""Deformable convolution, which `vision.ops` and `static.nn` both offer."""

from typing import Any

from lode._ops import Name, as_list, op
from lode._variable import Variable
from lode.nn._weighted import Conv2D
from lode.nn.functional._vision import Pair, with_bias


def deform_conv2d(
    x: Variable,
    offset: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Variable | None = None,
    name: Name = None,
) -> Variable:
    attrs: dict[str, Any] = {"strides": as_list(stride, 2), "paddings": as_list(padding, 2)}
    attrs |= {"dilations": as_list(dilation, 2), "deformable_groups": deformable_groups}
    inputs = {"Input": x, "Offset": offset, "Filter": weight, "Mask": mask}
    op_type = "deformable_conv_v1" if mask is None else "deformable_conv"
    return with_bias(op(op_type, inputs, groups=groups, **attrs), bias, "NCHW")


class DeformConv2D(Conv2D):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair = 0,
        dilation: Pair = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        attrs = {"weight_attr": weight_attr, "bias_attr": bias_attr}
        super().__init__(in_channels, out_channels, kernel_size, groups=groups, **attrs)
        self._geometry = stride, padding, dilation, deformable_groups, groups

    def forward(  # type: ignore[override]
        self, x: Variable, offset: Variable, mask: Variable | None = None
    ) -> Variable:
        return deform_conv2d(x, offset, self.weight, self.bias, *self._geometry, mask)
