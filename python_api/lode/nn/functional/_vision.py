from collections.abc import Sequence
from typing import Any

from lode import tensor
from lode._ops import Name, as_list, layout_of, op, outputs, tensor_or_number
from lode._variable import Variable
from lode.tensor._manipulation import FAR

__all__ = [
    "adaptive_avg_pool2d", "adaptive_max_pool2d", "affine_grid", "avg_pool2d", "batch_norm",
    "channel_shuffle", "conv2d", "conv2d_transpose", "fold", "grid_sample", "instance_norm",
    "local_response_norm", "max_pool2d", "max_unpool2d", "pixel_shuffle", "pixel_unshuffle",
    "temporal_shift", "unfold",
]  # fmt: skip

Pair = int | Sequence[int]
Padding = Pair | str | Sequence[Sequence[int]]


def spatial_padding(pairs: Sequence[Sequence[int]], first: int, count: int) -> list[int]:
    """Of a pair for each axis, those of the `count` axes from `first`, end to end."""
    if any(any(pair) for pair in (*pairs[:first], *pairs[first + count :])):
        raise ValueError(f"padding is {pairs}, but must be 0 for the batch and the channels")
    return [size for pair in pairs[first : first + count] for size in pair]


def padding_attrs(padding: Any, data_format: str) -> dict[str, Any]:
    """Takes "SAME", "VALID", one, two or four sizes, or a pair for each of the four axes."""
    if isinstance(padding, str):
        return {"paddings": [0, 0], "padding_algorithm": padding.upper()}
    sizes = as_list(padding, 2)
    if sizes and isinstance(sizes[0], list | tuple):
        sizes = spatial_padding(sizes, 2 if data_format == "NCHW" else 1, 2)
    return {"paddings": sizes, "padding_algorithm": "EXPLICIT"}


def per_group(channels: int, groups: int) -> int:
    if groups <= 0 or channels % groups:
        raise ValueError(f"groups is {groups}, but must divide the {channels} channels")
    return channels // groups


def with_bias(x: Variable, bias: Variable | None, data_format: str) -> Variable:
    if bias is None:
        return x
    return op("elementwise_add", {"X": x, "Y": bias}, axis=data_format.index("C"))


def _convolve(
    op_type: str,
    x: Variable,
    weight: Variable,
    bias: Variable | None,
    stride: Pair,
    padding: Padding,
    dilation: Pair,
    data_format: str,
    **attrs: Any,
) -> Variable:
    attrs |= padding_attrs(padding, data_format)
    attrs |= {"strides": as_list(stride, 2), "dilations": as_list(dilation, 2)}
    out = op(op_type, {"Input": x, "Filter": weight}, data_format=data_format, **attrs)
    return with_bias(out, bias, data_format)


def conv2d(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    return _convolve(
        "conv2d", x, weight, bias, stride, padding, dilation, data_format, groups=groups
    )


def conv2d_transpose(
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: Pair = 1,
    padding: Padding = 0,
    output_padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    output_size: Pair | None = None,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    sizes = {
        "output_padding": as_list(output_padding or None, 2),
        "output_size": as_list(output_size, 2),
    }
    return _convolve(
        "conv2d_transpose",
        x,
        weight,
        bias,
        stride,
        padding,
        dilation,
        data_format,
        groups=groups,
        **sizes,
    )


def _pool(
    kind: str,
    x: Variable,
    window: Pair,
    stride: Pair | None,
    padding: Padding,
    data_format: str,
    **attrs: Any,
) -> Variable:
    attrs |= padding_attrs(padding, data_format)
    attrs |= {
        "ksize": as_list(window, 2),
        "strides": as_list(window if stride is None else stride, 2),
    }
    return op("pool2d", {"X": x}, pooling_type=kind, data_format=data_format, **attrs)


def refuse_given(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value:
            raise NotImplementedError(f"Lode does not implement '{name}'; leave it out")


def max_pool_with_mask(
    axes: int, x: Variable, window: Pair, stride: Pair | None = 1, padding: Any = 0, **attrs: Any
) -> tuple[Variable, Variable]:
    """Of images or volumes whose channels come first."""
    if isinstance(padding, str) or len(as_list(padding, axes)) not in (axes, 2 * axes):
        raise ValueError(f"padding is {padding!r}, but with return_mask must be a list of sizes")
    attrs |= {"ksize": as_list(window, axes), "paddings": as_list(padding, axes)}
    attrs["strides"] = as_list(window if stride is None else stride, axes)
    (maxima,), (mask,) = outputs(f"max_pool{axes}d_with_index", {"X": x}, **attrs)
    return maxima, mask


def unpool(
    axes: int,
    x: Variable,
    indices: Variable,
    window: Pair,
    stride: Pair | None,
    padding: Pair,
    data_format: str,
    output_size: Sequence[int] | None,
) -> Variable:
    if layout_of(data_format) != "NCHW":
        raise ValueError(f"data_format is '{data_format}', but the channels must come first")
    windows, paddings = as_list(window, axes), as_list(padding, axes)
    strides = windows if stride is None else as_list(stride, axes)
    sizes = as_list(output_size)[-axes:]
    if not sizes and -1 not in x.shape[2:]:  # Paddle needs them spelled out.
        each = zip(x.shape[2:], strides, windows, paddings, strict=False)
        sizes = [(size - 1) * step + width - 2 * pad for size, step, width, pad in each]
    attrs = {"ksize": windows, "strides": strides, "paddings": paddings, "output_size": sizes}
    inputs = {"X": x, "Indices": indices}
    return op("unpool" if axes == 2 else "unpool3d", inputs, unpooling_type="max", **attrs)


def max_unpool2d(
    x: Variable,
    indices: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    data_format: str = "NCHW",
    output_size: Sequence[int] | None = None,
    name: Name = None,
) -> Variable:
    return unpool(2, x, indices, kernel_size, stride, padding, data_format, output_size)


def max_pool2d(
    x: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: Name = None,
) -> Any:
    """With `return_mask`, also gives where each maximum is in its channel."""
    if return_mask:
        if data_format != "NCHW":
            raise ValueError(f"data_format is '{data_format}', but return_mask needs 'NCHW'")
        return max_pool_with_mask(2, x, kernel_size, stride, padding, ceil_mode=ceil_mode)
    return _pool("max", x, kernel_size, stride, padding, data_format, ceil_mode=ceil_mode)


def avg_pool2d(
    x: Variable,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: None = None,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    refuse_given(divisor_override=divisor_override)
    return _pool(
        "avg",
        x,
        kernel_size,
        stride,
        padding,
        data_format,
        ceil_mode=ceil_mode,
        exclusive=exclusive,
    )


def adaptive_avg_pool2d(
    x: Variable, output_size: Pair, data_format: str = "NCHW", name: Name = None
) -> Variable:
    return _pool("avg", x, output_size, 1, 0, data_format, adaptive=True)


def adaptive_max_pool2d(
    x: Variable, output_size: Pair, return_mask: bool = False, name: Name = None
) -> Any:
    if return_mask:
        return max_pool_with_mask(2, x, output_size, adaptive=True)
    # Paddle's pool2d ignores `adaptive` for a maximum, but can run the usual case as a global one.
    whole = as_list(output_size, 2) == [1, 1]
    return _pool("max", x, output_size, 1, 0, "NCHW", adaptive=not whole, global_pooling=whole)


def batch_norm(
    x: Variable,
    running_mean: Variable,
    running_var: Variable,
    weight: Variable | None = None,
    bias: Variable | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: Name = None,
) -> Variable:
    inputs = {"X": x, "Mean": running_mean, "Variance": running_var, "Scale": weight, "Bias": bias}
    layout = layout_of(data_format)
    return op(
        "batch_norm",
        inputs,
        epsilon=epsilon,
        data_layout=layout,
        is_test=not training,
        momentum=momentum,
        use_global_stats=not training if use_global_stats is None else use_global_stats,
        trainable_statistics=use_global_stats is not None and not use_global_stats,
    )


def instance_norm(
    x: Variable,
    running_mean: None = None,
    running_var: None = None,
    weight: Variable | None = None,
    bias: Variable | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    if layout_of(data_format) != "NCHW":
        raise NotImplementedError(f"data_format is '{data_format}'; put the channels first")
    return op("instance_norm", {"X": x, "Scale": weight, "Bias": bias}, epsilon=eps)


def pixel_shuffle(
    x: Variable, upscale_factor: int, data_format: str = "NCHW", name: Name = None
) -> Variable:
    return op("pixel_shuffle", {"X": x}, upscale_factor=upscale_factor, data_format=data_format)


def channel_shuffle(
    x: Variable, groups: int, data_format: str = "NCHW", name: Name = None
) -> Variable:
    return op("channel_shuffle", {"X": x}, groups=groups, data_format=data_format)


def grid_sample(
    x: Variable,
    grid: Variable,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: Name = None,
) -> Variable:
    return op(
        "grid_sampler",
        {"X": x, "Grid": grid},
        mode=mode,
        padding_mode=padding_mode,
        align_corners=align_corners,
    )


def affine_grid(
    theta: Variable,
    out_shape: Sequence[int] | Variable,
    align_corners: bool = True,
    name: Name = None,
) -> Variable:
    given, sizes = tensor_or_number(out_shape)
    inputs = {"Theta": theta, "OutputShape": given}
    return op("affine_grid", inputs, output_shape=as_list(sizes), align_corners=align_corners)


def _sliding(window: Pair, strides: Pair, paddings: Pair, dilations: Pair) -> dict[str, Any]:
    sides = as_list(paddings, 2)
    return {
        "kernel_sizes": as_list(window, 2),
        "strides": as_list(strides, 2),
        "paddings": sides * 2 if len(sides) == 2 else sides,
        "dilations": as_list(dilations, 2),
    }


def fold(
    x: Variable,
    output_sizes: Pair,
    kernel_sizes: Pair,
    strides: Pair = 1,
    paddings: Pair = 0,
    dilations: Pair = 1,
    name: Name = None,
) -> Variable:
    attrs = _sliding(kernel_sizes, strides, paddings, dilations)
    return op("fold", {"X": x}, output_sizes=as_list(output_sizes, 2), **attrs)


def temporal_shift(
    x: Variable,
    seg_num: int,
    shift_ratio: float = 0.25,
    name: Name = None,
    data_format: str = "NCHW",
) -> Variable:
    settings = {"seg_num": seg_num, "shift_ratio": shift_ratio, "data_format": data_format}
    return op("temporal_shift", {"X": x}, **settings)


def pixel_unshuffle(
    x: Variable, downscale_factor: int, data_format: str = "NCHW", name: Name = None
) -> Variable:
    return op(
        "pixel_unshuffle", {"X": x}, downscale_factor=downscale_factor, data_format=data_format
    )


def unfold(
    x: Variable,
    kernel_sizes: Pair,
    strides: Pair = 1,
    paddings: Pair = 0,
    dilations: Pair = 1,
    name: Name = None,
) -> Variable:
    return op("unfold", {"X": x}, **_sliding(kernel_sizes, strides, paddings, dilations))


def local_response_norm(
    x: Variable,
    size: int,
    alpha: float = 0.0001,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: Name = None,
) -> Variable:
    """Divides by (k + alpha * the mean square over `size` channels) ^ beta."""
    axis = 1 if layout_of(data_format) == "NCHW" else x.ndim - 1
    sides = [0, 0] * x.ndim
    sides[2 * axis : 2 * axis + 2] = size // 2, (size - 1) // 2
    squares = op("pad", {"X": tensor.square(x)}, paddings=sides)
    shifted = [tensor.slice(squares, [axis], [i], [i + 1 - size or FAR]) for i in range(size)]
    return x * (k + tensor.add_n(shifted) * (alpha / size)) ** -beta
