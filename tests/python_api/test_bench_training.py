"""The comparison behind `make bench-training`, with no peer installed."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import pytest

TOOL = Path(__file__).resolve().parents[2] / "tools" / "bench" / "peers"
sys.path.insert(0, str(TOOL))

import compare_training  # noqa: E402
from engines import Setting, Unavailable  # noqa: E402
from process import run_pinned  # noqa: E402
from training_models import MODELS  # noqa: E402
from training_trial import TrainingTrial  # noqa: E402

# AddressSanitizer reserves terabytes, which any cap on memory refuses.
needs_memory_cap = pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ, reason="a sanitizer needs more memory"
)


def bench(folder, *flags):
    command = [sys.executable, "-B", TOOL / "compare_training.py", "--tiny", "--rounds=1"]
    variables = {**os.environ, "LODE_PEERS": str(folder / "peers")}
    return subprocess.run(
        [*command, "--out", folder, *flags], env=variables, capture_output=True, text=True
    )


@needs_memory_cap
def test_lode_runs_every_model(tmp_path):
    done = bench(tmp_path, "--peers")
    assert done.returncode == 0, done.stderr
    table = (tmp_path / "training.md").read_text()
    assert all(f"| `{model}` | Lode |" in table for model in MODELS)


def test_paddle_is_installed_only_on_request(tmp_path):
    done = bench(tmp_path)
    assert done.returncode == 1 and "PEERS=install to `make bench-training`" in done.stderr
    assert not (tmp_path / "peers").exists()


@needs_memory_cap
def test_a_process_cannot_pass_its_cap_on_memory():
    with pytest.raises(Unavailable, match="MemoryError"):
        run_pinned([sys.executable, "-c", "bytearray(2**28)"], {}, Setting(), max_bytes=2**27)


def test_frameworks_take_turns_and_one_with_other_losses_is_left_out(monkeypatch):
    turns = []

    def run_training_trial(name, model, tiny, max_bytes):
        turns.append(name)
        step_ms, loss = {"lode": (1, 1), "paddle2": (3, 1.001), "paddle3": (2, float("nan"))}[name]
        return TrainingTrial("2.6.2", step_ms * turns.count(name), 50, [1, loss])

    monkeypatch.setattr(compare_training, "run_training_trial", run_training_trial)
    args = argparse.Namespace(rounds=2, tiny=True, max_gb=1)
    trials = compare_training.take_turns("clicks", ["paddle2", "paddle3"], args)

    assert turns == ["lode", "paddle2", "paddle3", "lode", "paddle2"]
    assert compare_training.rows("clicks", trials)[1:] == [
        ["`clicks`", "Paddle 2.6.2", "3.00", "6.00", "3.0×", "50", "1e-03"]
    ]
