"""What Paddle's clients ask about the installation."""

import warnings
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

import lode
from lode._paddle_version import PADDLE_VERSION


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    try:
        return import_module(module_name)
    except ImportError as error:
        message = err_msg or f"cannot import {module_name}; install the package that has it"
        raise ImportError(message) from error


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raises unless the release of Paddle that Lode reports is in the range."""

    def numbers(version: str) -> list[int]:
        return [*map(int, version.split(".")), 0, 0, 0][:4]

    if (
        not numbers(min_version)
        <= numbers(PADDLE_VERSION)
        <= numbers(max_version or PADDLE_VERSION)
    ):
        wanted = f"{min_version} to {max_version}" if max_version else f"{min_version} or later"
        raise RuntimeError(f"Paddle {wanted} is required, but Lode stands in for {PADDLE_VERSION}")


def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator. At level 0 a call says nothing, at 1 it warns, and at 2 it raises."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        parts = {" since ": since, "; use ": update_to, ": ": reason}
        message = f"{function.__name__} is deprecated"
        message += "".join(joint + text for joint, text in parts.items() if text)

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if level == 2:
                raise RuntimeError(message)
            if level == 1:
                warnings.warn(message, DeprecationWarning, stacklevel=2)
            return function(*args, **kwargs)

        return call

    return decorate


def run_check() -> None:
    """Runs a small program on the CPU and on each GPU, and raises if a result is wrong."""
    static, program = lode.static, lode.static.Program()
    with static.program_guard(program, static.Program()):
        x = static.data("x", [2, 2])
        square = lode.matmul(x, x)
    values = np.array([[1, 2], [3, 4]], "float32")
    places = lode.device.get_available_device()
    for place in places:
        (result,) = static.Executor(place).run(program, {"x": values}, [square])
        if not np.array_equal(result, values @ values):
            raise RuntimeError(f"a product of matrices on {place} is wrong: {result.tolist()}")
    print(f"Lode {lode.__version__} works on {', '.join(places)}.")
