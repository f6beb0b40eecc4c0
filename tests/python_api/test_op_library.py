import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

import lode
from lode import static

BUILD = Path(lode.__file__).parents[2]
LIBRARY = BUILD / "lib" / "libsnake_ops.so"


def command(*arguments):
    return subprocess.run([BUILD / "bin" / "lode", *arguments], capture_output=True, text=True)


def test_an_op_and_its_gradient(run):
    snake = lode.load_op_library(LIBRARY).snake
    x = static.data("x", [-1], "float32")
    x.stop_gradient = False
    y = snake(x, alpha=3)
    values = np.array([-1, 0, 0.7], np.float32)
    got, derivative = run(y, *static.gradients(y, x), x=values)
    np.testing.assert_allclose(got, values + np.sin(3 * values) ** 2 / 3, rtol=1e-6)
    np.testing.assert_allclose(derivative, 1 + np.sin(6 * values), rtol=1e-5)


def test_mistakes_in_using_it(graph):
    snake = lode.load_op_library(LIBRARY).snake
    x = static.data("x", [-1], "float32")
    with pytest.raises(ValueError, match="alpha must not be 0"):
        snake(x, alpha=0)
    with pytest.raises(ValueError, match="snake has no attribute beta"):
        snake(x, beta=1)
    with pytest.raises(ValueError, match="input X is int64, but must be float32"):
        snake(x.astype("int64"))
    with pytest.raises(TypeError, match=r"takes the inputs \['X'\], but was given 2"):
        snake(x, x)


def test_the_example_trains_and_its_model_needs_the_library(python, tmp_path):
    model = tmp_path / "snake"
    assert float(python(ROOT / "examples/op_library/fit.py", LIBRARY, model).stdout) < 0.01
    run = ["run", model, "--feed", "x=[[0.5]]", "--json"]
    assert "snake. docs/ops.md lists" in command(*run).stderr
    (output,) = json.loads(command(*run, "--op-library", LIBRARY).stdout)["outputs"]
    assert output["data"] == pytest.approx([np.sin(1.5)], abs=0.1)


def test_other_files_are_refused(tmp_path):
    with pytest.raises(ValueError, match="cannot load the op library.*absent.so"):
        lode.load_op_library(tmp_path / "absent.so")
    with pytest.raises(ValueError, match="is not an op library"):
        lode.load_op_library(BUILD / "lib" / "liblode.so")
