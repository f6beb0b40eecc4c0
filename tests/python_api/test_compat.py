"""The three ways to give a process Lode under the name `paddle`."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import lode

ROOT = Path(__file__).resolve().parents[2]
AS_PADDLE = ROOT / "python_api/as_paddle"
# What Python does at its start in an environment that has the package.
WITH_PACKAGE = f"import site, sys; site.addsitedir({str(AS_PADDLE)!r})\n"
INSTALL = "import lode.compat; lode.compat.install()\n"


def start(folder, *arguments):
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.fixture
def real_paddle(tmp_path):
    (tmp_path / "paddle").mkdir()
    (tmp_path / "paddle/__init__.py").write_text("__version__ = 'real'")
    record = tmp_path / "paddlepaddle_gpu-3.0.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: paddlepaddle-gpu\nVersion: 3.0.0\n")
    (record / "top_level.txt").write_text("paddle\n")


@pytest.mark.parametrize("how", [["client.py"], ["-m", "client"]])
@pytest.mark.parametrize("options", [["-O", "-m", "lode.compat"], ["-Omlode.compat"]])
def test_the_command_reaches_the_children_of_a_script(tmp_path, how, options):
    (tmp_path / "client.py").write_text("""
import multiprocessing, subprocess, sys
import paddle

def version():
    return paddle.__lode_version__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(sys.argv[1:], sys.flags.optimize, pool.apply(version), flush=True)
    subprocess.run([sys.executable, "-c", "import paddle; print(paddle.__version__)"])
    sys.exit(7)
""")
    done = start(tmp_path, *options, *how, "-m", "a b")
    assert (done.returncode, done.stderr) == (7, "")
    assert done.stdout == f"['-m', 'a b'] 1 {lode.__version__}\n3.3.1\n"


def test_the_command_says_when_it_sets_paddle_aside(tmp_path, real_paddle, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}")
    (tmp_path / "work").mkdir()
    script = "import paddle; print(paddle.__version__)"
    done = start(tmp_path / "work", "-m", "lode.compat", "-c", script)
    assert done.stdout == "3.3.1\n" and f"in place of {tmp_path}/paddle" in done.stderr
    assert start(tmp_path, "-m", "lode.compat").stderr.startswith("Usage:")


def test_the_package_is_not_misled_by_a_folder_that_paddle_left(tmp_path, python):
    (tmp_path / "paddle/libs").mkdir(parents=True)
    script = """
from importlib.util import find_spec
assert find_spec("paddle") and "lode" not in sys.modules
import paddle.inference, lode.compat
lode.compat.install()
assert paddle.inference is lode.inference
"""
    assert python(WITH_PACKAGE + script).stderr == ""


def test_the_package_leaves_a_real_paddle_alone_and_says_what_to_uninstall(real_paddle, python):
    done = python(WITH_PACKAGE + "import paddle; print(paddle.__version__)")
    assert done.stdout == "real\n" and "pip uninstall paddlepaddle-gpu" in done.stderr


def test_the_package_has_the_version_of_lode():
    project = tomllib.loads((AS_PADDLE / "pyproject.toml").read_text())["project"]
    assert project["version"] == lode.__version__
    assert project["dependencies"] == [f"lode-runtime=={lode.__version__}"]


def test_names_that_clients_only_import_refuse_to_be_used(python):
    script = """
import paddle, pytest
import paddle.nn.functional as F
from paddle.autograd import PyLayer
from paddle.jit import not_to_static, to_static
from paddle.static import InputSpec
from paddle.vision.transforms import ColorJitter, functional

class Jitter(ColorJitter):
    def __init__(self): pass

class Layer(PyLayer): pass

@paddle.no_grad()
def evaluate(): pass

@to_static(input_spec=[InputSpec([None, 3])])
def forward(): pass

assert F is lode.nn.functional and not_to_static(len) is len and forward.__name__ == "forward"
for use in (Jitter, Layer.apply, evaluate, forward, functional.resize, paddle.no_grad().__enter__,
            paddle.vision.models.resnet.resnet50):
    with pytest.raises(NotImplementedError, match="Lode does not implement paddle"):
        use()
with pytest.raises(ModuleNotFoundError, match="paddle.audio"):
    import paddle.audio
assert not hasattr(paddle, "audio") and not hasattr(lode, "jit")

paddle.set_flags({"FLAGS_allocator_strategy": "auto_growth", "FLAGS_check_nan_inf": False})
assert paddle.get_flags("FLAGS_allocator_strategy") == {"FLAGS_allocator_strategy": "auto_growth"}
with pytest.raises(NotImplementedError, match="FLAGS_check_nan_inf"):
    paddle.set_flags({"FLAGS_check_nan_inf": True})

assert paddle.version.full_version == paddle.__version__ != lode.__version__
paddle.utils.require_version("2.6")
with pytest.raises(RuntimeError, match="Paddle 2.0 to 2.6.2 is required"):
    paddle.utils.require_version("2.0", "2.6.2")
assert paddle.get_device() == "cpu" and paddle.device.cuda.device_count() == 0
paddle.device.synchronize()
"""
    python(INSTALL + script)


def test_under_paddles_name_the_default_device_is_a_gpu(tmp_path):
    script = """
import lode
assert lode.get_device() == "cpu"
lode.compat.install()
import paddle
assert paddle.get_device() == "gpu:0" and paddle.device.cuda.device_count() > 0
assert paddle.static.Executor().place.is_gpu_place()
paddle.device.synchronize()
held = paddle.to_tensor([0.0] * 1000).cuda()
assert paddle.device.cuda.memory_allocated() >= 4000
paddle.set_device("cpu")
assert paddle.device.get_device() == "cpu"
paddle.utils.run_check()
"""
    done = start(tmp_path, "-c", script)
    assert "works on cpu, gpu:0" in done.stdout, done.stderr
