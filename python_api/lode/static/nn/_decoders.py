"""Loops over the steps of ragged batches, and beam search.

Both call `step(inputs, states, contexts)` once, and it returns `(outputs, states)`. Each of those
is a variable, or variables nested in lists, tuples and dicts.
"""

from collections.abc import Callable, Sequence
from typing import Any

from lode import _core
from lode._ops import program_of
from lode._program import Program, program_guard
from lode._variable import Variable
from lode.static.nn._control import mapped, names_in, refilled

__all__ = ["dynamic_beam_search", "dynamic_rnn"]

StepFunction = Callable[[Any, Any, Any], tuple[Any, Any]]


class _Step:
    """Passes the flat lists of names that C++ has to a step, in the user's own nests."""

    def __init__(self, step: StepFunction, *nests: Any) -> None:
        leaves: list[Any] = []
        mapped(nests, leaves.append)
        self.program: Program = program_of(leaf for leaf in leaves if isinstance(leaf, Variable))
        self.step, self.nests, self.outputs = step, nests, None

    def __call__(self, *names: Sequence[str]) -> list[list[str]]:
        given = (refilled(n, self.program, own) for n, own in zip(self.nests, names, strict=True))
        result = self.step(*given)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"step must return (outputs, states), but gave {result!r:.80}")
        self.outputs = result[0]
        return [names_in(part, self.program) for part in result]


def dynamic_rnn(step: StepFunction, inputs: Any, states: Any = None, contexts: Any = None) -> Any:
    """Runs `step` on each position of the ragged `inputs`, and gives its outputs as sequences.

    `states` are the first states, and `contexts` stay the same from step to step. Each has a row,
    or a sequence, for each sequence of the inputs. One that has ended is left out of later steps.
    """
    call = _Step(step, inputs, states, contexts)
    with program_guard(call.program):
        given = [names_in(nest, call.program) for nest in (inputs, states, contexts)]
        if not given[0]:
            raise ValueError("there are no inputs, but there must be a ragged one to step through")
        names = call.program._build(lambda builder: _core.dynamic_rnn(builder, call, *given))
    return refilled(call.outputs, call.program, names)


def dynamic_beam_search(
    step: StepFunction,
    states: Any,
    contexts: Any = None,
    *,
    start_id: int,
    end_id: int,
    beam_size: int = 4,
    max_length: int = 100,
) -> tuple[Variable, Variable]:
    """Gives the ids of each source's sentences, best first, and the score so far at each word.

    The input of `step` is the last word of each prefix, as [prefixes, 1] ids. Its output is the
    log-probabilities of the next word. `states` and `contexts` are as in `dynamic_rnn`.
    """
    call = _Step(step, start_id, states, contexts)
    with program_guard(call.program):
        first, same = (names_in(nest, call.program) for nest in (states, contexts))
        if not first:
            raise ValueError("there are no states, but one must have a row for each source")
        ids, scores = call.program._build(
            lambda builder: _core.beam_search(
                builder, call, first, same, start_id, end_id, beam_size, max_length
            )
        )
    return Variable(call.program, ids), Variable(call.program, scores)
