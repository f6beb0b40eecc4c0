from typing import Any

from lode._ops import Name, layout_of, op, unary
from lode._variable import Variable
from lode.tensor import cast, multiply, split

__all__ = [
    "celu", "elu", "gelu", "glu", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "leaky_relu", "log_sigmoid", "log_softmax", "mish", "prelu", "relu", "relu6", "selu", "sigmoid",
    "silu", "softmax", "softplus", "softshrink", "softsign", "swish", "tanh", "tanhshrink",
    "thresholded_relu",
]  # fmt: skip


relu, relu6, sigmoid, tanh = unary("relu"), unary("relu6"), unary("sigmoid"), unary("tanh")
silu, swish, mish, hardswish = unary("silu"), unary("swish"), unary("mish"), unary("hard_swish")
softsign, log_sigmoid, tanhshrink = unary("softsign"), unary("logsigmoid"), unary("tanh_shrink")


def leaky_relu(x: Variable, negative_slope: float = 0.01, name: Name = None) -> Variable:
    return op("leaky_relu", {"X": x}, alpha=negative_slope)


def prelu(x: Variable, weight: Variable, data_format: str = "NCHW", name: Name = None) -> Variable:
    mode = "all" if weight.shape == (1,) else "channel"
    layout = layout_of(data_format)
    return op("prelu", {"X": x, "Alpha": weight}, mode=mode, data_format=layout)


def elu(x: Variable, alpha: float = 1.0, name: Name = None) -> Variable:
    return op("elu", {"X": x}, alpha=alpha)


def celu(x: Variable, alpha: float = 1.0, name: Name = None) -> Variable:
    return op("celu", {"X": x}, alpha=alpha)


def selu(
    x: Variable,
    scale: float = 1.0507009873554805,
    alpha: float = 1.6732632423543772,
    name: Name = None,
) -> Variable:
    return op("selu", {"X": x}, scale=scale, alpha=alpha)


def gelu(x: Variable, approximate: bool = False, name: Name = None) -> Variable:
    return op("gelu", {"X": x}, approximate=approximate)


def hardsigmoid(
    x: Variable, slope: float = 0.1666667, offset: float = 0.5, name: Name = None
) -> Variable:
    return op("hard_sigmoid", {"X": x}, slope=slope, offset=offset)


def hardtanh(x: Variable, min: float = -1.0, max: float = 1.0, name: Name = None) -> Variable:
    return op("brelu", {"X": x}, t_min=min, t_max=max)


def hardshrink(x: Variable, threshold: float = 0.5, name: Name = None) -> Variable:
    return op("hard_shrink", {"X": x}, threshold=threshold)


def softshrink(x: Variable, threshold: float = 0.5, name: Name = None) -> Variable:
    return op("softshrink", {"X": x}, **{"lambda": threshold})


def softplus(x: Variable, beta: float = 1, threshold: float = 20, name: Name = None) -> Variable:
    return op("softplus", {"X": x}, beta=beta, threshold=threshold)


def thresholded_relu(x: Variable, threshold: float = 1.0, name: Name = None) -> Variable:
    return op("thresholded_relu", {"X": x}, threshold=threshold)


def softmax(x: Variable, axis: int = -1, dtype: Any = None, name: Name = None) -> Variable:
    return op("softmax", {"X": x if dtype is None else cast(x, dtype)}, axis=axis)


def log_softmax(x: Variable, axis: int = -1, dtype: Any = None, name: Name = None) -> Variable:
    return op("log_softmax", {"X": x if dtype is None else cast(x, dtype)}, axis=axis)


def glu(x: Variable, axis: int = -1, name: Name = None) -> Variable:
    values, gates = split(x, 2, axis)
    return multiply(values, sigmoid(gates))
