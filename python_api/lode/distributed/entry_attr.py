"""Which keys of a `sparse_embedding` get a row."""

from lode import _core
from lode._arguments import explains_types

__all__ = ["CountFilterEntry", "EntryAttr", "ProbabilityEntry", "ShowClickEntry"]


class EntryAttr:
    _native: _core.CountFilterEntry | _core.ProbabilityEntry | _core.ShowClickEntry


class CountFilterEntry(EntryAttr):
    """A key gets a row once training has seen it `count_filter` times."""

    @explains_types
    def __init__(self, count_filter: int) -> None:
        if count_filter < 0:
            raise ValueError(f"count_filter is {count_filter}, but must not be negative")
        self._native = _core.CountFilterEntry(count_filter)


class ProbabilityEntry(EntryAttr):
    """A key that has no row gets one with this probability, in each step that has it."""

    @explains_types
    def __init__(self, probability: float) -> None:
        if not 0 < probability <= 1:
            raise ValueError(f"probability is {probability}, but must be above 0 and at most 1")
        self._native = _core.ProbabilityEntry(probability)


class ShowClickEntry(EntryAttr):
    """A key gets a row once its clicks, and a tenth of its other shows, add up to `threshold`.

    The two variables have a number for each example. With no threshold every key gets a row, as it
    does in Paddle.
    """

    @explains_types
    def __init__(self, show_name: str, click_name: str, *, threshold: float = 0.0) -> None:
        self._native = _core.ShowClickEntry(show_name, click_name, threshold)
