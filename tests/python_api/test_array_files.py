"""What NumPy saves, as the input of the `lode` command."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import lode
from lode import static

LODE = Path(lode.__file__).parents[2] / "bin" / "lode"


@pytest.fixture
def command(graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0, **options):
        done = subprocess.run([LODE, *arguments], capture_output=True, **options)
        assert done.returncode == status, done.stderr
        return (done.stdout + done.stderr).decode()

    return command


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "float16", "float32"])
def test_an_array_of_any_dtype_is_read_as_its_numbers_in_json_are(command, dtype):
    x = static.data("x", [-1, 1], dtype)
    static.save_inference_model("echo", [x], [x], static.Executor())
    arrays = [np.array([0, 1], kind) for kind in "?bBhHiIlLefd"]
    arrays += [np.array([1, v], ">f8") for v in (0.1, -1, 256, 7e4, 2.0**31, 2.0**60, 1e39)]
    arrays += [np.array([2**53 + 1, -1]), np.array([2**64 - 1], "u8"), np.array([2**32 - 1], "u4")]
    requests = []
    for i, array in enumerate(arrays):
        np.save(f"{i}.npy", array)
        requests += [{"feeds": {"x": each}} for each in ({"file": f"{i}.npy"}, array.tolist())]
    Path("requests").write_text(json.dumps(requests, indent=1))
    lines = command("run", "echo", "--input", "requests", "--json", status=1).splitlines()
    results = [json.loads(line).get("outputs") or "cannot hold" in line for line in lines]
    assert len(results) == len(requests)
    assert all(results)
    assert results[::2] == results[1::2]
    assert sum(result is not True for result in results) >= 22


def ragged_model():
    words = static.data("words", [-1, 1], "float32", lod_level=2)
    gain = static.data("gain", [-1, 1])
    one = lode.nn.initializer.Constant(1)
    weight = static.create_parameter([1], "float32", default_initializer=one)
    pool = static.nn.sequence_pool
    total = pool(pool(words, "sum"), "sum") * gain * weight
    lode.optimizer.SGD(0.0).minimize(lode.mean(total))
    static.Executor().run(static.default_startup_program())
    static.save(static.default_main_program(), "initial")
    static.save_inference_model("model", [words, gain], [total], static.Executor())
    arrays = {"words": np.arange(5.0), "words.lod0": [0, 2, 3, 4], "words.lod1": [0, 1, 3, 3, 5]}
    return arrays | {"gain": [10, 20, 30]}, total.name


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_each_command_takes_an_npz(command, save):
    arrays, output = ragged_model()
    save("in.npz", **arrays)
    assert "[30.0, 0.0, 210.0]" in command("run", "model", "--input", "in.npz", "--json")
    with open("in.npz") as file:
        assert "210" in command("run", "model", "--input", "-", stdin=file)
    for name in ("plan", "graph"):
        assert "sequence_pool" in command(name, "model", "--input", "in.npz")
    assert "mean" in command("bench", "model", "--input", "in.npz", "--repeat", "2")
    flags = ["--input", "in.npz", "--eval", "in.npz", "--batch", "1", "--no-shuffle", "--json"]
    steps = [json.loads(line) for line in command("train", "initial", *flags).splitlines()[:3]]
    assert [step["loss"] for step in steps] == [30, 0, 210]
    assert steps[-1]["eval"]["loss"] == 80

    assert "no array for" in command("check", "model", "--input", "in.npz", status=1)
    command("check", "model", "--input", "in.npz", "--against-reference")
    for last, status in ((210, 0), (211, 1)):
        save("case.npz", **arrays, **{output: [[30], [0], [last]]})
        command("check", "model", "--input", "case.npz", status=status)


def test_unnamed_arrays_are_the_feeds_in_order(command):
    a, b = static.data("b", [-1]), static.data("a", [-1])
    static.save_inference_model("model", [a, b], [a - b], static.Executor())
    np.savez("in.npz", [5], [3])
    assert "[2.0]" in command("run", "model", "--input", "in.npz", "--json")


def test_a_bad_npz_is_explained(command):
    arrays, _ = ragged_model()

    def refusal(name, model, *flags, **changes):
        np.savez("in.npz", **{k: v for k, v in (arrays | changes).items() if v is not None})
        return command(name, model, "--input", "in.npz", *flags, status=1)

    assert "no such input" in refusal("run", "model", typo=[1])
    assert "offsets" in refusal("run", "model", **{"words.lod0": None})
    assert "astype" in refusal("run", "model", gain=["text"])
    assert "3 examples, but 'gain' has 2" in refusal("train", "initial", gain=[1, 2])
    assert "room for" in refusal("run", "model", "--max-request-size", "1KB", gain=np.ones(999))
    np.savez("in.npz", **arrays)
    whole = Path("in.npz").read_bytes()
    assert "from a pipe" in command("run", "model", "--input", "-", input=whole, status=1)
    for damaged in (whole[:-30], whole.replace(np.float64(4).tobytes(), np.float64(5).tobytes())):
        Path("in.npz").write_bytes(damaged)
        assert "damaged or truncated" in command("run", "model", "--input", "in.npz", status=1)
