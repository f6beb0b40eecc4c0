"""Paddle's names that end in an underscore. In a static graph they leave their input as it is."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def underscored(function: Callable[Arguments, Result], module: str) -> Callable[Arguments, Result]:
    """`function`, with the warning that Paddle gives, as a member of `module`."""
    name = function.__name__

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        warnings.warn(f"in a static graph {name}_ is {name}, so use its result", stacklevel=2)
        return function(*args, **kwargs)

    call.__name__ = call.__qualname__ = f"{name}_"
    call.__module__ = module
    return call
