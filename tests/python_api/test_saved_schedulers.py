"""Python's schedulers in a checkpoint, and under `lode train`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import lode
from lode import static
from lode.optimizer import lr

LODE = Path(lode.__file__).parents[2] / "bin" / "lode"

SCHEDULERS = {
    "exponential": lambda: lr.ExponentialDecay(0.3, 0.9),
    "to zero": lambda: lr.ExponentialDecay(0.3, 0.0),
    "natural": lambda: lr.NaturalExpDecay(0.3, 0.1),
    "inverse": lambda: lr.InverseTimeDecay(0.3, 0.7),
    "step": lambda: lr.StepDecay(0.3, 3, 0.7),
    "multi": lambda: lr.MultiStepDecay(0.3, [4, 4, 9], 0.7),
    "piecewise": lambda: lr.PiecewiseDecay([3, 8], [0.3, 0.2, 9.0, 0.1]),
    "polynomial": lambda: lr.PolynomialDecay(0.3, 7, 0.01, 1.5),
    "cycle": lambda: lr.PolynomialDecay(0.3, 3, 0.01, 0.5, cycle=True),
    "noam": lambda: lr.NoamDecay(48, 5, 0.3),
    "cosine": lambda: lr.CosineAnnealingDecay(0.3, 5, 0.01),
    "warmup": lambda: lr.LinearWarmup(0.2, 5, 0.0, 0.3),
    "nested": lambda: lr.LinearWarmup(lr.LinearWarmup(lr.NoamDecay(9, 2), 2, 0.3, 0.1), 4, 0, 0.3),
}


def build(*rates, dtype="float64"):
    """Each rate trains a weight of its own, which falls by just that rate in a step."""
    x = static.data("x", [-1, 1], dtype)
    zero = lode.nn.initializer.Constant(0)
    weights = [
        static.create_parameter([1], dtype, f"w{i}", default_initializer=zero)
        for i in range(len(rates))
    ]
    loss = lode.mean(x * sum(weights[1:], weights[0]))
    pairs = static.append_backward(loss)
    for rate, pair in zip(rates, sorted(pairs, key=lambda pair: pair[0].name), strict=True):
        lode.optimizer.SGD(rate).apply_gradients([pair])
    static.Executor().run(static.default_startup_program())
    return static.default_main_program(), loss


def train(folder, *flags, fails=False):
    """An epoch has three steps."""
    (folder / "data").write_text('{"feeds": {"x": [1]}}\n' * 3)
    command = [LODE, "train", "initial", "--input", "data", "--batch", 1, "--json", *flags]
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    assert (done.returncode != 0) == fails, done.stderr
    return done.stderr if fails else [json.loads(line) for line in done.stdout.splitlines()]


def rates_of(scheduler, steps):
    rates = []
    for _ in range(steps):
        rates.append(scheduler())
        scheduler.step()
    return rates


@pytest.mark.parametrize("flags", [(), ("--no-optimize",), ("--place", "gpu")])
@pytest.mark.parametrize("head_start", [0, 2])
def test_the_command_gives_pythons_rates(graph, tmp_path, flags, head_start):
    schedulers = [make() for make in SCHEDULERS.values()]
    for scheduler in schedulers:
        rates_of(scheduler, head_start)
    program, loss = build(*schedulers)
    static.save(program, tmp_path / "initial")
    names = [loss.name, *(f"learning_rate_{i}" for i in range(len(schedulers)))]
    flags = [*flags, "--eval", "data", *(word for name in names for word in ("--fetch", name))]
    steps = train(tmp_path, *flags, "--steps", 5) + train(
        tmp_path, *flags, "--epochs", 4, "--resume"
    )
    for name, kind, scheduler in zip(names[1:], SCHEDULERS, schedulers, strict=False):
        got = [step["metrics"][name] for step in steps]
        assert got == pytest.approx(rates_of(scheduler, 12), rel=1e-13, abs=1e-18), kind


@pytest.mark.parametrize(
    ("when", "total", "epoch"), [("batch", 1.984375, 7), ("epoch", 4.75, 2), ("never", 7, 0)]
)
def test_python_goes_on_where_the_command_stopped(graph, tmp_path, when, total, epoch):
    scheduler = lr.ExponentialDecay(1.0, 0.5)
    program, loss = build(scheduler, dtype="float32")
    static.save(program, tmp_path / "initial")
    train(tmp_path, "--steps", 4, "--scheduler-step", when)
    train(tmp_path, "--steps", 7, "--resume")
    assert static.load(program, tmp_path / "initial-trained") == []
    assert scheduler.last_epoch == epoch
    losses = [static.Executor().run(feed={"x": [[1]]}, fetch_list=[loss])[0] for _ in range(3)]
    assert losses == [-total - i * 0.5**epoch for i in range(3)]


def test_every_scheduler_is_saved_and_restored(graph, tmp_path):
    schedulers = [lr.StepDecay(0.3, 2), lr.ReduceOnPlateau(0.2, patience=0), lr.NoamDecay(4, 9)]
    program, _ = build(*schedulers, 0.5)

    def advance():
        rates_of(schedulers[0], 3)
        for metric in (1, 2):
            schedulers[1].step(metric)
        rates_of(schedulers[2], 5)

    advance()
    static.save(program, tmp_path / "run")
    saved = [scheduler.state_dict() for scheduler in schedulers]
    advance()
    assert static.load(program, tmp_path / "run") == []
    assert [scheduler.state_dict() for scheduler in schedulers] == saved


class Halved(lr.StepDecay):
    def get_lr(self):
        return super().get_lr() / 2


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: lr.ReduceOnPlateau(0.5), "ReduceOnPlateau"),
        (lambda: Halved(1.0, 2), "Halved"),
        (lambda: lr.LinearWarmup(lr.LambdaDecay(1, lambda _: 1), 3, 0.5, 1), "LambdaDecay"),
    ],
)
def test_a_scheduler_that_only_python_can_step_is_refused(graph, tmp_path, make, name):
    program, _ = build(make(), lr.StepDecay(0.5, 1))
    static.save(program, tmp_path / "initial")
    assert f"follows {name}, which only Python" in train(tmp_path, fails=True)
    train(tmp_path, "--scheduler-step", "never")
    state = static.load_program_state(tmp_path / "initial-trained")
    np.testing.assert_array_equal([state["w0"], state["w1"]], [[-1.5], [-1.5]])


def test_another_schedule_is_another_program(graph, tmp_path):
    scheduler = lr.StepDecay(0.5, 2)
    program, _ = build(scheduler)
    static.save(program, tmp_path / "initial")
    train(tmp_path)
    scheduler.gamma = 0.2
    static.save(program, tmp_path / "initial")
    assert "another program" in train(tmp_path, "--resume", "--epochs", 2, fails=True)
