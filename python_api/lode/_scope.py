"""The weights and other variables that last from run to run."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from lode import _core
from lode._places import PlaceLike
from lode._tensor import Tensor, core_tensor

_random_states = random.Random()


class _StoredTensor(Tensor):
    """Reads and writes the scope's value, so that a run sees what `set` was given."""

    def __init__(self, scope: _core.Scope, name: str) -> None:
        self._scope, self._name = scope, name
        self._is_set = scope.find(name) is not None
        self._early_lod = None

    @property
    def _value(self) -> _core.Tensor:
        return self._scope.find(self._name) or _core.Tensor()

    @_value.setter
    def _value(self, value: _core.Tensor) -> None:
        self._scope.set(self._name, value)

    def set(self, array: Any, place: PlaceLike = None) -> None:
        """Trainers clear all their metrics with int64 zeros, so those leave a float32 as that."""
        if self._is_set and isinstance(array, np.ndarray) and array.dtype == np.int64:
            old = self._value
            if old.dtype == "float32" and old.shape == list(array.shape) and not array.any():
                array = array.astype(np.float32)
        super().set(array, place)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        """A copy, since a write that the scope cannot see would leave packed weights stale."""
        if copy is False:
            raise BufferError(f"'{self._name}' is in a scope, which shares no memory; use set")
        return super().__dlpack__(copy=True, **options)


class ScopeVariable:
    def __init__(self, scope: _core.Scope, name: str) -> None:
        self._scope, self._name = scope, name

    def get_tensor(self) -> Tensor:
        return _StoredTensor(self._scope, self._name)


class Scope:
    def __init__(self) -> None:
        self._native = _core.Scope()
        self._renew_random_state()

    def _renew_random_state(self) -> None:
        """As in Paddle, random ops must work even if no startup program has run."""
        state = np.array([_random_states.getrandbits(63)], np.int64)
        self._native.set(_core.RANDOM_STATE, core_tensor(state))

    def var(self, name: str) -> ScopeVariable:
        """Setting its tensor adds it to the scope."""
        return ScopeVariable(self._native, name)

    def find_var(self, name: str) -> ScopeVariable | None:
        return None if self._native.find(name) is None else self.var(name)


class _ThreadState(threading.local):
    scope = Scope()  # Threads share this one until they guard another.


_thread = _ThreadState()


def global_scope() -> Scope:
    return _thread.scope


def seed_scopes(seed: int) -> None:
    """Fixes the random state of the global scope, and of those that are made from now on."""
    _random_states.seed(seed)
    global_scope()._renew_random_state()


@contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    if not isinstance(scope, Scope):
        raise TypeError(f"scope_guard takes a Scope, but got {type(scope).__name__}")
    outer, _thread.scope = _thread.scope, scope
    try:
        yield
    finally:
        _thread.scope = outer
