"""Graph variables."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from lode import _core
from lode._dtypes import converted
from lode._methods import Methods
from lode._scope import global_scope
from lode._tensor import NO_EAGER

if TYPE_CHECKING:
    from lode._program import Block, Program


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


class Variable(Methods):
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
        stored = (scope or global_scope()).find_var(self.name)
        if stored is None:
            raise ValueError(f"the scope has no '{self.name}'; run the startup program first")
        return stored.get_tensor()

    def set_value(self, value: Any, scope: Any = None) -> None:
        values = converted(value, self.dtype)
        if values.shape != self.shape:
            raise ValueError(f"'{self.name}' has shape {self.shape}, but was given {values.shape}")
        self.get_value(scope).set(values)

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
