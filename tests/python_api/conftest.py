import os
import subprocess
import sys
from pathlib import Path

import pytest

import lode

ROOT = Path(__file__).resolve().parents[2]
EMULATOR = Path(lode.__file__).parents[2] / "lib" / "liblode_cuda_emulated.so"
# The plug-in is loaded at first need, so this is early enough.
os.environ["LODE_CUDA_PLUGIN"] = str(EMULATOR)


@pytest.fixture
def graph():
    """A fresh pair of default programs and a fresh scope."""
    programs = lode.static.program_guard(lode.static.Program(), lode.static.Program())
    with programs, lode.static.scope_guard(lode.static.Scope()), lode.utils.unique_name.guard():
        yield


@pytest.fixture
def run(graph):
    """Runs the startup program and then the main one, on keyword feeds."""

    def run(*fetches, place=None, return_numpy=True, **feeds):
        executor = lode.static.Executor(place)
        executor.run(lode.static.default_startup_program())
        results = executor.run(feed=feeds, fetch_list=list(fetches), return_numpy=return_numpy)
        return results[0] if len(results) == 1 else results

    return run


@pytest.fixture
def shared():
    folder = Path(os.environ.get("LODE_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        assert not os.environ.get("CI"), f"CI needs {folder}"
        pytest.skip(f"there is no {folder}")
    return folder


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new process that has no GPU, and gives the finished process."""

    def python(script, *arguments):
        environment = {**os.environ, "LODE_CUDA_PLUGIN": "", "CUDA_VISIBLE_DEVICES": ""}
        command = [
            sys.executable,
            "-B",
            *([script] if isinstance(script, Path) else ["-c", script]),
        ]
        done = subprocess.run(
            [*command, *arguments],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done

    return python
