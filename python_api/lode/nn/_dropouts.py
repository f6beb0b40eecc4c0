"""Layers that draw random numbers in training, and not after `eval`."""

from collections.abc import Sequence

from lode._ops import Name
from lode._variable import Variable
from lode.nn import functional as F
from lode.nn._layer import Layer

__all__ = ["AlphaDropout", "Dropout", "Dropout2D", "Dropout3D", "RReLU"]


class Dropout(Layer):
    def __init__(
        self,
        p: float = 0.5,
        axis: int | Sequence[int] | None = None,
        mode: str = "upscale_in_train",
        name: Name = None,
    ) -> None:
        super().__init__()
        self.p, self.axis, self.mode = p, axis, mode

    def forward(self, input: Variable) -> Variable:
        return F.dropout(input, self.p, self.axis, self.training, self.mode)


class Dropout2D(Layer):
    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: Name = None) -> None:
        super().__init__()
        self.p, self.data_format = p, data_format

    def forward(self, input: Variable) -> Variable:
        return F.dropout2d(input, self.p, self.training, self.data_format)


class Dropout3D(Dropout2D):
    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: Name = None) -> None:
        super().__init__(p, data_format)


class AlphaDropout(Layer):
    def __init__(self, p: float = 0.5, name: Name = None) -> None:
        super().__init__()
        self.p = p

    def forward(self, input: Variable) -> Variable:
        return F.alpha_dropout(input, self.p, self.training)


class RReLU(Layer):
    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: Name = None) -> None:
        super().__init__()
        self._slopes = lower, upper

    def forward(self, x: Variable) -> Variable:
        return F.rrelu(x, *self._slopes, self.training)
