"""Checkpoints, random state, test programs, and `lode train` on what Python saves."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lode
from lode import static
from lode.nn import functional
from lode.optimizer import lr


def classifier(rate, dropout=0.3):
    words = static.data("words", [-1, 1], "int64", lod_level=1)
    label = static.data("label", [-1, 1], "int64")
    with static.device_guard("cpu"):
        pooled = static.nn.sequence_pool(static.nn.embedding(words, [9, 8], is_sparse=True), "sum")
    scores = static.nn.fc(functional.dropout(pooled, dropout), 2)
    loss = functional.cross_entropy(scores, label)
    lode.optimizer.Adam(rate).minimize(loss)
    static.Executor().run(static.default_startup_program())
    return static.default_main_program(), scores, loss


def batch(step):
    return {"words": [[step % 9, 3], [4], [5, 6, step % 7]], "label": [[0], [1], [step % 2]]}


def train(program, loss, steps):
    losses = []
    for step in steps:
        losses.append(static.Executor().run(program, batch(step), [loss])[0].item())
        if program.lr_scheduler:
            program.lr_scheduler.step()
    return losses


def schedule():
    return lr.LinearWarmup(lr.StepDecay(0.1, 2, 0.5), 3, 0.01, 0.1)


def state_of(program):
    names = [var.name for var in program.list_vars() if var.persistable]
    return {n: np.array(static.global_scope().find_var(n).get_tensor()).tobytes() for n in names}


RESUME = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from test_checkpoints import *
lode.enable_static()
program, _, loss = classifier(schedule())
assert static.load(program, "five") == []
print(train(program, loss, range(5, 10)))
static.save(program, "resumed")
"""


def test_five_steps_and_five_in_a_new_process_equal_ten(graph, python, tmp_path):
    program, _, loss = classifier(schedule())
    train(program, loss, range(5))
    static.save(program, tmp_path / "five")
    assert train(program, loss, range(5, 10)) == json.loads(python(RESUME).stdout)
    static.save(program, tmp_path / "ten")
    resumed = static.load_program_state(tmp_path / "resumed")
    assert {name: array.tobytes() for name, array in resumed.items()} == state_of(program)
    assert sum("moment" in name for name in resumed) == 6


def test_another_schedule_takes_the_weights_only(graph, tmp_path):
    program, _, loss = classifier(schedule())
    train(program, loss, range(3))
    static.save(program, tmp_path / "run")
    saved = state_of(program)
    guard = static.program_guard(static.Program(), static.Program())
    with guard, static.scope_guard(static.Scope()), lode.utils.unique_name.guard():
        other, _, _ = classifier(lr.ExponentialDecay(0.5, 0.9))
        fresh = state_of(other)
        with pytest.raises(ValueError, match=r"LinearWarmup.*ExponentialDecay.*weights_only"):
            static.load(other, tmp_path / "run")
        assert state_of(other) == fresh
        skipped = static.load(other, tmp_path / "run", weights_only=True)
        weights = {var.name for var in other.all_parameters()}
        assert set(skipped) == saved.keys() - weights | {"lr_scheduler"}
        assert state_of(other) == fresh | {name: saved[name] for name in weights}
        assert other.lr_scheduler.last_epoch == 0


def test_a_failed_load_leaves_the_scope_and_the_scheduler(graph, tmp_path):
    program, _, loss = classifier(schedule())
    static.save(program, tmp_path / "run")
    train(program, loss, range(2))
    before = state_of(program)
    (data,) = tmp_path.glob("run.lodeckpt-*")
    data.write_bytes(data.read_bytes()[:-1] + b"x")
    with pytest.raises(RuntimeError, match="checksum"):
        static.load(program, tmp_path / "run")
    assert state_of(program) == before
    assert program.lr_scheduler.last_epoch == 2


def test_mistakes_are_named(graph, tmp_path):
    static.create_parameter([2], "float32", "w")
    program = static.default_main_program()
    with pytest.raises(ValueError, match="'w'; run the startup program"):
        static.save(program, tmp_path / "run")
    with pytest.raises(ValueError, match="names no file"):
        static.save(program, f"{tmp_path}/")
    with pytest.raises(FileNotFoundError, match="no checkpoint"):
        static.load(program, tmp_path / "run")
    (tmp_path / "run.pdparams").write_bytes(pickle.dumps({}))
    with pytest.raises(ValueError, match=r"pickle.*set_program_state"):
        static.load(program, tmp_path / "run")


def test_program_state_and_var_list(graph, tmp_path):
    a, b = (static.create_parameter([2], "float32", name) for name in "ab")
    program, ones = static.default_main_program(), np.ones(2, "f")
    with pytest.warns(UserWarning, match="'c'"):
        static.set_program_state(program, {"a": ones, "b": 2 * ones, "c": ones})
    with pytest.raises(ValueError, match=r"'b' is float64 \[2\]"):
        static.set_program_state(program, {"a": 9 * ones, "b": np.ones(2)})
    static.save(program, tmp_path / "run")
    assert list(static.load_program_state(tmp_path / "run", [b])) == ["b"]
    static.set_program_state(program, {"a": 0 * ones, "b": 0 * ones})
    assert static.load(program, tmp_path / "run", var_list=[a]) == ["b"]
    assert np.array(static.Executor().run(fetch_list=[a, b])).tolist() == [[1, 1], [0, 0]]


def test_the_seed_fixes_weights_and_every_draw():
    def draws(seed, startup=True):
        lode.seed(seed)
        guard = static.program_guard(static.Program(), static.Program())
        with guard, static.scope_guard(static.Scope()):
            drawn = [functional.dropout(lode.ones([64])), lode.rand([64]), lode.randn([64])]
            if startup:
                drawn.append(static.create_parameter([64], "float32") * lode.rand([64]))
                static.Executor().run(static.default_startup_program())
            return np.concatenate([static.Executor().run(fetch_list=drawn) for _ in range(2)])

    for startup in (True, False):
        first = draws(1, startup)
        assert len(np.unique(first, axis=0)) == len(first)
        assert (draws(1, startup) == first).all()
        assert (draws(2, startup) != first).any(axis=1).all()


def test_seeding_again_repeats_the_draws_of_a_built_program(graph):
    noise = lode.rand([8])
    draws = []
    for seed in (3, 3, 4):
        lode.seed(seed)
        draws.append(static.Executor().run(fetch_list=[noise])[0].tolist())
    assert draws[0] == draws[1] != draws[2]


def test_dropout_along_axes_drops_whole_slices(run):
    x = static.data("x", [None, 40, 3])
    out = run(functional.dropout(x, 0.5, axis=[0, 1]), x=np.ones((2, 40, 3), "f"))
    assert set(out.flat) == {0, 2}
    assert (out == out[:, :, :1]).all()
    assert (out[0] != out[1]).any()


def test_a_test_clone_after_minimize_only_evaluates(graph, tmp_path):
    program, scores, loss = classifier(schedule())
    test = program.clone(for_test=True)
    types = {op.type for op in test.global_block().ops}
    assert not {kind for kind in types if "backward" in kind or kind in ("adam", "next_seed")}
    before = state_of(program)
    assert len(set(train(test, loss, [0, 0]))) == 1
    assert state_of(program) == before

    static.save_inference_model(tmp_path / "model", ["words"], [scores], static.Executor())
    expected = static.Executor().run(test, batch(0), [scores])[0]
    np.testing.assert_allclose(lode.load(tmp_path / "model")(batch(0)["words"]), expected, 1e-5)
    static.save(program, tmp_path / "run")
    assert "lr_scheduler" in static.load(test, tmp_path / "run")


def test_a_loaded_checkpoint_only_evaluates(graph, tmp_path):
    program, scores, loss = classifier(schedule())
    static.save(program, tmp_path / "run")
    expected = static.Executor().run(program.clone(for_test=True), batch(0), [scores, loss])
    model = lode.load(tmp_path / "run", fetch=[scores.name])
    predictor = lode.inference.create_predictor(lode.inference.Config(tmp_path / "run"))
    words = lode.create_lod_tensor(np.array([[0], [3], [4], [5], [6], [0]]), [[2, 1, 3]])
    for _ in range(2):
        for got in (model(batch(0)), model(*batch(0).values()), model(batch(0)["words"])):
            np.testing.assert_allclose(got, expected[0], 1e-5)
        (got,) = predictor.run([words, np.array(batch(0)["label"])])
        np.testing.assert_allclose(got, expected[1], 1e-5)


def test_the_command_trains_as_the_executor_does(graph, tmp_path):
    program, _, loss = classifier(0.1)
    static.save(program, tmp_path / "initial")
    examples = [
        json.dumps({"feeds": {"words": [words], "label": [label]}})
        for step in range(4)
        for words, label in zip(*batch(step).values(), strict=True)
    ]
    command = [sys.executable, "-B", "-m", "lode", "train", tmp_path / "initial", "--input", "-"]
    flags = ["--fetch", loss.name, "--batch", "3", "--no-shuffle", "--json"]
    printed = subprocess.check_output([*command, *flags], input="\n".join(examples), text=True)
    losses = [json.loads(line)["loss"] for line in printed.splitlines()]
    np.testing.assert_allclose(losses, train(program, loss, range(4)), 1e-5)
    assert static.load(program, tmp_path / "initial-trained") == []
