"""Terms that an optimizer adds to a gradient, after clipping it."""

from lode import _core
from lode._arguments import explains_types

__all__ = ["L1Decay", "L2Decay", "WeightDecayRegularizer"]


class WeightDecayRegularizer:
    _native: _core.Decay


class L1Decay(WeightDecayRegularizer):
    """Adds `coeff` times the sign of the parameter."""

    @explains_types
    def __init__(self, coeff: float = 0.0) -> None:
        self._native = _core.Decay(coeff, 0.0)


class L2Decay(WeightDecayRegularizer):
    """Adds `coeff` times the parameter."""

    @explains_types
    def __init__(self, coeff: float = 0.0) -> None:
        self._native = _core.Decay(0.0, coeff)
