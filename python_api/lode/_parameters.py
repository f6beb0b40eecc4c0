"""Parameters: their names and first values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lode import _core
from lode._arguments import explains_types
from lode._dtypes import check_range, dtype_name, plain_number
from lode._initializers import Constant, Initializer
from lode._ops import layer
from lode._program import declare_training
from lode._variable import Training, Variable
from lode.utils import unique_name


@dataclass
class ParamAttr:
    """Using a name again shares the parameter, which keeps what its first ParamAttr said.

    `learning_rate` multiplies the optimizer's, and `regularizer` replaces its `weight_decay`.
    """

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: Any = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.initializer, Initializer | None):
            raise TypeError(
                f"initializer is {self.initializer!r:.80}, but must be one that has been made, "
                "such as lode.nn.initializer.Constant(0.1)"
            )


AttrLike = ParamAttr | Initializer | str | bool | None


class Namer:
    """Names a layer's parameters as Paddle does, such as `fc_0.w_0` and `fc_0.b_0`."""

    def __init__(self, kind: str, name: str | None = None) -> None:
        self._prefix = name or unique_name.generate(kind)

    def weight(self, attr: AttrLike, default: Initializer | None = None) -> _core.Param:
        return self._param(attr, "w", default)

    def bias(self, attr: AttrLike) -> _core.Param:
        return self._param(attr, "b", Constant(0))

    def optional_bias(self, attr: AttrLike) -> _core.Param | None:
        return None if attr is False else self.bias(attr)

    def create(
        self,
        shape: Sequence[int],
        dtype: Any,
        attr: AttrLike,
        is_bias: bool = False,
        default: Initializer | None = None,
    ) -> Variable:
        default = default or (Constant(0) if is_bias else None)
        own = attr.initializer if isinstance(attr, ParamAttr) else attr
        if initializer := own if isinstance(own, Initializer) else default:
            check_range(initializer._values, dtype_name(dtype))
        param = self._param(attr, "b" if is_bias else "w", default)
        return layer([], lambda builder: _core.parameter(builder, shape, dtype_name(dtype), param))

    def _param(self, attr: AttrLike, letter: str, default: Initializer | None) -> _core.Param:
        if isinstance(attr, str):
            attr = ParamAttr(attr)
        elif isinstance(attr, Initializer):
            attr = ParamAttr(initializer=attr)
        elif attr is None or attr is True:
            attr = ParamAttr()
        elif not isinstance(attr, ParamAttr):
            raise ValueError(
                f"{self._prefix} needs a ParamAttr for this parameter, but got {attr!r}"
            )
        initializer = attr.initializer or default
        name = attr.name or unique_name.generate(f"{self._prefix}.{letter}")
        rate = {"learning_rate": attr.learning_rate}
        declare_training(name, Training(rate, attr.regularizer, attr.need_clip))
        return _core.Param(name, initializer._native if initializer else None, bool(attr.trainable))


@explains_types
def create_parameter(
    shape: Sequence[int],
    dtype: Any,
    name: str | None = None,
    attr: AttrLike = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Variable:
    namer = Namer("create_parameter")
    return namer.create(shape, dtype, attr or name, is_bias, default_initializer)


@explains_types
def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: Any,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Variable:
    """A variable that the startup program fills and no optimizer trains. It always lasts."""
    named = name or unique_name.generate("generated_var")
    number, kind = plain_number(value), dtype_name(dtype)
    check_range(number, kind)
    return layer([], lambda builder: _core.state(builder, named, shape, kind, number))
