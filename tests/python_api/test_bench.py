"""The comparison behind `make bench`, with no peer installed."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import lode

TOOL = Path(__file__).resolve().parents[2] / "tools" / "bench" / "peers"
sys.path.insert(0, str(TOOL))

import compare  # noqa: E402
import report  # noqa: E402
from engines import Setting, Unavailable  # noqa: E402
from plot import plot  # noqa: E402
from trial import Trial  # noqa: E402
from workloads import Feed, Workload  # noqa: E402


@pytest.fixture
def bench(graph, tmp_path):
    x = lode.static.data("x", [-1, 8], "float32", lod_level=1)
    y = lode.static.nn.fc(lode.static.nn.sequence_pool(x, "sum"), 4)
    executor = lode.static.Executor()
    executor.run(lode.static.default_startup_program())
    lode.static.save_inference_model(str(tmp_path / "models/tiny/inference"), [x], [y], executor)

    def bench(*flags):
        command = [sys.executable, "-B", TOOL / "compare.py", tmp_path / "models", *flags]
        variables = {**os.environ, "LODE_PEERS": str(tmp_path / "peers")}
        command += ["--rounds=1", "--out", tmp_path]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    return bench


def test_runs_in_different_settings_gather_in_one_table(bench, tmp_path):
    assert bench("--peers").returncode == 0
    table = bench("--peers", "--avx2").stdout
    assert "| `tiny` | 1 thread |" in table and "| `tiny` | 1 thread, AVX2 |" in table
    assert len(json.loads((tmp_path / "results.json").read_text())) == 2


def test_peers_are_installed_only_on_request(bench, tmp_path):
    done = bench()
    assert done.returncode == 1 and "PEERS=install" in done.stderr
    assert not (tmp_path / "peers").exists()


def test_ranges_of_sizes_do_not_repeat_early():
    values = itertools.islice(Feed([1, [8, 40, 8]]).values(seed=0), 5)
    assert sorted(array.shape[1] for array, _ in values) == [8, 16, 24, 32, 40]


def test_padded_feeds_of_a_request_have_the_same_lengths():
    ids, kinds = (next(Feed([9], padded=[2, 30]).values(seed))[0] for seed in (0, 1))
    np.testing.assert_array_equal(ids == 0, kinds == 0)
    assert (ids == 0).any() and ids[:, :2].all() and ids[:, -1].any()


def test_slow_peers_get_one_round_and_wrong_ones_are_left_out(monkeypatch):
    def run_trial(name, workload, setting, limit):
        if name == "paddle3-onednn":
            raise Unavailable("it crashed")
        seconds = {"lode": [1, 3], "openvino": [2, 6], "paddle2": [10], "paddle3": [1, 1]}[name]
        return Trial("1.0", 1, seconds[0], seconds, 50, [np.array([float(name == "paddle3")])])

    monkeypatch.setattr(compare, "run_trial", run_trial)
    workload = Workload("dense", Path(), 2, {"x": Feed([1])})
    peers = ["openvino", "paddle2", "paddle3", "paddle3-onednn"]
    result = compare.compare(workload, peers, Setting(), rounds=3)

    rounds = {name: figures.rounds for name, figures in result.engines.items()}
    assert rounds == {"lode": 3, "openvino": 3, "paddle2": 1}
    assert list(result.left_out) == ["paddle3", "paddle3-onednn"]
    assert "| 2000 | 4000 |  | ~20000 |  | 2.00× |" in report.markdown([result])
    assert "2.00× OpenVINO" in ElementTree.fromstring(plot([result])).itertext()


def test_a_misspelt_instruction_set_is_reported(python, monkeypatch, bench, tmp_path):
    monkeypatch.setenv("LODE_MAX_ISA", "avx3")
    done = python("import lode; lode.load('models/tiny')([[[1.0] * 8]])")
    assert "LODE_MAX_ISA is 'avx3'" in done.stderr
