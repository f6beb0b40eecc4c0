"""Names that Paddle's clients import, for things that Lode cannot do."""

from collections.abc import Callable
from typing import Any, NoReturn


def refuse(name: str, reason: str) -> NoReturn:
    raise NotImplementedError(f"Lode does not implement {name}: {reason}")


def refusing_function(name: str, reason: str) -> Callable[..., NoReturn]:
    def function(*args: Any, **kwargs: Any) -> NoReturn:
        refuse(name, reason)

    function.__name__ = function.__qualname__ = name.rpartition(".")[2]
    function.__doc__ = f"Raises NotImplementedError: {reason}."
    return function


def refusing_class(name: str, reason: str) -> type:
    """A class that can be a base, but that has no instances."""
    members = {"__new__": refusing_function(name, reason)}
    return type(name.rpartition(".")[2], (), members)
