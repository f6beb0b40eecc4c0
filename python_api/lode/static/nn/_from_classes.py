"""Layers that make a layer class of `nn` to fit their input, and call it."""

from typing import Any

from lode._ops import Name, activated
from lode._parameters import AttrLike
from lode._variable import Variable
from lode.nn._deformable import DeformConv2D
from lode.nn._norms import SpectralNorm
from lode.nn._weighted import Bilinear, Conv3D, Conv3DTranspose
from lode.nn.functional._vision import Padding, Pair

__all__ = [
    "bilinear_tensor_product", "conv3d", "conv3d_transpose", "deform_conv2d", "spectral_norm",
]  # fmt: skip


def bilinear_tensor_product(
    x: Variable,
    y: Variable,
    size: int,
    act: Name = None,
    name: Name = None,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
) -> Variable:
    return activated(Bilinear(x.shape[1], y.shape[1], size, param_attr, bias_attr)(x, y), act)


def conv3d(
    input: Variable,
    num_filters: int,
    filter_size: Pair,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int | None = None,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    use_cudnn: bool = True,
    act: Name = None,
    name: Name = None,
    data_format: str = "NCDHW",
) -> Variable:
    channels = input.shape[data_format.index("C")]
    geometry = channels, num_filters, filter_size, stride, padding, dilation, groups or 1, "zeros"
    return activated(Conv3D(*geometry, param_attr, bias_attr, data_format)(input), act)


def conv3d_transpose(
    input: Variable,
    num_filters: int,
    output_size: Pair | None = None,
    filter_size: Pair | None = None,
    padding: Padding = 0,
    stride: Pair = 1,
    dilation: Pair = 1,
    groups: int | None = None,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    use_cudnn: bool = True,
    act: Name = None,
    name: Name = None,
    data_format: str = "NCDHW",
) -> Variable:
    if filter_size is None:
        raise ValueError("conv3d_transpose needs filter_size")
    channels = input.shape[data_format.index("C")]
    geometry = channels, num_filters, filter_size, stride, padding, 0, dilation, groups or 1
    made = Conv3DTranspose(*geometry, param_attr, bias_attr, data_format)
    return activated(made(input, output_size), act)


def deform_conv2d(
    x: Variable,
    offset: Variable,
    mask: Variable | None,
    num_filters: int,
    filter_size: Pair,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    im2col_step: int = 1,
    weight_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    name: Name = None,
) -> Any:
    geometry = filter_size, stride, padding, dilation, deformable_groups, groups
    return DeformConv2D(x.shape[1], num_filters, *geometry, weight_attr, bias_attr)(x, offset, mask)


def spectral_norm(
    weight: Variable, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: Name = None
) -> Any:
    return SpectralNorm(weight.shape, dim, power_iters, eps, weight.dtype)(weight)
