"""Stacks of recurrent layers over padded batches."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lode import tensor
from lode._ops import as_list, outputs
from lode._parameters import AttrLike
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn._cells import GRUCell, LSTMCell, SimpleRNNCell, filled_for_batch, swap_time_and_batch
from lode.nn._layer import Layer

__all__ = ["GRU", "LSTM", "SimpleRNN"]


class _Stack(Layer):
    _mode: str
    _make_cell: Callable[..., Layer]

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if direction not in ("forward", "bidirect", "bidirectional"):
            raise ValueError(f"direction is '{direction}', but must be 'forward' or 'bidirect'")
        if num_layers <= 0:
            raise ValueError(f"num_layers is {num_layers}, but must be positive")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.num_directions = 1 if direction == "forward" else 2
        self.time_major, self.dropout = time_major, dropout
        attrs = {"weight_ih_attr": weight_ih_attr, "weight_hh_attr": weight_hh_attr}
        attrs |= {"bias_ih_attr": bias_ih_attr, "bias_hh_attr": bias_hh_attr}
        self._cells: list[list[Variable]] = []  # Two matrices and two biases each.
        for depth in range(num_layers):
            width = self.num_directions * hidden_size if depth else input_size
            for suffix in ("", "_reverse")[: self.num_directions]:
                cell = self._make_cell(width, hidden_size, **attrs)
                self._cells.append(cell.parameters())
                for role, parameter in cell.named_parameters():
                    self.add_parameter(f"{role}_l{depth}{suffix}", parameter)

    def flatten_parameters(self) -> None:
        """Nothing to do: the executor packs the weights."""

    def forward(
        self, inputs: Variable, initial_states: Any = None, sequence_length: Variable | None = None
    ) -> tuple[Variable, Any]:
        """The outputs, and last states of [layers * directions, batch, hidden_size]."""
        x = inputs if self.time_major else swap_time_and_batch(inputs)
        states = as_list(initial_states)
        if not states:
            zeros = filled_for_batch(x, 1, [len(self._cells), -1, self.hidden_size], x.dtype)
            states = [zeros] * (2 if self._mode == "LSTM" else 1)
        run = self._run_with_dropout if self.training and self.dropout else self._run
        x, last = run(x, states, sequence_length, self._cells)
        out = x if self.time_major else swap_time_and_batch(x)
        return out, tuple(last) if len(last) > 1 else last[0]

    def _run(
        self,
        x: Variable,
        states: Sequence[Variable],
        lengths: Variable | None,
        cells: list[list[Variable]],
    ) -> tuple[Variable, list[Variable]]:
        weights = [w for cell in cells for w in cell[:2]] + [b for cell in cells for b in cell[2:]]
        (out,), last = outputs(
            "rnn",
            {"Input": x, "PreState": states, "WeightList": weights, "SequenceLength": lengths},
            len(states),
            mode=self._mode,
            hidden_size=self.hidden_size,
            num_layers=len(cells) // self.num_directions,
            is_bidirec=self.num_directions == 2,
            is_test=not self.training,
        )
        return out, last

    def _run_with_dropout(
        self,
        x: Variable,
        states: Sequence[Variable],
        lengths: Variable | None,
        cells: list[list[Variable]],
    ) -> tuple[Variable, list[Variable]]:
        """One op for each layer, since the op has no dropout of its own."""
        lasts = []
        for first in range(0, len(cells), self.num_directions):
            own = slice(first, first + self.num_directions)
            x = F.dropout(x, self.dropout) if first else x
            x, last = self._run(x, [state[own] for state in states], lengths, cells[own])
            lasts.append(last)
        return x, [tensor.concat(parts) for parts in zip(*lasts, strict=True)]


class LSTM(_Stack):
    """Its states are a pair: the hidden one and the cell."""

    _mode, _make_cell = "LSTM", LSTMCell


class GRU(_Stack):
    _mode, _make_cell = "GRU", GRUCell


class SimpleRNN(_Stack):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        self._mode = f"RNN_{activation.upper()}"
        self._make_cell = partial(SimpleRNNCell, activation=activation)
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(
            input_size, hidden_size, num_layers, direction, time_major, dropout, *attrs
        )
