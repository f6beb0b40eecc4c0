from collections.abc import Sequence
from typing import Any

from lode import _core, tensor
from lode._dtypes import dtype_name
from lode._ops import as_list, layer, op, program_of
from lode._parameters import AttrLike, Namer, ParamAttr
from lode._variable import Variable
from lode.nn.functional._vision import Padding, Pair, padding_attrs
from lode.nn.initializer import Constant, KaimingNormal

__all__ = ["batch_norm", "conv2d", "embedding", "fc", "layer_norm"]

Name = str | None


def activated(x: Variable, activation: Name) -> Variable:
    return op(activation, {"X": x}) if activation else x


def fc(
    x: Variable | Sequence[Variable],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: AttrLike | Sequence[AttrLike] = None,
    bias_attr: AttrLike = None,
    activation: Name = None,
    name: Name = None,
) -> Variable:
    """Several inputs each get a weight, and their products are added."""
    inputs, namer = as_list(x), Namer("fc", name)
    program_of(inputs)

    def product(each: Variable, attr: AttrLike, bias: _core.Param | None) -> Variable:
        flat = (
            each
            if num_flatten_dims in (-1, each.ndim - 1)
            else tensor.flatten(each, num_flatten_dims)
        )
        weight = namer.weight(attr)
        return layer([flat], lambda builder: _core.linear(builder, flat.name, size, weight, bias))

    biases = [namer.optional_bias(bias_attr), *[None] * (len(inputs) - 1)]
    attrs = as_list(weight_attr or ParamAttr(), len(inputs))
    products = [product(*parts) for parts in zip(inputs, attrs, biases, strict=True)]
    return activated(products[0] if len(products) == 1 else tensor.add_n(products), activation)


def embedding(
    input: Variable,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: AttrLike = None,
    dtype: Any = "float32",
) -> Variable:
    (rows, width), table = size, Namer("embedding").weight(param_attr)
    return layer(
        [input],
        lambda b: _core.embedding(
            b, input.name, rows, width, padding_idx, dtype_name(dtype), table, bool(is_sparse)
        ),
    )


def conv2d(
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
    data_format: str = "NCHW",
) -> Variable:
    namer, pads = Namer("conv2d", name), padding_attrs(padding, data_format)
    geometry = (
        as_list(filter_size, 2),
        as_list(stride, 2),
        pads["paddings"],
        pads["padding_algorithm"],
        as_list(dilation, 2),
    )
    params = namer.weight(param_attr, KaimingNormal()), namer.optional_bias(bias_attr)
    out = layer(
        [input],
        lambda b: _core.conv2d(
            b, input.name, num_filters, *geometry, groups or 1, data_format, *params
        ),
    )
    return activated(out, act)


def batch_norm(
    input: Variable,
    act: Name = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: Name = None,
    moving_mean_name: Name = None,
    moving_variance_name: Name = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Variable:
    namer = Namer("batch_norm", name)
    settings = epsilon, data_layout, is_test, bool(use_global_stats), momentum
    params = (
        namer.weight(param_attr, Constant(1)),
        namer.bias(bias_attr),
        namer.weight(moving_mean_name, Constant(0)),
        namer.weight(moving_variance_name, Constant(1)),
    )
    out = layer([input], lambda b: _core.batch_norm(b, input.name, *settings, *params))
    return activated(out, act)


def layer_norm(
    input: Variable,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    act: Name = None,
    name: Name = None,
) -> Variable:
    if not (scale and shift):
        raise NotImplementedError(
            "this layer always scales and shifts; use nn.functional.layer_norm"
        )
    namer = Namer("layer_norm", name)
    params = namer.weight(param_attr, Constant(1)), namer.bias(bias_attr)
    out = layer(
        [input], lambda b: _core.layer_norm(b, input.name, begin_norm_axis, epsilon, *params)
    )
    return activated(out, act)
