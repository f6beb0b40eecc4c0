"""Loops and branches. Their values may be nested in lists, tuples and dicts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from lode import _core
from lode._ops import program_of
from lode._program import Program, program_guard
from lode._variable import Variable
from lode.tensor import assign
from lode.tensor._arrays import Array

__all__ = ["case", "cond", "switch_case", "while_loop"]


def mapped(nest: Any, change: Callable[[Any], Any]) -> Any:
    """Arrays are written in place, so like None they pass through untouched."""
    if isinstance(nest, dict):
        return {key: mapped(nest[key], change) for key in sorted(nest)}
    if isinstance(nest, list | tuple):
        items = [mapped(item, change) for item in nest]
        return getattr(type(nest), "_make", type(nest))(items)
    return nest if nest is None or isinstance(nest, Array) else change(nest)


def names_in(nest: Any, program: Program) -> list[str]:
    """Numbers become constants."""
    leaves: list[Variable] = []
    mapped(nest, lambda leaf: leaves.append(leaf if isinstance(leaf, Variable) else assign(leaf)))
    if program_of(leaves) is not program:
        raise ValueError(f"'{leaves[0].name}' belongs to another Program")
    return [leaf.name for leaf in leaves]


def refilled(nest: Any, program: Program, names: Sequence[str]) -> Any:
    remaining: Iterator[str] = iter(names)
    return mapped(nest, lambda _: Variable(program, next(remaining, "")))


def while_loop(
    cond: Callable[..., Variable],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """While `cond(*loop_vars)` holds, replaces them by `body(*loop_vars)`, and gives the last."""
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise TypeError(f"loop_vars must be a list of variables, but got {loop_vars!r:.80}")
    leaves: list[Any] = []
    mapped(loop_vars, leaves.append)
    program = program_of(leaf for leaf in leaves if isinstance(leaf, Variable))

    def call(function: Callable[..., Any], names: Sequence[str]) -> list[str]:
        return names_in(function(*refilled(loop_vars, program, names)), program)

    def condition(names: Sequence[str]) -> str:
        results = call(cond, names)
        if len(results) != 1:
            raise TypeError(f"cond must give one variable, but gave {len(results)}")
        return results[0]

    with program_guard(program):
        last = program._build(
            lambda b: _core.while_loop(
                b, condition, lambda names: call(body, names), names_in(loop_vars, program)
            )
        )
    return list(refilled(loop_vars, program, last))


def cond(
    pred: Variable,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
    return_names: Any = None,
) -> Any:
    """Gives what the branch that `pred` picks gives. Only that branch runs."""
    return _branches([pred], [true_fn, false_fn])


def _branches(preds: Sequence[Variable], functions: Sequence[Callable[[], Any] | None]) -> Any:
    """There is one more function than conditions, for when none of them holds."""
    program, nests = program_of(preds), []

    def build(index: int) -> list[str]:
        function = functions[index]
        nests.append(function() if function else None)
        return names_in(nests[-1], program)

    with program_guard(program):
        names = program._build(lambda b: _core.branches(b, [pred.name for pred in preds], build))
    return refilled(nests[0], program, names)


def case(
    pred_fn_pairs: Sequence[tuple[Variable, Callable[[], Any]]],
    default: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """The first function whose condition holds; else `default`, or without one the last."""
    if not pred_fn_pairs:
        raise ValueError("there are no branches, but there must be at least one")
    preds, functions = zip(*pred_fn_pairs, strict=True)
    if default is not None:
        return _branches(preds, [*functions, default])
    return _branches(preds[:-1], functions) if len(preds) > 1 else functions[0]()


def switch_case(
    branch_index: Variable,
    branch_fns: Mapping[int, Callable[[], Any]] | Sequence[Any],
    default: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """The function with that number; else `default`, or without one that with the greatest."""
    if not isinstance(branch_fns, Mapping):
        pairs = [(i, item) if callable(item) else item for i, item in enumerate(branch_fns)]
        branch_fns = dict(pairs)
        if len(branch_fns) < len(pairs):
            raise ValueError(f"the branches are numbered {[i for i, _ in pairs]}, but must differ")
    return case([(branch_index == key, branch_fns[key]) for key in sorted(branch_fns)], default)
