"""Learning rates that change when the caller says `step()`. Each run uses the current one."""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

__all__ = [
    "CosineAnnealingDecay", "ExponentialDecay", "InverseTimeDecay", "LRScheduler", "LambdaDecay",
    "LinearWarmup", "MultiStepDecay", "NaturalExpDecay", "NoamDecay", "PiecewiseDecay",
    "PolynomialDecay", "ReduceOnPlateau", "StepDecay",
]  # fmt: skip


def _positive(name: str, value: float) -> float:
    if not value > 0:
        raise ValueError(f"{name} is {value}, but must be positive")
    return value


def _fraction(name: str, value: float) -> float:
    if not 0 <= value < 1:
        raise ValueError(f"{name} is {value}, but must be at least 0 and less than 1")
    return value


def _rising(name: str, values: Sequence[int]) -> list[int]:
    if list(values) != sorted(values):
        raise ValueError(f"{name} is {values}, but must rise")
    return list(values)


class LRScheduler:
    """A subclass defines `get_lr` from `base_lr` and `last_epoch`, and may extend `state_keys`."""

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        if not learning_rate >= 0:
            raise ValueError(f"the learning rate is {learning_rate}, but must not be negative")
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch, self.verbose = last_epoch, verbose
        LRScheduler.step(self)

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        raise NotImplementedError("a subclass of LRScheduler must define get_lr")

    def step(self, epoch: int | None = None) -> None:
        """Moves on by one, or to `epoch`."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else int(epoch)
        self.last_lr = float(self.get_lr())
        if self.verbose:
            print(f"{type(self).__name__}: the rate at epoch {self.last_epoch} is {self.last_lr}")

    def state_keys(self) -> None:
        """Sets `keys` to the attributes that a checkpoint keeps."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        self.state_keys()
        return {key: getattr(self, key) for key in self.keys}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if missing := sorted(self.state_dict().keys() - state_dict.keys()):
            raise RuntimeError(
                f"the state lacks {missing}, so it is not that of this {type(self).__name__}"
            )
        for key in self.keys:
            setattr(self, key, state_dict[key])

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.set_state_dict(state_dict)


class _GammaDecay(LRScheduler):
    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)


class ExponentialDecay(_GammaDecay):
    def get_lr(self) -> float:
        return self.base_lr * _fraction("gamma", self.gamma) ** self.last_epoch


class NaturalExpDecay(_GammaDecay):
    def get_lr(self) -> float:
        return self.base_lr * math.exp(-_positive("gamma", self.gamma) * self.last_epoch)


class InverseTimeDecay(_GammaDecay):
    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class StepDecay(_GammaDecay):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.step_size = _positive("step_size", step_size)
        super().__init__(learning_rate, _fraction("gamma", gamma), last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.pow(self.gamma, self.last_epoch // self.step_size)


class MultiStepDecay(_GammaDecay):
    """Multiplies the rate by `gamma` at each milestone."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.milestones = _rising("milestones", milestones)
        super().__init__(learning_rate, _fraction("gamma", gamma), last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect_right(self.milestones, self.last_epoch)


class PiecewiseDecay(LRScheduler):
    """Takes the next of `values` at each boundary."""

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if len(values) <= len(boundaries):
            raise ValueError(
                f"{len(boundaries)} boundaries need {len(boundaries) + 1} values, "
                f"but there are {len(values)}"
            )
        self.boundaries, self.values = _rising("boundaries", boundaries), list(values)
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        passed = bisect_right(self.boundaries, self.last_epoch)
        return self.values[passed if passed < len(self.boundaries) else -1]


class PolynomialDecay(LRScheduler):
    """Falls to `end_lr` over `decay_steps`. With `cycle` it then aims at twice that, and so on."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.decay_steps = _positive("decay_steps", decay_steps)
        self.end_lr, self.power, self.cycle = end_lr, _positive("power", power), cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        cycles = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        left = max(1 - self.last_epoch / (cycles * self.decay_steps), 0)
        return self.end_lr + (self.base_lr - self.end_lr) * math.pow(left, self.power)


class NoamDecay(LRScheduler):
    """Rises in a line for `warmup_steps`, and then falls with the root of the epoch."""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.d_model = _positive("d_model", d_model)
        self.warmup_steps = _positive("warmup_steps", warmup_steps)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        warmed = min(self.last_epoch / self.warmup_steps, 1)
        reached = max(self.last_epoch, self.warmup_steps)
        return self.base_lr * warmed / math.sqrt(self.d_model * reached)


class CosineAnnealingDecay(LRScheduler):
    """Falls to `eta_min` over `T_max` epochs, rises again over as many, and so on."""

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_max, self.eta_min = _positive("T_max", T_max), eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        height = math.cos(math.pi / 2 * self.last_epoch / self.T_max) ** 2
        return self.eta_min + (self.base_lr - self.eta_min) * height


class LambdaDecay(LRScheduler):
    """The first rate times `lr_lambda(epoch)`."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class LinearWarmup(LRScheduler):
    """A line from `start_lr` to `end_lr`, and then `learning_rate` from its own epoch 0."""

    _INNER = "LinearWarmup_LR"

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.learning_rate, self.start_lr, self.end_lr = learning_rate, start_lr, end_lr
        self.warmup_steps = int(_positive("warmup_steps", warmup_steps))
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        after, late = self.learning_rate, self.last_epoch - self.warmup_steps
        if late < 0:
            slope = (self.end_lr - self.start_lr) / self.warmup_steps
            return self.start_lr + slope * self.last_epoch
        if not isinstance(after, LRScheduler):
            return after
        after.step(late)
        return after()

    def state_dict(self) -> dict[str, Any]:
        after = self.learning_rate
        inner = {self._INNER: after.state_dict()} if isinstance(after, LRScheduler) else {}
        return super().state_dict() | inner

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().set_state_dict(state_dict)
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(state_dict[self._INNER])


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by `factor` when more than `patience` epochs bring no better metric."""

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode, self.threshold_mode = mode.lower(), threshold_mode.lower()
        if self.mode not in ("min", "max") or self.threshold_mode not in ("rel", "abs"):
            raise ValueError(
                f"mode is {mode!r} and threshold_mode is {threshold_mode!r}, "
                "but they must be 'min' or 'max', and 'rel' or 'abs'"
            )
        self.factor, self.min_lr, self.epsilon = _fraction("factor", factor), min_lr, epsilon
        self.patience, self.threshold, self.cooldown = patience, threshold, cooldown
        self.best: float | None = None
        self.num_bad_epochs = self.cooldown_counter = 0
        super().__init__(learning_rate, verbose=verbose)

    def get_lr(self) -> float:
        return self.last_lr

    def state_keys(self) -> None:
        super().state_keys()
        self.keys += ["best", "num_bad_epochs", "cooldown_counter"]

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """`metrics` is one number, or an array of one."""
        self._observe(float(np.asarray(metrics).item()))
        super().step(epoch)

    def _observe(self, metric: float) -> None:
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
        elif self._beats_best(metric):
            self.best, self.num_bad_epochs = metric, 0
        elif self.num_bad_epochs < self.patience:
            self.num_bad_epochs += 1
        else:
            self.num_bad_epochs, self.cooldown_counter = 0, self.cooldown
            lowered = max(self.last_lr * self.factor, self.min_lr)
            if lowered < self.last_lr - self.epsilon:
                self.last_lr = lowered

    def _beats_best(self, metric: float) -> bool:
        if self.best is None:
            return True
        gain = self.best - metric if self.mode == "min" else metric - self.best
        return gain > self.threshold * (self.best if self.threshold_mode == "rel" else 1)
