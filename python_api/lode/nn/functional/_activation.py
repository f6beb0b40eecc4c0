from typing import Any

from lode import _schema_functional
from lode._in_place import underscored
from lode._ops import Name, layout_of, op
from lode._schema_functional import sigmoid
from lode._variable import Variable
from lode.tensor import cast, multiply, split

__all__ = [
    "elu_", "glu", "hardtanh_", "leaky_relu_", "log_softmax", "prelu", "relu_", "rrelu", "softmax",
    "softmax_", "tanh_", "thresholded_relu_",
]  # fmt: skip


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


elu_ = underscored(_schema_functional.elu, __name__)
hardtanh_ = underscored(_schema_functional.hardtanh, __name__)
leaky_relu_ = underscored(_schema_functional.leaky_relu, __name__)
relu_ = underscored(_schema_functional.relu, __name__)
softmax_ = underscored(softmax, __name__)
tanh_ = underscored(_schema_functional.tanh, __name__)
thresholded_relu_ = underscored(_schema_functional.thresholded_relu, __name__)
