"""Arguments that are odd but sound just work, and wrong ones are named."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import lode
from lode import nn, static

ROWS = np.arange(8, dtype="float32").reshape(2, 4)


@pytest.fixture
def x(graph, tmp_path, monkeypatch):
    """The input of a model that doubles it, which is saved in the working folder."""
    monkeypatch.chdir(tmp_path)
    x = static.data("x", [-1, 4])
    static.save_inference_model(Path("模型 1/m"), [x], [x * 2], static.Executor())
    return x


@pytest.mark.parametrize(
    "rows",
    [
        ROWS.astype(">f4"),
        np.asfortranarray(ROWS),
        ROWS[::-1, ::-1],
        np.broadcast_to(ROWS[0], (3, 4)),
        np.frombuffer(b"\0" + ROWS.tobytes(), "float32", offset=1).reshape(2, 4),
        memoryview(ROWS),
        list(ROWS),
    ],
    ids=["swapped", "fortran", "reversed", "broadcast", "unaligned read-only", "buffer", "list"],
)
def test_odd_arrays_are_fed_by_their_values(x, rows):
    np.testing.assert_array_equal(lode.load(Path("模型 1"))(rows), 2 * np.asarray(rows))


def test_an_array_of_objects_is_a_list_of_sequences(run):
    words = static.data("words", [-1, 1], "float32", lod_level=1)
    sums = run(static.nn.sequence_pool(words, "sum"), words=np.array([[3, 1], [5]], object))
    assert sums.tolist() == [[4], [5]]


@pytest.mark.parametrize(
    "data, message",
    [
        (None, "expected an array, a Tensor or nested lists, but got None"),
        ("words.npy", "but got 'words.npy'"),
        (3, "level 0 must be a list of sequences"),
        ([], "level 0 has no sequences"),
        ([[]], "level 1 has no sequences"),
    ],
)
def test_a_feed_that_is_not_sequences_is_named(run, data, message):
    words = static.data("words", [-1, 1], "int64", lod_level=2)
    with pytest.raises(ValueError, match=f"feed 'words'.*{message}"):
        run(words + 1, words=data)


def test_numpys_integers_serve_as_integers(x):
    lode.seed(np.int64(1))
    assert [part.shape for part in lode.split(x, np.int64(2), 1)] == [(-1, 2)] * 2
    assert static.nn.fc(x[np.int64(0)][None], np.int32(3)).shape == (1, 3)


WRONG_TYPES = {
    "load: 'fetch' is 'x', but must be Sequence[str]": lambda x: lode.load("模型 1", fetch="x"),
    "'max_memory' is '4GB', but must be int | None": lambda x: static.Executor(max_memory="4GB"),
    "'guards' is {'a': None}": lambda x: lode.load("模型 1", guards={"a": None}),
    "Executor.run: 'program' is {'x': 1}": lambda x: static.Executor().run({"x": 1}),
    "Executor.run: 'feed' is array": lambda x: static.Executor().run(feed=ROWS),
    "save: 'program' is 'run'": lambda x: static.save("run", static.default_main_program()),
    "create_predictor: 'config' is 'model'": lambda x: lode.inference.create_predictor("model"),
    "data: 'shape' is 4": lambda x: static.data("y", 4),
    "embedding: 'size' is [100.0, 8]": lambda x: static.nn.embedding(x, [1e2, 8]),
    "fc() missing 1 required positional argument: 'size'": lambda x: static.nn.fc(x),
    "'shape' is [4.0, 2]": lambda x: nn.Linear(4.0, 2),
    "Adam: 'beta1' is None": lambda x: lode.optimizer.Adam(beta1=None),
    "initializer is 0.1": lambda x: lode.ParamAttr(initializer=0.1),
    "'shape' is None": lambda x: lode.reshape(x, None),
    "an index is an integer, a slice or a Variable, but got 1.5": lambda x: x[1.5],
    "scope_guard takes a Scope": lambda x: static.scope_guard(None).__enter__(),
    "expected a Variable, but got 'x'": lambda x: lode.io.DataLoader([], feed_list=["x"]),
    "call lode.load in each process": lambda x: pickle.dumps(lode.load("模型 1")),
}


@pytest.mark.parametrize("message", WRONG_TYPES)
def test_an_argument_of_the_wrong_type_is_named(x, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        WRONG_TYPES[message](x)


WRONG_VALUES = {
    "cannot have lod_level 65": lambda x: static.data("y", [-1, 1], lod_level=65),
    "'out/' names no file": lambda x: static.save_inference_model("out/", [x], [x], None),
    "fetch_vars is empty": lambda x: static.save_inference_model("out", [x], [], None),
    "batch_size is 0": lambda x: lode.io.DataLoader(iter(ROWS), batch_size=0),
    "timeout is 0": lambda x: static.Executor(timeout=0),
}


@pytest.mark.parametrize("message", WRONG_VALUES)
def test_a_wrong_value_is_refused_at_once(x, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        WRONG_VALUES[message](x)


def test_instance_norm_refuses_channels_last(graph):
    with pytest.raises(NotImplementedError, match="NHWC"):
        nn.InstanceNorm2D(2, data_format="NHWC")(static.data("images", [1, 2, 2, 2]))


def test_functions_that_take_no_variable_are_not_its_methods(x):
    assert hasattr(x, "reshape") and not hasattr(x, "zeros")
