"""The built-in schedulers as ops, so that a checkpoint follows its schedule without Python."""

import math
from collections.abc import Sequence
from typing import Any

from lode import _core
from lode._ops import filled, op
from lode._program import Program, device_guard, program_guard
from lode._variable import Variable
from lode.optimizer import lr

Term = Variable | float


def _number(value: Term) -> Variable:
    """Python computes rates in float64, and a number in an attribute would be a float32."""
    return value if isinstance(value, Variable) else filled(float(value), [1], "float64")


def _binary(op_type: str, x: Term, y: Term) -> Variable:
    return op(op_type, {"X": _number(x), "Y": _number(y)})


def _power(x: Term, y: Term) -> Variable:
    return _binary("elementwise_pow", x, y)


def _larger(x: Term, y: Term) -> Variable:
    return _binary("elementwise_max", x, y)


def _until(epoch: Variable, boundary: float, before: Term, after: Term) -> Variable:
    early = _binary("less_than", epoch, boundary)
    return op("where", {"Condition": early, "X": _number(before), "Y": _number(after)})


def _pieces(epoch: Variable, boundaries: Sequence[int], values: Sequence[float]) -> Variable:
    rate = _number(values[-1])
    for boundary, value in reversed(list(zip(boundaries, values, strict=False))):
        rate = _until(epoch, boundary, value, rate)
    return rate


def _rate_at(s: lr.LRScheduler | float, epoch: Variable) -> Any:
    """The variable that holds the rate. Each case is its class's `get_lr`."""
    n = _number
    match s:
        case lr.ExponentialDecay():
            return n(s.base_lr) * _power(s.gamma, epoch)
        case lr.NaturalExpDecay():
            return n(s.base_lr) * op("exp", {"X": n(-s.gamma) * epoch})
        case lr.InverseTimeDecay():
            return n(s.base_lr) / (n(1) + n(s.gamma) * epoch)
        case lr.StepDecay():
            return n(s.base_lr) * _power(s.gamma, op("floor", {"X": epoch / n(s.step_size)}))
        case lr.MultiStepDecay():
            values = [s.base_lr * s.gamma**passed for passed in range(len(s.milestones) + 1)]
            return _pieces(epoch, s.milestones, values)
        case lr.PiecewiseDecay():
            return _pieces(epoch, s.boundaries, s.values)
        case lr.PolynomialDecay():
            span = n(s.decay_steps)
            if s.cycle:
                span = span * _larger(op("ceil", {"X": epoch / span}), 1)
            left = _larger(n(1) - epoch / span, 0)
            return n(s.end_lr) + n(s.base_lr - s.end_lr) * _power(left, s.power)
        case lr.NoamDecay():
            warmed = _binary("elementwise_min", epoch / n(s.warmup_steps), 1)
            reached = _larger(epoch, s.warmup_steps)
            return n(s.base_lr) * warmed / op("sqrt", {"X": n(s.d_model) * reached})
        case lr.CosineAnnealingDecay():
            cosine = op("cos", {"X": n(math.pi / 2) * epoch / n(s.T_max)})
            return n(s.eta_min) + n(s.base_lr - s.eta_min) * (cosine * cosine)
        case lr.LinearWarmup():
            line = n(s.start_lr) + n((s.end_lr - s.start_lr) / s.warmup_steps) * epoch
            after = _rate_at(s.learning_rate, _larger(epoch - n(s.warmup_steps), 0))
            return _until(epoch, s.warmup_steps, line, after)
        case lr.LRScheduler():
            raise TypeError(f"{type(s).__name__} has no ops")
    return n(s)


_WITH_OPS = (
    lr.CosineAnnealingDecay, lr.ExponentialDecay, lr.InverseTimeDecay, lr.LinearWarmup,
    lr.MultiStepDecay, lr.NaturalExpDecay, lr.NoamDecay, lr.PiecewiseDecay, lr.PolynomialDecay,
    lr.StepDecay,
)  # fmt: skip


def python_only_class(scheduler: lr.LRScheduler) -> str | None:
    """The name of what keeps it from becoming ops. A subclass does, as it may compute anything."""
    if type(scheduler) not in _WITH_OPS:
        return type(scheduler).__name__
    after = scheduler.learning_rate if isinstance(scheduler, lr.LinearWarmup) else None
    return python_only_class(after) if isinstance(after, lr.LRScheduler) else None


def counter_of(rate: str) -> str:
    return rate + _core.SCHEDULER_STEPS_SUFFIX


def append_schedule(program: Program, rate: str, scheduler: lr.LRScheduler) -> None:
    """Adds ops that set the variable `rate` from its counter, and then advance that by one."""
    target = program.global_block().var(rate)
    with program_guard(program), device_guard("cpu"):
        counter = program._build(lambda b: _core.state(b, counter_of(rate), [1], "int64", 0))
        epoch = op("count_steps", {"Steps": Variable(program, counter)})
        value = _rate_at(scheduler, epoch).astype(target.dtype)
        program._build(lambda builder: builder.overwrite(rate, value.name))
