"""How the startup program fills a parameter."""

from typing import Any

from lode import _core
from lode._arguments import explains_types
from lode._dtypes import plain_number
from lode._tensor import core_tensor


class Initializer:
    _native: _core.Initializer
    _values: Any = ()  # Those that are known, which the parameter's dtype must hold.


class Constant(Initializer):
    @explains_types
    def __init__(self, value: float = 0.0) -> None:
        self._values = plain_number(value)
        self._native = _core.Initializer.constant(self._values)


class Assign(Initializer):
    """Writes the values into the program. Set a large table through the scope instead."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        self._values = value
        self._native = _core.Initializer.values(core_tensor(value).to("cpu"))


class Uniform(Initializer):
    @explains_types
    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._native = _core.Initializer.uniform(low, high)


class Normal(Initializer):
    @explains_types
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._native = _core.Initializer.normal(mean, std, False)


class TruncatedNormal(Initializer):
    @explains_types
    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._native = _core.Initializer.normal(mean, std, True)


class XavierUniform(Initializer):
    _normal = False

    @explains_types
    def __init__(
        self, fan_in: float | None = None, fan_out: float | None = None, name: str | None = None
    ) -> None:
        given = (fan_in or 0) + (fan_out or 0)
        self._native = _core.Initializer.by_fans(
            float(fan_in is None), float(fan_out is None), given, 2, self._normal
        )


class XavierNormal(XavierUniform):
    _normal = True


class KaimingUniform(Initializer):
    _normal = False

    @explains_types
    def __init__(
        self, fan_in: float | None = None, negative_slope: float = 0.0, nonlinearity: str = "relu"
    ) -> None:
        squared_gains = {"relu": 2, "leaky_relu": 2 / (1 + negative_slope**2), "tanh": 25 / 9}
        squared_gains |= {"selu": 9 / 16, "sigmoid": 1, "linear": 1}
        if nonlinearity not in squared_gains:
            raise ValueError(f"nonlinearity is '{nonlinearity}'; use one of {list(squared_gains)}")
        self._native = _core.Initializer.by_fans(
            float(fan_in is None), 0, fan_in or 0, squared_gains[nonlinearity], self._normal
        )


class KaimingNormal(KaimingUniform):
    _normal = True
