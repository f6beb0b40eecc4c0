"""How a process meets a machine's driver, launcher and libraries."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EMULATOR = Path(os.environ["LODE_CUDA_PLUGIN"])
NVML = EMULATOR.parent / "emulated" / "libnvidia-ml.so.1"


def said(script, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
    environment |= {"LD_LIBRARY_PATH": str(NVML.parent), **variables}
    command = [sys.executable, "-B", "-c", f"import os, lode\n{script}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


FORK = """
if (child := os.fork()) == 0:
    try:
        print(lode.empty([1], device="gpu").place, flush=True)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.waitpid(child, 0)
"""


def test_asking_for_cuda_and_loading_batches_leave_a_forked_child_its_gpu():
    parent = "assert lode.is_compiled_with_cuda() and list(lode.io.DataLoader([[1], [2]]))"
    assert said(parent + FORK) == "gpu:0"
    assert "forked" in said("lode.CUDAPlace(0)" + FORK)


@pytest.mark.parametrize(
    ("visible", "expected"),
    [("", False), ("-1", False), ("2,0", False), ("1,7", True), ("GPU-8932f937", True)],
)
def test_hidden_gpus_do_not_count(visible, expected):
    script = "print(lode.is_compiled_with_cuda())"
    assert said(script, CUDA_VISIBLE_DEVICES=visible) == str(expected)


@pytest.mark.parametrize(
    ("variables", "gpu"),
    [
        ({"OMPI_COMM_WORLD_LOCAL_RANK": "1", "SLURM_LOCALID": "0"}, 1),
        ({"MPI_LOCALRANKID": "3"}, 1),
        ({"SLURM_LOCALID": "2"}, 0),
    ],
)
def test_ranks_take_the_gpus_in_turn_unless_they_name_one(variables, gpu):
    script = """
x = lode.empty([1])
print(lode.CUDAPlace(), lode.set_device("gpu"), x.cuda().place, lode.empty([1], device="gpu").place)
print(lode.CUDAPlace(0), lode.set_device("gpu:0"))
"""
    assert said(script, **variables).split() == [f"gpu:{gpu}"] * 4 + ["gpu:0"] * 2


def test_a_bare_guard_means_the_ranks_gpu():
    script = """
x = lode.static.data("x", [1])
with lode.static.device_guard("gpu"):
    out = x.abs()
print(lode.static.Executor("cpu").plan(fetch_list=[out]))
"""
    plan = said(script, MPI_LOCALRANKID="1")
    assert "gpu:1" in plan and "gpu:0" not in plan


def test_trimming_hands_back_the_blocks_kept_for_reuse(tmp_path):
    script = f"""
import ctypes
def free_bytes():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    ctypes.CDLL("{EMULATOR}").cudaMemGetInfo(ctypes.byref(free), ctypes.byref(total))
    return free.value

x = lode.static.data("x", [1])
lode.static.save_inference_model("{tmp_path}/m", [x], [x.abs()], lode.static.Executor())
before = free_bytes()
lode.empty([1000], "uint8", device="gpu")
print(before - free_bytes())
lode.load("{tmp_path}/m").trim()
print(before - free_bytes())
"""
    assert said(script, LODE_CUDA_CACHE_MB="1").split() == ["1000", "0"]


@pytest.mark.parametrize("folder", ["cu13", "cublas"])
def test_a_wheel_looks_for_cublas_where_pip_puts_it(tmp_path, folder):
    plugin = tmp_path / "lode/lib/liblode_cuda.so"
    # The emulator's cuBLAS has its own name. The library put here is known by what it lacks.
    cublas = tmp_path / "nvidia" / folder / "lib" / EMULATOR.name
    for source, target in (EMULATOR, plugin), (NVML, cublas):
        target.parent.mkdir(parents=True)
        shutil.copy(source, target)
    script = """
x = lode.static.data("x", [1, 1])
try:
    lode.static.Executor("gpu").run(feed={"x": [[1]]}, fetch_list=[x @ x])
except RuntimeError as error:
    print(error)
"""
    assert f"nvidia/{folder}/lib/" in said(script, LODE_CUDA_PLUGIN=str(plugin))
