"""Paddle's beam search over padded batches. `static.nn.dynamic_beam_search` is the ragged one."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lode import tensor
from lode._variable import Variable
from lode.nn import functional as F
from lode.static.nn._control import mapped, while_loop
from lode.tensor._manipulation import size_along

__all__ = ["BeamSearchDecoder", "dynamic_decode"]

_NEVER = -1e9  # The logarithm of a probability of zero, kept finite so that it can be added to.


def _leaves(nest: Any) -> list[Variable]:
    found: list[Variable] = []
    mapped(nest, found.append)
    return found


class BeamSearchDecoder:
    """`cell(inputs, states)` gives outputs and states. A source's beams are adjacent rows."""

    class OutputWrapper(NamedTuple):
        scores: Variable
        predicted_ids: Variable
        parent_ids: Variable

    class StateWrapper(NamedTuple):
        """Each part starts with the axes [batch, beam]."""

        cell_states: Any
        log_probs: Variable
        finished: Variable
        lengths: Variable

    tracks_own_finished = True

    def __init__(
        self,
        cell: Callable[..., Any],
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[[Variable], Variable] | None = None,
        output_fn: Callable[[Variable], Variable] | None = None,
    ) -> None:
        self.cell, self.beam_size = cell, beam_size
        self.start_token, self.end_token = start_token, end_token
        self.embedding_fn, self.output_fn = embedding_fn, output_fn

    @staticmethod
    def tile_beam_merge_with_batch(x: Variable, beam_size: int) -> Variable:
        """Repeats each row, for a tensor that the cell reads beside its states."""
        return tensor.repeat_interleave(x, beam_size, 0)

    def initialize(self, initial_cell_states: Any) -> tuple[Any, StateWrapper, Variable]:
        beams = [size_along(_leaves(initial_cell_states)[0], 0), self.beam_size]
        states = mapped(
            initial_cell_states,
            lambda x: self._by_beam(self.tile_beam_merge_with_batch(x, self.beam_size)),
        )
        # All the beams start alike, so only the first may be chosen.
        log_probs = tensor.zeros(beams) + tensor.assign([0.0] + [_NEVER] * (self.beam_size - 1))
        finished = tensor.zeros(beams, "bool")
        first = self._embedded(tensor.full(beams, self.start_token, "int64"))
        lengths = tensor.zeros(beams, "int64")
        return first, self.StateWrapper(states, log_probs, finished, lengths), finished

    def step(
        self, time: Variable, inputs: Any, states: StateWrapper, **kwargs: Any
    ) -> tuple[OutputWrapper, StateWrapper, Any, Variable]:
        rows = mapped((inputs, states.cell_states), lambda x: tensor.flatten(x, 0, 1))
        logits, cell_states = mapped(self.cell(*rows, **kwargs), self._by_beam)
        logits = logits if self.output_fn is None else self.output_fn(logits)
        words = tensor.arange(size_along(logits, 2), dtype="int64")
        only_end = tensor.cast(words != self.end_token, "float32") * _NEVER
        ended = tensor.unsqueeze(states.finished, 2)
        costs = tensor.where(ended, only_end, F.log_softmax(logits, dtype="float32"))
        totals = tensor.flatten(costs + tensor.unsqueeze(states.log_probs, 2), 1)
        scores, best = tensor.topk(totals, self.beam_size)
        parents, ids = best // tensor.numel(words), best % tensor.numel(words)
        sources = tensor.unsqueeze(tensor.arange(size_along(best, 0), dtype="int64"), 1)
        picks = tensor.stack(tensor.broadcast_tensors([sources, parents]), 2)
        cell_states, finished, lengths = mapped(
            (cell_states, states.finished, states.lengths), lambda x: tensor.gather_nd(x, picks)
        )
        lengths += tensor.cast(~finished, "int64")
        finished |= ids == self.end_token
        state = self.StateWrapper(cell_states, scores, finished, lengths)
        return self.OutputWrapper(scores, ids, parents), state, self._embedded(ids), finished

    def finalize(
        self, outputs: OutputWrapper, final_states: StateWrapper, sequence_lengths: Variable
    ) -> tuple[Variable, StateWrapper]:
        return F.gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states

    def _by_beam(self, x: Variable) -> Variable:
        return tensor.unflatten(x, 0, [size_along(x, 0) // self.beam_size, self.beam_size])

    def _embedded(self, ids: Variable) -> Variable:
        return ids if self.embedding_fn is None else self.embedding_fn(ids)


def dynamic_decode(
    decoder: BeamSearchDecoder,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Steps until every beam has ended or, as in Paddle, for `max_step_num` + 1 steps.

    Gives the ids as [batch, steps, beam], the last states, and if asked the lengths.
    """
    if not decoder.tracks_own_finished:
        raise NotImplementedError("the decoder must track which sequences have finished")
    arrays = [tensor.create_array(dtype) for dtype in ("float32", "int64", "int64")]

    def unfinished(time: Variable, inputs: Any, states: Any, finished: Variable) -> Variable:
        going = ~tensor.all(finished)
        return going if max_step_num is None else going & (time[0] <= max_step_num)

    def step(time: Variable, inputs: Any, states: Any, finished: Variable) -> list[Any]:
        outputs, states, inputs, finished = decoder.step(time, inputs, states, **kwargs)
        for array, output in zip(arrays, outputs, strict=True):
            tensor.array_write(output, time, array)
        return [time + 1, inputs, states, finished]

    start = [tensor.zeros([1], "int64"), *decoder.initialize(inits)]
    _, _, states, _ = while_loop(unfinished, step, start)
    steps = decoder.OutputWrapper(*map(tensor.stack, arrays))
    ids, states = decoder.finalize(steps, states, states.lengths)
    if not output_time_major:
        ids = mapped(ids, lambda x: tensor.moveaxis(x, 0, 1))
    return (ids, states, states.lengths) if return_length else (ids, states)
