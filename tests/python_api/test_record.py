"""tools/record. Lode stands in for Paddle, unless LODE_PADDLE_PYTHON names a Python that has it."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lode

TOOL = Path(__file__).resolve().parents[2] / "tools" / "record"
LODE = Path(lode.__file__).parents[2] / "bin" / "lode"
sys.path.insert(0, str(TOOL))

from cases import copy_model, op_case_files, write_cases  # noqa: E402
from feeds import declare, draw_request, read_requests  # noqa: E402
from tensors import Declared, Refusal, Tensor, from_json, to_json  # noqa: E402

WORDS = {"words": Declared("int64", [-1, 1], lod_level=1)}


@pytest.fixture
def model(graph, tmp_path):
    """It doubles a ragged feed."""
    x = lode.static.data("x", [-1, 2], "float32", lod_level=1)
    folder = tmp_path / "doubler"
    lode.static.save_inference_model(
        str(folder / "inference"), [x], [x * 2], lode.static.Executor()
    )
    return folder


def check(program, cases):
    return subprocess.run(
        [LODE, "check", program, "--input", cases], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "texts",
    [{}, {"x": "float32[5000,2]"}, {"x": '[[["NaN", "-Infinity"]], [], [[0.1, -0.0]]]'}],
    ids=["declared", "large", "special"],
)
@pytest.mark.parametrize("factor", [2, 3])
def test_lode_checks_what_is_written(model, texts, factor):
    offsets = {"x": "0,1,5000"} if "5000" in texts.get("x", "") else {}
    request = draw_request(texts, offsets, {"x": Declared("float32", [-1, 2], 1)}, seed=0)

    def run(feeds):
        return [Tensor(feeds["x"].array * factor, feeds["x"].lod)]

    write_cases(model / "cases.jsonl", [request], run, {"atol": 0, "rtol": 0})
    done = check(model, model / "cases.jsonl")
    assert f"{int(factor == 2)} of 1 request passed" in done.stdout, done.stderr
    assert bool(list(model.glob("*.npy"))) == bool(offsets)


def test_the_lod_can_be_left_unchecked(tmp_path):
    request = draw_request({}, {}, WORDS, seed=0)
    write_cases(tmp_path / "0.jsonl", [request], lambda f: [f["words"]], {}, check_lod=False)
    case = json.loads((tmp_path / "0.jsonl").read_text())
    assert case["feeds"]["words"]["lod"] and "lod" not in case["expect"][0]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int64", "bool"])
def test_values_read_back_exactly(tmp_path, dtype):
    bounds = f":{2**60}:{2**61}" if dtype == "int64" else ""
    tensor = draw_request({"x": f"{dtype}[7,3]{bounds}"}, {}, {}, seed=1).feeds["x"]
    text = json.dumps(to_json(tensor, tmp_path / "x.npy"))
    np.testing.assert_array_equal(
        from_json(json.loads(text), tmp_path, None).array, tensor.array, strict=True
    )


def test_a_seed_decides_a_request_whose_ragged_feeds_line_up():
    inputs = WORDS | {"tags": WORDS["words"], "weight": Declared("float32", [-1, 4])}
    first, again, other = (
        draw_request({"words": "int64[-1,1]:10:90"}, {}, inputs, seed).feeds for seed in (4, 4, 5)
    )
    assert first["words"].array.tolist() == again["words"].array.tolist()
    assert first["words"].array.tolist() != other["words"].array.tolist()
    assert first["words"].array.min() >= 10 and first["tags"].array.max() <= 1
    assert first["words"].lod == first["tags"].lod
    assert len(first["words"].lod[0]) - 1 == len(first["weight"].array)


def test_requests_are_read_as_the_command_reads_them(tmp_path):
    lines = [
        '{"name": "two", "feeds": {"words": [[3, 1], [4]]}}',
        "",
        '{"feeds": {"words": [[5]]}}',
    ]
    (tmp_path / "requests.jsonl").write_text("\n".join(lines))
    requests = read_requests(tmp_path / "requests.jsonl", WORDS)
    assert [request.name for request in requests] == ["two", "line-3"]
    words = requests[0].feeds["words"]
    assert (words.array.tolist(), words.lod) == ([[3], [1], [4]], [[0, 2, 3]])
    assert declare(requests) == WORDS


@pytest.mark.parametrize(
    "texts, offsets, message",
    [
        ({"x": "float32[3]"}, {"x": "0,9"}, "must rise from 0 to 3"),
        ({"x": "float32[3]"}, {"x": "[[0,3],[0,1,3]]"}, "must rise from 0 to 2"),
        ({"x": "floats[3]"}, {}, "'floats' not understood"),
        ({"x": "three"}, {}, "is not DTYPE"),
        ({"x": '{"dtype": "int8", "shape": [], "data": [0.5]}'}, {}, "int8 cannot hold"),
        ({}, {"x": "0,1"}, "no --feed"),
    ],
)
def test_a_bad_feed_is_refused_by_name(texts, offsets, message):
    with pytest.raises(Refusal, match=f"feed 'x': .*{message}"):
        draw_request(texts, offsets, {}, seed=0)


def test_no_case_is_written_over(tmp_path, model):
    program, cases = op_case_files(tmp_path, "relu", is_json=False)
    assert (program, cases) == (tmp_path / "ops/relu/0.pdmodel", tmp_path / "ops/relu/0.jsonl")
    cases.parent.mkdir(parents=True)
    cases.touch()
    assert op_case_files(tmp_path, "relu", is_json=False)[0].name == "1.pdmodel"

    (tmp_path / "models/doubler").mkdir(parents=True)
    with pytest.raises(Refusal, match="is there already"):
        copy_model(model / "inference.pdmodel", tmp_path, "doubler", tmp_path / "staging")


def test_help_needs_no_paddle(python):
    assert "--attr" in python(TOOL / "record.py", "op", "--help").stdout


@pytest.mark.skipif("LODE_PADDLE_PYTHON" not in os.environ, reason="LODE_PADDLE_PYTHON is not set")
def test_lode_passes_what_a_real_paddle_records(tmp_path):
    def record(*arguments):
        command = [os.environ["LODE_PADDLE_PYTHON"], "-B", TOOL / "record.py", *arguments]
        printed = subprocess.check_output([*command, "--out", tmp_path], text=True)
        _, _, program, _, cases = shlex.split(printed.splitlines()[-1])
        assert check(program, cases).returncode == 0
        return program, json.loads(Path(cases).read_text())["expect"]

    program, expect = record("expr", "add", "x + 2, x, x", "--feed", "x=[1.0, 2.0]")
    assert [tensor["data"] for tensor in expect] == [[3, 4], [1, 2], [1, 2]]
    record("model", program, "--name", "again")
    if program.endswith(".pdmodel"):
        flags = ["--feed", "X=[[1.0], [2], [4]]", "--lod", "X=0,2,3", "--attr", "pooltype=SUM"]
        assert record("op", "sequence_pool", *flags)[1][0]["data"] == [3, 4]
