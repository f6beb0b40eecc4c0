from typing import Any

from lode._ops import Name, layout_of, op
from lode._schema_functional import sigmoid
from lode._variable import Variable
from lode.tensor import cast, multiply, split

__all__ = ["glu", "log_softmax", "prelu", "rrelu", "softmax"]


def prelu(x: Variable, weight: Variable, data_format: str = "NCHW", name: Name = None) -> Variable:
    mode = "all" if weight.shape == (1,) else "channel"
    layout = layout_of(data_format)
    return op("prelu", {"X": x, "Alpha": weight}, mode=mode, data_format=layout)


def softmax(x: Variable, axis: int = -1, dtype: Any = None, name: Name = None) -> Variable:
    return op("softmax", {"X": x if dtype is None else cast(x, dtype)}, axis=axis)


def log_softmax(x: Variable, axis: int = -1, dtype: Any = None, name: Name = None) -> Variable:
    return op("log_softmax", {"X": x if dtype is None else cast(x, dtype)}, axis=axis)


def glu(x: Variable, axis: int = -1, name: Name = None) -> Variable:
    values, gates = split(x, 2, axis)
    return multiply(values, sigmoid(gates))


def rrelu(
    x: Variable,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Variable:
    return op("rrelu", {"X": x}, lower=lower, upper=upper, is_test=not training)
