"""`x[...]` and `x[...] = value`, with integers, slices, None, `...` or one tensor of indices."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lode._ops import Size, filled, op, program_of
from lode._program import program_guard
from lode._variable import Variable
from lode.tensor._creation import assign, variable_of
from lode.tensor._manipulation import FAR, bounds, gather_nd, index_select, nonzero, unsqueeze
from lode.tensor._math import where


@dataclass
class _Selection:
    axes: list[int] = field(default_factory=list)
    starts: list[Size] = field(default_factory=list)
    ends: list[Size] = field(default_factory=list)
    steps: list[Size] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)  # Axes of the input.
    added: list[int] = field(default_factory=list)  # Axes of the result.
    picks: list[tuple[int, Variable]] = field(default_factory=list)  # By axis of the result.

    def add(self, axis: int, start: Size, end: Size, step: Size) -> None:
        self.axes.append(axis)
        self.starts.append(start)
        self.ends.append(end)
        self.steps.append(step)


def _parse(x: Variable, index: Any) -> _Selection:
    items = index if isinstance(index, tuple) else (index,)
    spare = x.ndim - sum(item is not None and item is not Ellipsis for item in items)
    if spare < 0:
        raise IndexError(f"too many indices for '{x.name}', which has shape {x.shape}")
    chosen, axis, result_axis = _Selection(), 0, 0
    for item in items:
        if isinstance(item, list | np.ndarray):
            with program_guard(program_of([x])):
                item = assign(item)
        if item is Ellipsis:
            axis, result_axis, spare = axis + spare, result_axis + spare, 0
            continue
        if item is None:
            chosen.added.append(result_axis)
        elif isinstance(item, slice):
            _add_slice(chosen, axis, item, x.shape[axis])
        elif isinstance(item, Variable) and (item.ndim > 0 or item.dtype == "bool"):
            chosen.picks.append((result_axis, item))
        elif not hasattr(item, "__index__") and not isinstance(item, Variable):
            raise TypeError(f"an index is an integer, a slice or a Variable, but got {item!r:.80}")
        else:
            chosen.add(axis, item, _after(item), 1)
            chosen.dropped.append(axis)
            result_axis -= 1
        axis, result_axis = axis + (item is not None), result_axis + 1
    return chosen


def _after(position: Any) -> Any:
    if isinstance(position, Variable):
        return where(position == -1, FAR, position + 1)
    return FAR if position == -1 else position + 1


def _add_slice(chosen: _Selection, axis: int, item: slice, length: int) -> None:
    if item.start is None and item.stop is None and item.step is None:
        return
    step = 1 if item.step is None else item.step

    def bound(given: Any, forwards: int, backwards: int) -> Any:
        if given is None and isinstance(step, Variable):
            return where(step > 0, forwards, backwards).astype(step.dtype)
        if given is None:
            return forwards if step > 0 else backwards
        # Counted from the other end, this very position is not taken for an open bound.
        if length > FAR and not isinstance(given, Variable) and abs(given) == FAR:
            return given - length if given > 0 else given + length
        return given

    chosen.add(axis, bound(item.start, 0, FAR), bound(item.stop, FAR, -1), step)


def _get_item(x: Variable, index: Any) -> Variable:
    chosen = _parse(x, index)
    if chosen.axes:
        plain = all(isinstance(step, int) and step == 1 for step in chosen.steps)
        strides = {} if plain else {"strides": chosen.steps}
        inputs, attrs = bounds(x, chosen.axes, starts=chosen.starts, ends=chosen.ends, **strides)
        attrs |= {"axes": chosen.axes, "decrease_axis": chosen.dropped}
        x = op("slice" if plain else "strided_slice", {"Input": x, **inputs}, **attrs)
    if chosen.added:
        x = unsqueeze(x, chosen.added)
    if not chosen.picks:
        return x
    (axis, picks), *others = chosen.picks
    if others or (axis > 0 and picks.ndim > 1):
        raise NotImplementedError("index with one tensor at a time, or use lode.gather_nd")
    if picks.dtype == "bool":
        positions = nonzero(picks)
        return gather_nd(x, positions) if axis == 0 else index_select(x, positions[:, 0], axis)
    return index_select(x, picks, axis) if picks.ndim == 1 else gather_nd(x, unsqueeze(picks, -1))


def _set_item(x: Variable, index: Any, value: Any) -> None:
    chosen = _parse(x, index)
    if chosen.picks:
        raise NotImplementedError("assign to slices, or use lode.scatter or lode.where")
    with program_guard(program_of([x])):
        value = filled(value, [1], x.dtype) if np.isscalar(value) else variable_of(value, x.dtype)
    inputs, attrs = bounds(
        x, chosen.axes, starts=chosen.starts, ends=chosen.ends, steps=chosen.steps
    )
    attrs |= {"axes": chosen.axes, "decrease_axes": chosen.dropped, "none_axes": chosen.added}
    assign(op("set_value", {"Input": x, "ValueTensor": value, **inputs}, **attrs), x)
