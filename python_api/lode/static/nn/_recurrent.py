"""Paddle 1.8's recurrent and CRF layers."""

from typing import Any

from lode import _core
from lode._arguments import explains_types
from lode._ops import layer, op, program_of
from lode._parameters import AttrLike, Namer
from lode._variable import Variable

__all__ = ["crf_decoding", "dynamic_gru", "dynamic_lstm", "linear_chain_crf"]


def _name(variable: Variable | None) -> str | None:
    return None if variable is None else variable.name


@explains_types
def dynamic_gru(
    input: Variable,
    size: int,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    candidate_activation: str = "tanh",
    h_0: Variable | None = None,
    origin_mode: bool = False,
) -> Variable:
    """`input` has 3 * `size` columns."""
    namer = Namer("gru")
    settings = (is_reverse, origin_mode, gate_activation, candidate_activation)
    params = namer.weight(param_attr), namer.bias(bias_attr)
    return layer(
        [input, h_0], lambda b: _core.gru(b, input.name, size, *settings, _name(h_0), *params)
    )


@explains_types
def dynamic_lstm(
    input: Variable,
    size: int,
    h_0: Variable | None = None,
    c_0: Variable | None = None,
    param_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    dtype: Any = "float32",
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """`size` is that of `input`: four times the width of the hidden and cell states."""
    namer = Namer("lstm", name)
    program = program_of(given for given in (input, h_0, c_0) if given is not None)
    settings = (is_reverse, use_peepholes, gate_activation, cell_activation, candidate_activation)
    params = namer.weight(param_attr), namer.bias(bias_attr)
    hidden, cell = program._build_with_parameters(
        lambda b: _core.lstm(b, input.name, size // 4, *settings, _name(h_0), _name(c_0), *params)
    )
    return Variable(program, hidden), Variable(program, cell)


def _crf(op_type: str, input: Variable, attr: AttrLike, **others: Variable | None) -> Variable:
    param = Namer(op_type).weight(attr)
    transition = layer([input], lambda b: _core.crf_transition(b, input.name, param))
    return op(op_type, {"Emission": input, "Transition": transition, **others})


@explains_types
def linear_chain_crf(
    input: Variable, label: Variable, param_attr: AttrLike = None, length: Variable | None = None
) -> Variable:
    """The negative log-likelihood of each sequence's labels."""
    return _crf("linear_chain_crf", input, param_attr, Label=label, Length=length)


@explains_types
def crf_decoding(
    input: Variable,
    param_attr: AttrLike,
    label: Variable | None = None,
    length: Variable | None = None,
) -> Variable:
    """The best tags or, given `label`, 1 where they equal it."""
    return _crf("crf_decoding", input, param_attr, Label=label, Length=length)
