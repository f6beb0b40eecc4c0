"""The base of all layers, and the layers that only hold others."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from lode._arguments import explains_types
from lode._parameters import AttrLike, Namer
from lode._variable import Variable
from lode.nn.initializer import Initializer
from lode.utils import unique_name

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Layer", "LayerDict", "LayerList", "ParameterList", "Sequential"]

T = TypeVar("T")


def _snake_case(name: str) -> str:
    """LSTMCell gives lstm_cell, and Conv2D conv2d."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()


def _dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _first_of_each(named: Iterable[tuple[str, T]]) -> Iterator[tuple[str, T]]:
    seen = set()
    for name, item in named:
        if id(item) not in seen:
            seen.add(id(item))
            yield name, item


def _is_parameter(value: Any) -> bool:
    if not isinstance(value, Variable):
        return False
    return value._program.global_block().has_var(value.name) and value.is_parameter


class Layer:
    """Makes its parameters in the current program, and adds ops to that each time it is called.

    The attributes that are parameters or layers belong to it, in the order they were first set.
    """

    def __init__(self, name_scope: str | None = None, dtype: Any = "float32") -> None:
        self.training = True
        self._full_name = unique_name.generate(name_scope or _snake_case(type(self).__name__))
        self._dtype = dtype

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a forward method")

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.forward(*inputs, **kwargs)

    def full_name(self) -> str:
        if "_full_name" not in vars(self):
            raise RuntimeError(f"{type(self).__name__} must call super().__init__() first")
        return self._full_name

    @explains_types
    def create_parameter(
        self,
        shape: Sequence[int],
        attr: AttrLike = None,
        dtype: Any = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Any:
        """A Variable, or None if `attr` is False."""
        if attr is False:
            return None
        namer = Namer(self.full_name(), self.full_name())
        return namer.create(shape, dtype or self._dtype, attr, is_bias, default_initializer)

    def add_parameter(self, name: str, parameter: Variable | None) -> Variable | None:
        if parameter is not None and not _is_parameter(parameter):
            raise TypeError(f"'{name}' must come from create_parameter, but is {parameter!r:.80}")
        setattr(self, name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: "Layer") -> "Layer":
        if not isinstance(sublayer, Layer):
            raise TypeError(f"'{name}' must be a Layer, but is {sublayer!r:.80}")
        setattr(self, name, sublayer)
        return sublayer

    def named_children(self) -> Iterator[tuple[str, "Layer"]]:
        return _first_of_each(self._named_layers())

    def children(self) -> Iterator["Layer"]:
        return (child for _, child in self.named_children())

    def named_sublayers(
        self, prefix: str = "", include_self: bool = False
    ) -> Iterator[tuple[str, "Layer"]]:
        seen: set[int] = set()

        def visit(path: str, layer: Layer) -> Iterator[tuple[str, Layer]]:
            if id(layer) in seen:
                return
            seen.add(id(layer))
            if include_self or layer is not self:
                yield path, layer
            for name, child in layer.named_children():
                yield from visit(_dotted(path, name), child)

        return visit(prefix, self)

    def sublayers(self, include_self: bool = False) -> list["Layer"]:
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Variable]]:
        layers = self.named_sublayers(prefix, True) if include_sublayers else [(prefix, self)]
        return _first_of_each(
            (_dotted(path, name), value)
            for path, layer in layers
            for name, value in layer._members()
            if _is_parameter(value)
        )

    def parameters(self, include_sublayers: bool = True) -> list[Variable]:
        return [parameter for _, parameter in self.named_parameters("", include_sublayers)]

    def state_dict(self) -> dict[str, Variable]:
        return dict(self.named_parameters())

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Writes arrays to the global scope. Gives the keys that are missing, and those unknown."""
        own = {key if use_structured_name else p.name: p for key, p in self.named_parameters()}
        for key in own.keys() & state_dict.keys():
            own[key].set_value(state_dict[key])
        return [k for k in own if k not in state_dict], [k for k in state_dict if k not in own]

    def apply(self, fn: Callable[["Layer"], Any]) -> "Self":
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self) -> None:
        """For the ops that are added from now on, as is `eval`."""
        self.apply(lambda layer: setattr(layer, "training", True))

    def eval(self) -> None:
        self.apply(lambda layer: setattr(layer, "training", False))

    def __repr__(self) -> str:
        lines = "".join(f"\n({name}): {child!r}" for name, child in self._named_layers())
        body = lines.replace("\n", "\n  ") + "\n" if lines else ""
        return f"{type(self).__name__}({body})"

    def _members(self) -> list[tuple[str, Any]]:
        return list(vars(self).items())

    def _named_layers(self) -> list[tuple[str, "Layer"]]:
        return [(name, value) for name, value in self._members() if isinstance(value, Layer)]


class Sequential(Layer):
    """Takes layers, or pairs of a name and a layer, and calls them in turn."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        for index, item in enumerate(layers):
            if isinstance(item, tuple | list) and isinstance(item[0], str):
                self.add_sublayer(*item)
            else:
                self.add_sublayer(str(index), item)

    def forward(self, input: Any) -> Any:
        for layer in self:
            input = layer(input)
        return input

    def __iter__(self) -> Iterator[Layer]:
        return (layer for _, layer in self._named_layers())

    def __len__(self) -> int:
        return len(self._named_layers())

    def __getitem__(self, key: int | str | slice) -> Layer:
        if isinstance(key, slice):
            return Sequential(*list(self)[key])
        return dict(self._named_layers())[key] if isinstance(key, str) else list(self)[key]


class _List(Layer):
    """Its items are members, named by their positions."""

    def __init__(self, items: Iterable[Any] | None) -> None:
        super().__init__()
        self._items = list(items or ())

    def append(self, item: Any) -> "Self":
        self._items.append(item)
        return self

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int | slice) -> Any:
        return self._items[index]

    def __setitem__(self, index: int, item: Any) -> None:
        self._items[index] = item

    def _members(self) -> list[tuple[str, Any]]:
        return [(str(index), item) for index, item in enumerate(self)] + super()._members()


class ParameterList(_List):
    def __init__(self, parameters: Iterable[Variable] | None = None) -> None:
        super().__init__(parameters)


class LayerList(_List):
    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__(sublayers)

    def insert(self, index: int, sublayer: Layer) -> None:
        self._items.insert(index, sublayer)

    def extend(self, sublayers: Iterable[Layer]) -> "Self":
        self._items.extend(sublayers)
        return self

    def add_sublayer(self, name: str, sublayer: Layer) -> Layer:
        """Appends it, so that its position names it."""
        self.append(sublayer)
        return sublayer


class LayerDict(Layer, MutableMapping[str, Layer]):
    """Its items are members, named by their keys."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # A layer equals only itself.

    def __init__(self, sublayers: Mapping[str, Layer] | Iterable[Any] | None = None) -> None:
        super().__init__()
        self._items: dict[str, Layer] = dict(sublayers or ())

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, key: str) -> Layer:
        return self._items[key]

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self._items[key] = sublayer

    def __delitem__(self, key: str) -> None:
        del self._items[key]

    def _members(self) -> list[tuple[str, Any]]:
        return [*self._items.items(), *super()._members()]
