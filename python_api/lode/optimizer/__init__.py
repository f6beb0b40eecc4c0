"""Adds to a program the ops that train its parameters."""

from lode.optimizer import lr
from lode.optimizer._base import Optimizer
from lode.optimizer._rules import SGD, Adagrad, Adam, AdamW, Ftrl, Momentum, RowwiseAdagrad

__all__ = [
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "Ftrl",
    "Momentum",
    "Optimizer",
    "RowwiseAdagrad",
    "lr",
]
