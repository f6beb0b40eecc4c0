"""Graph variables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

from lode import _core
from lode._dtypes import converted
from lode._tensor import NO_EAGER

if TYPE_CHECKING:
    from lode._program import Block, Program


def _operator(name: str, swapped: bool = False) -> Callable[..., Any]:
    """Looks the function up when called, because its module needs this one."""

    def apply(*operands: Any) -> Any:
        return getattr(import_module("lode.tensor"), name)(
            *(operands[::-1] if swapped else operands)
        )

    return apply


@dataclass
class Training:
    """What a ParamAttr tells optimizers."""

    optimize_attr: dict[str, float] = field(default_factory=lambda: {"learning_rate": 1.0})
    regularizer: Any = None
    need_clip: bool = True


def _training_field(name: str) -> Any:
    return property(
        lambda self: getattr(self._program._training[self.name], name),
        lambda self, value: setattr(self._program._training[self.name], name, value),
    )


class Variable:
    """A value of a program. The functions of `lode.tensor` that compute on one are its methods."""

    __array_ufunc__ = None  # Makes NumPy's scalars defer to the operators below.

    def __init__(self, program: "Program", name: str) -> None:
        self._program = program
        self.name = name

    @property
    def shape(self) -> tuple[int, ...]:
        """With -1 for a size that is not known until the program runs."""
        return tuple(self._program._builder.describe(self.name).shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return self._program._builder.describe(self.name).dtype

    @property
    def lod_level(self) -> int:
        return self._program._builder.describe(self.name).lod_level

    @property
    def persistable(self) -> bool:
        return self._program._builder.describe(self.name).persistable

    @persistable.setter
    def persistable(self, persistable: bool) -> None:
        """Each run then leaves its value in the scope."""
        self._program._build(lambda builder: builder.set_persistable(self.name, bool(persistable)))

    @property
    def is_parameter(self) -> bool:
        return self._program._builder.describe(self.name).is_parameter

    @property
    def stop_gradient(self) -> bool:
        """Whether gradients treat it as a constant, as they do a feed at first."""
        return _core.stops_gradient(self._program._builder, self.name)

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        _core.stop_gradient(self._program._builder, self.name, bool(stop))

    @property
    def trainable(self) -> bool:
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self.stop_gradient = not trainable

    optimize_attr = _training_field("optimize_attr")
    regularizer = _training_field("regularizer")
    need_clip = _training_field("need_clip")

    @property
    def block(self) -> "Block":
        return next(block for block in self._program.blocks if block.has_var(self.name))

    @property
    def T(self) -> Any:
        return self.transpose(list(reversed(range(self.ndim))))

    @property
    def grad_name(self) -> str:
        return f"{self.name}@GRAD"

    def dim(self) -> int:
        return self.ndim

    def detach(self) -> Any:
        """A copy that gradients treat as a constant."""
        copy = self.clone()
        copy.stop_gradient = True
        return copy

    def get_value(self, scope: Any = None) -> Any:
        """The tensor that `scope`, or the global one, holds for a parameter."""
        stored = (scope or import_module("lode.static").global_scope()).find_var(self.name)
        if stored is None:
            raise ValueError(f"the scope has no '{self.name}'; run the startup program first")
        return stored.get_tensor()

    def set_value(self, value: Any, scope: Any = None) -> None:
        values = converted(value, self.dtype)
        if values.shape != self.shape:
            raise ValueError(f"'{self.name}' has shape {self.shape}, but was given {values.shape}")
        self.get_value(scope).set(values)

    def __getattr__(self, name: str) -> Any:
        functions = import_module("lode.tensor")
        if name not in functions._METHODS:
            raise AttributeError(f"a Variable has no attribute '{name}'")
        return partial(getattr(functions, name), self)

    def __repr__(self) -> str:
        return f"Variable({self.name}: {self._program._builder.describe(self.name)})"

    def __hash__(self) -> int:
        return id(self)

    def __iter__(self) -> NoReturn:
        raise TypeError(f"cannot iterate over '{self.name}'; index it, or use lode.unstack")

    def __bool__(self) -> NoReturn:
        raise RuntimeError(
            f"'{self.name}' has no value while the program is being built; "
            "branch with lode.static.nn.cond and loop with lode.static.nn.while_loop"
        )

    def numpy(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(f"'{self.name}' has no value until it is fetched. {NO_EAGER}")

    __array__ = __float__ = __int__ = item = backward = numpy

    astype = _operator("cast")
    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operator("_true_divide"), _operator("_true_divide", swapped=True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", swapped=True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", swapped=True)
    __pow__, __rpow__ = _operator("_power"), _operator("_power", swapped=True)
    __matmul__, __neg__, __abs__ = _operator("matmul"), _operator("neg"), _operator("abs")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __lt__, __le__ = _operator("less_than"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater_than"), _operator("greater_equal")
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")
    __xor__, __invert__ = _operator("bitwise_xor"), _operator("bitwise_not")
    __getitem__, __setitem__ = _operator("_get_item"), _operator("_set_item")
