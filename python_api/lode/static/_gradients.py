"""Adding the ops that compute gradients."""

from collections.abc import Iterable, Sequence
from typing import Any

from lode import _core
from lode._ops import as_list, program_of
from lode._variable import Variable

Named = Iterable[Variable | str] | None


def _names(variables: Named, owner: Variable, argument: str) -> list[str]:
    if isinstance(variables, Variable | str):
        raise TypeError(f"{argument} takes several variables or names; put this one in a list")
    items = list(variables or ())
    program_of([owner, *(item for item in items if not isinstance(item, str))])
    return [item if isinstance(item, str) else item.name for item in items]


def gradients(
    targets: Variable | Sequence[Variable],
    inputs: Variable | Sequence[Variable],
    target_gradients: Variable | Sequence[Variable | None] | None = None,
    no_grad_set: Named = None,
) -> list[Any]:
    """For each input, the gradient of the sum of the targets, or None if there is none.

    A feed has none until its `stop_gradient` is cleared.
    """
    ends, sources, given = as_list(targets), as_list(inputs), as_list(target_gradients)
    if not ends:
        raise ValueError("gradients needs at least one target")
    program = program_of([*ends, *sources, *(start for start in given if start is not None)])
    arguments = (
        [target.name for target in ends],
        [source.name for source in sources],
        [None if start is None else start.name for start in given],
        _names(no_grad_set, ends[0], "no_grad_set"),
    )
    names = program._build(lambda builder: _core.gradients(builder, *arguments))
    return [Variable(program, name) if name else None for name in names]


def append_backward(
    loss: Variable,
    parameter_list: Named = None,
    no_grad_set: Named = None,
    callbacks: Sequence[Any] | None = None,
    checkpoints: Sequence[Variable] | None = None,
) -> list[tuple[Variable, Variable]]:
    """The trainable parameters that the loss depends on, sorted by name, with their gradients.

    `checkpoints` has no effect: nothing is recomputed.
    """
    if callbacks:
        raise NotImplementedError("Lode runs no callbacks; change the gradients that this returns")
    program = program_of([loss])
    chosen = _names(parameter_list, loss, "the list of parameters")
    stopped = _names(no_grad_set, loss, "no_grad_set")
    pairs = program._build(lambda b: _core.append_backward(b, loss.name, chosen, stopped))
    return [(Variable(program, name), Variable(program, gradient)) for name, gradient in pairs]
