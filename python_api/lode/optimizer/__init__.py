"""Adds to a program the ops that train its parameters."""

from lode.optimizer import lr
from lode.optimizer._base import Optimizer
from lode.optimizer._rules import (
    SGD,
    Adadelta,
    Adagrad,
    Adam,
    Adamax,
    AdamW,
    Ftrl,
    Lamb,
    Momentum,
    RMSProp,
    RowwiseAdagrad,
)

__all__ = [
    "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "Ftrl", "Lamb", "Momentum",
    "Optimizer", "RMSProp", "RowwiseAdagrad", "lr",
]  # fmt: skip
