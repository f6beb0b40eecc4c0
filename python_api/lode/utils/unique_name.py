"""Names that no other parameter in the process has, since programs share a scope."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

__all__ = ["generate", "guard"]

_Counters = defaultdict[str, Iterator[int]]
_shared: _Counters = defaultdict(count)


class _ThreadState(threading.local):
    counters = _shared
    prefix = ""


_thread = _ThreadState()


def generate(key: str) -> str:
    return f"{_thread.prefix}{key}_{next(_thread.counters[key])}"


@contextmanager
def guard(new_generator: str | None = None) -> Iterator[None]:
    """Counts from zero again, so that two programs built alike share their parameters."""
    outer = _thread.counters, _thread.prefix
    _thread.counters, _thread.prefix = defaultdict(count), new_generator or ""
    try:
        yield
    finally:
        _thread.counters, _thread.prefix = outer
