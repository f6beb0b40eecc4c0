from collections.abc import Sequence
from typing import Any

from lode import _core, tensor
from lode._arguments import explains_types
from lode._dtypes import dtype_name
from lode._ops import Name, activated, as_list, layer, layout_of, op, program_of
from lode._parameters import AttrLike, Namer, ParamAttr
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn.functional._vision import Padding, Pair, padding_attrs, per_group
from lode.nn.initializer import Constant, KaimingNormal

__all__ = [
    "batch_norm", "conv2d", "conv2d_transpose", "embedding", "fc", "group_norm", "instance_norm",
    "layer_norm", "prelu",
]  # fmt: skip


@explains_types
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

    def product(each: Variable, attr: AttrLike, is_last: bool) -> Variable:
        flat = (
            each
            if num_flatten_dims in (-1, each.ndim - 1)
            else tensor.flatten(each, num_flatten_dims)
        )
        weight, bias = namer.weight(attr), namer.optional_bias(bias_attr if is_last else False)
        return layer([flat], lambda builder: _core.linear(builder, flat.name, size, weight, bias))

    lasts = [index == len(inputs) - 1 for index in range(len(inputs))]
    attrs = as_list(weight_attr or ParamAttr(), len(inputs))
    products = [product(*parts) for parts in zip(inputs, attrs, lasts, strict=True)]
    return activated(products[0] if len(products) == 1 else tensor.add_n(products), activation)


@explains_types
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


@explains_types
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


def _channels(x: Variable, layout: str) -> int:
    return x.shape[1 if layout[1] == "C" else -1]


@explains_types
def conv2d_transpose(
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
    data_format: str = "NCHW",
) -> Variable:
    """With no `filter_size`, it is the one that gives `output_size`."""
    window, groups = as_list(filter_size, 2), groups or 1
    if not window:
        if output_size is None:
            raise ValueError("conv2d_transpose needs filter_size or output_size")
        pads = padding_attrs(padding, data_format)["paddings"]
        for axis, wanted in enumerate(as_list(output_size, 2)):
            cropped = 2 * pads[axis] if len(pads) == 2 else sum(pads[2 * axis : 2 * axis + 2])
            reach = (input.shape[data_format.index("H") + axis] - 1) * as_list(stride, 2)[axis]
            window.append((wanted + cropped - reach - 1) // as_list(dilation, 2)[axis] + 1)
    namer, bias = Namer("conv2d_transpose", name), None
    shape = [_channels(input, data_format), per_group(num_filters, groups), *window]
    weight = namer.create(shape, input.dtype, param_attr)
    if bias_attr is not False:
        bias = namer.create([num_filters], input.dtype, bias_attr, is_bias=True)
    settings = stride, padding, 0, dilation, groups, output_size, data_format
    return activated(F.conv2d_transpose(input, weight, bias, *settings), act)


@explains_types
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


@explains_types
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


def _scaled_and_shifted(
    namer: Namer, x: Variable, layout: str, scale: AttrLike, bias: AttrLike
) -> dict[str, Variable]:
    """The inputs of a norm. As in Paddle 2.6, only an attr that is given makes a parameter."""
    inputs, shape = {"X": x}, [_channels(x, layout)]
    if scale:
        inputs["Scale"] = namer.create(shape, x.dtype, scale, default=Constant(1))
    if bias:
        inputs["Bias"] = namer.create(shape, x.dtype, bias, is_bias=True)
    return inputs


@explains_types
def group_norm(
    input: Variable,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    act: Name = None,
    data_layout: str = "NCHW",
    name: Name = None,
) -> Variable:
    namer = Namer("group_norm", name)
    inputs = _scaled_and_shifted(namer, input, data_layout, param_attr, bias_attr)
    out = op("group_norm", inputs, groups=groups, epsilon=epsilon, data_layout=data_layout)
    return activated(out, act)


@explains_types
def instance_norm(
    input: Variable,
    epsilon: float = 1e-05,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    name: Name = None,
) -> Variable:
    attrs = (param_attr, bias_attr) if param_attr and bias_attr else (None, None)
    inputs = _scaled_and_shifted(Namer("instance_norm", name), input, "NCHW", *attrs)
    return op("instance_norm", inputs, epsilon=epsilon)


@explains_types
def prelu(
    x: Variable,
    mode: str,
    param_attr: AttrLike = None,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    """There is one slope for "all", for each "channel" or for each "element" of an example."""
    layout = layout_of(data_format)
    channel = [1, x.shape[1], 1, 1] if layout == "NCHW" else [1, 1, 1, x.shape[-1]]
    shape = {"channel": channel, "element": [1, *x.shape[1:]]}.get(mode, [1])
    slopes = Namer("prelu", name).create(shape, x.dtype, param_attr, default=Constant(0.25))
    return op("prelu", {"X": x, "Alpha": slopes}, mode=mode, data_format=layout)
