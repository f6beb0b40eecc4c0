"""Limits on files and runs, and a server's fork."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

import lode
from lode import static


def counting_program() -> tuple[static.Program, static.Variable]:
    program = static.Program()
    with static.program_guard(program, static.Program()):
        limit = static.data("limit", [1], "int64")
        (count,) = static.nn.while_loop(lambda i: i < limit, lambda i: [i + 1], [limit - limit])
    return program, count


def test_trips_and_time_are_limited() -> None:
    program, count = counting_program()
    endless = {"limit": np.array([2**62])}
    executor = static.Executor(max_trips=10)
    with pytest.raises(RuntimeError, match="raise max_trips"):
        executor.run(program, endless, [count])
    assert executor.run(program, {"limit": np.array([10])}, [count])[0] == 10
    with pytest.raises(TimeoutError, match="deadline"):
        static.Executor(max_trips=2**62, timeout=0.01).run(program, endless, [count])


def test_memory_is_limited() -> None:
    program = static.Program()
    with static.program_guard(program, static.Program()):
        out = lode.exp(static.data("x", [-1]))
    executor = static.Executor(max_memory=10_000)
    with pytest.raises(MemoryError, match="its limit is 10000"):
        executor.run(program, {"x": np.zeros(10_000, "float32")}, [out])
    assert executor.run(program, {"x": np.zeros(1, "float32")}, [out])[0] == 1
    with pytest.raises(ValueError, match="max_memory is 0"):
        static.Executor(max_memory=0).run(program, {}, [out])


@pytest.mark.parametrize("limit", ["max_program_size", "max_weights_size"])
def test_files_are_limited(limit: str) -> None:
    model = Path(__file__).parents[1] / "fixtures/0.1/model"
    with pytest.raises(MemoryError, match=limit):
        lode.load(model, **{limit: 100})
    assert lode.load(model, **{limit: 100_000}).input_names == ["words"]


def test_a_forked_child_runs_what_its_parent_ran() -> None:
    program = static.Program()
    with static.program_guard(program, static.Program()):
        x = static.data("x", [256, 256])
        out = lode.matmul(x, x)
    executor, feed = static.Executor(threads=2), {"x": np.ones((256, 256), "float32")}
    executor.run(program, feed, [out])
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(60)
            os._exit(0 if (executor.run(program, feed, [out])[0] == 256).all() else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
