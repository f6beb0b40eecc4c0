"""Says which argument has the wrong type, where the error would name only Lode's insides."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_NUMBERS = {int: Integral, float: Real}  # NumPy's serve too.


def _fits(value: Any, hint: Any) -> bool:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind is Any:
        return True
    if kind in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if kind is Mapping:
        return isinstance(value, Mapping) and all(
            _fits(key, parts[0]) and _fits(item, parts[1]) for key, item in value.items()
        )
    if parts and issubclass(kind, Iterable):
        listed = isinstance(value, list | tuple | set | range | np.ndarray)
        return listed and all(_fits(item, parts[0]) for item in value)
    return isinstance(value, _NUMBERS.get(kind, kind))


def _spelling(hint: Any) -> str:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return " | ".join(map(_spelling, parts))
    inner = f"[{', '.join(map(_spelling, parts))}]" if parts and kind is not Callable else ""
    return "None" if kind is NoneType else kind.__name__ + inner


def explains_types(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """The arguments are held to their annotations only after a failure, so success costs little."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except (AttributeError, TypeError) as error:
            if error.__traceback__ and not error.__traceback__.tb_next:
                raise  # The arguments did not match the parameters, as Python has said.
            hints = get_type_hints(function)
            for name, value in inspect.signature(function).bind(*args, **kwargs).arguments.items():
                if not _fits(value, hints.get(name, Any)):
                    raise TypeError(
                        f"{function.__qualname__.removesuffix('.__init__')}: '{name}' is "
                        f"{value!r:.80}, but must be {_spelling(hints[name])}"
                    ) from error
            raise

    return call
