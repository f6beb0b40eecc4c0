"""Single steps of recurrent networks, and the loops that run them over padded batches."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from lode import tensor
from lode._ops import Name, activated, op
from lode._parameters import AttrLike
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn._layer import Layer
from lode.nn.initializer import Constant, Uniform
from lode.static.nn._control import mapped, while_loop

__all__ = ["RNN", "BiRNN", "GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNNCell"]


def filled_for_batch(
    batch: Variable, axis: int, shape: Sequence[int], dtype: str, value: float = 0.0
) -> Variable:
    """The -1 in `shape` stands for the size of an axis of `batch`."""
    axes = {"input_dim_idx": axis, "output_dim_idx": shape.index(-1)}
    inputs = {"Input": batch}
    return op(
        "fill_constant_batch_size_like", inputs, shape=shape, dtype=dtype, value=value, **axes
    )


def swap_time_and_batch(x: Variable) -> Variable:
    return tensor.transpose(x, [1, 0, *range(2, x.ndim)])


class RNNCellBase(Layer):
    """`forward(inputs, states)` gives the outputs and the new states."""

    @property
    def state_shape(self) -> Any:
        raise NotImplementedError(f"give {type(self).__name__} a state_shape, or initial states")

    def get_initial_states(
        self,
        batch_ref: Variable,
        shape: Any = None,
        dtype: Any = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """Nested as the shapes are, which leave out the batch."""
        shape = self.state_shape if shape is None else shape
        if isinstance(shape[0], list | tuple):
            settings = dtype, init_value, batch_dim_idx
            return type(shape)(self.get_initial_states(batch_ref, s, *settings) for s in shape)
        sizes = shape if shape[0] == -1 else [-1, *shape]
        return filled_for_batch(batch_ref, batch_dim_idx, sizes, dtype or self._dtype, init_value)


class _Cell(RNNCellBase):
    _gates: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        if hidden_size <= 0:
            raise ValueError(f"hidden_size is {hidden_size}, but must be positive")
        self.input_size, self.hidden_size = input_size, hidden_size
        rows = self._gates * hidden_size
        self.weight_ih = self._parameter([rows, input_size], weight_ih_attr)
        self.weight_hh = self._parameter([rows, hidden_size], weight_hh_attr)
        self.bias_ih = self._parameter([rows], bias_ih_attr)
        self.bias_hh = self._parameter([rows], bias_hh_attr)

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    def forward(self, inputs: Variable, states: Any = None) -> tuple[Variable, Any]:
        states = self.get_initial_states(inputs) if states is None else states
        hidden = states if isinstance(states, Variable) else states[0]
        of_input = tensor.matmul(inputs, self.weight_ih, transpose_y=True) + self.bias_ih
        of_state = tensor.matmul(hidden, self.weight_hh, transpose_y=True) + self.bias_hh
        return self._step(of_input, of_state, states)

    def _step(self, of_input: Variable, of_state: Variable, states: Any) -> tuple[Variable, Any]:
        raise NotImplementedError

    def _parameter(self, shape: list[int], attr: AttrLike) -> Variable:
        """As in Paddle, an `attr` of False fixes a bias at 0 and a weight at 1."""
        is_bias, bound = len(shape) == 1, self.hidden_size**-0.5
        start = Constant(0 if is_bias else 1) if attr is False else Uniform(-bound, bound)
        parameter: Variable = self.create_parameter(shape, attr or None, None, is_bias, start)
        if attr is False:
            parameter.stop_gradient = True
        return parameter


class SimpleRNNCell(_Cell):
    _gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: Name = None,
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise ValueError(f"activation is '{activation}', but must be 'tanh' or 'relu'")
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, *attrs)
        self.activation = activation

    def _step(self, of_input: Variable, of_state: Variable, states: Any) -> tuple[Variable, Any]:
        hidden = activated(of_input + of_state, self.activation)
        return hidden, hidden


class GRUCell(_Cell):
    _gates = 3

    def _step(self, of_input: Variable, of_state: Variable, states: Any) -> tuple[Variable, Any]:
        x, h = tensor.split(of_input, 3, -1), tensor.split(of_state, 3, -1)
        reset, update = F.sigmoid(x[0] + h[0]), F.sigmoid(x[1] + h[1])
        candidate = F.tanh(x[2] + reset * h[2])
        hidden = candidate + update * (states - candidate)
        return hidden, hidden


class LSTMCell(_Cell):
    _gates = 4

    @property
    def state_shape(self) -> Any:
        return ((self.hidden_size,), (self.hidden_size,))

    def _step(self, of_input: Variable, of_state: Variable, states: Any) -> tuple[Variable, Any]:
        admit, keep, candidate, show = tensor.split(of_input + of_state, 4, -1)
        cell = F.sigmoid(keep) * states[1] + F.sigmoid(admit) * F.tanh(candidate)
        hidden = F.sigmoid(show) * F.tanh(cell)
        return hidden, (hidden, cell)


def _where_rows(chosen: Variable, new: Any, old: Any) -> Any:
    """For states that are nested alike."""
    olds: list[Variable] = []
    mapped(old, olds.append)

    def choose(state: Variable) -> Variable:
        share = tensor.reshape(tensor.cast(chosen, state.dtype), [-1, *[1] * (state.ndim - 1)])
        return tensor.add(state * share, olds.pop(0) * (1 - share))

    return mapped(new, choose)


class RNN(Layer):
    """Runs any cell in a loop. LSTM, GRU and SimpleRNN are faster, being one op each."""

    def __init__(self, cell: RNNCellBase, is_reverse: bool = False, time_major: bool = False):
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self,
        inputs: Variable,
        initial_states: Any = None,
        sequence_length: Variable | None = None,
        **kwargs: Any,
    ) -> tuple[Variable, Any]:
        """Past a sequence's length its state stays as it is, but its outputs are not zeroed."""
        steps = inputs if self.time_major else swap_time_and_batch(inputs)
        if initial_states is None:
            initial_states = self.cell.get_initial_states(steps, batch_dim_idx=1)
        count, results = tensor.cast(tensor.shape(steps)[0], "int64"), tensor.create_array(None)

        def take_step(done: Variable, states: Any) -> list[Any]:
            time = count - 1 - done if self.is_reverse else done
            result, new = self.cell(steps[time], states, **kwargs)
            tensor.array_write(result, done, results)
            if sequence_length is not None:
                new = _where_rows(tensor.cast(sequence_length, "int64") > time, new, states)
            return [done + 1, new]

        start = [tensor.zeros([], "int64"), initial_states]
        _, last = while_loop(lambda done, _: done < count, take_step, start)
        out = tensor.stack(results)
        out = tensor.flip(out, 0) if self.is_reverse else out
        return out if self.time_major else swap_time_and_batch(out), last


class BiRNN(Layer):
    def __init__(self, cell_fw: RNNCellBase, cell_bw: RNNCellBase, time_major: bool = False):
        super().__init__()
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self,
        inputs: Variable,
        initial_states: Any = None,
        sequence_length: Variable | None = None,
        **kwargs: Any,
    ) -> tuple[Variable, Any]:
        first_fw, first_bw = (None, None) if initial_states is None else initial_states
        loop = partial(RNN, time_major=self.time_major)
        out_fw, last_fw = loop(self.cell_fw)(inputs, first_fw, sequence_length, **kwargs)
        out_bw, last_bw = loop(self.cell_bw, True)(inputs, first_bw, sequence_length, **kwargs)
        return tensor.concat([out_fw, out_bw], -1), (last_fw, last_bw)
