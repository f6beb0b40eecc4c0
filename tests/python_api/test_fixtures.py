"""Files that earlier versions saved must keep loading, and giving the same results."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
each_version = pytest.mark.parametrize("version", ["0.1", "0.2"])


def command(*arguments):
    return subprocess.check_output([sys.executable, "-B", "-m", "lode", *arguments], text=True)


@each_version
def test_the_model_gives_its_results(version):
    folder = FIXTURES / version
    printed = command("check", folder / "model", "--input", folder / "cases.jsonl", "--json")
    assert json.loads(printed)["passed"]


@pytest.mark.parametrize("version", ["0.2"])
def test_the_delta_gives_its_results(version):
    folder = FIXTURES / version
    flags = ["--delta", folder / "update.delta", "--input", folder / "updated.jsonl", "--json"]
    assert json.loads(command("check", folder / "model", *flags))["passed"]


@each_version
def test_the_checkpoint_resumes_with_its_losses(version, tmp_path):
    folder = FIXTURES / version
    flags = [
        "--batch",
        "3",
        "--steps",
        "10",
        "--resume",
        "--json",
        "--checkpoint",
        tmp_path / "run",
    ]
    printed = command("train", folder / "run", "--input", folder / "examples.jsonl", *flags)
    frozen = (folder / "resumed.jsonl").read_text()
    for line, frozen_line in zip(printed.splitlines(), frozen.splitlines(), strict=True):
        got, expected = json.loads(line), json.loads(frozen_line)
        assert {key: got[key] for key in expected} == pytest.approx(expected, rel=1e-4)
