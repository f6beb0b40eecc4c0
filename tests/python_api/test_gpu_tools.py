"""The GPU bundle's scripts and the choice of an nvcc, with scripts in place of the programs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = ROOT / "tools/gpu_bundle"
MODELS = (SCRIPTS / "models.txt").read_text().split()


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)


def call(folder, *command, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("CUDA")}
    environment |= {"PATH": f"{folder}/bin:{os.environ['PATH']}", **variables}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)


@pytest.fixture
def bundle(tmp_path):
    shutil.copytree(SCRIPTS, tmp_path, dirs_exist_ok=True)
    for name in "gpu_bench", "check_cases", "device_test", "ops_a_test", "executor_test":
        script(tmp_path / "bin" / name, "true")
    script(tmp_path / "bin/lode", '[ -d "$2" ]')
    script(tmp_path / "bin/compute-sanitizer", 'echo "$@"')
    for model in MODELS:
        (tmp_path / "cases/models" / model).mkdir(parents=True)
    return tmp_path


def run_bundle(bundle, *arguments):
    done = call(bundle, bundle / "run", "--out", bundle / "logs", *arguments)
    return done.returncode, (bundle / "logs/summary.txt").read_text()


def test_a_step_that_hangs_is_stopped_and_the_rest_go_on(bundle):
    script(bundle / "bin/device_test", "exec sleep 90")
    status, summary = run_bundle(bundle, "--seconds", "25", "tests", "sanitizer")
    assert status == 3 and "TIME  device_test was stopped after 2 s" in summary
    assert "ok    executor_test" in summary
    for tool in "memcheck", "racecheck", "synccheck", "initcheck":
        assert f"--tool {tool}" in (bundle / f"logs/{tool}-ops.log").read_text()


def test_a_failure_before_the_time_limit_counts(bundle):
    script(bundle / "bin/device_test", "echo '[  FAILED  ] A.B'; exec sleep 90")
    assert run_bundle(bundle, "--seconds", "25", "tests")[0] == 1


def test_a_dropped_model_fails_both_scripts(bundle):
    cases = (bundle / "cases").rename(bundle / "elsewhere")
    assert run_bundle(bundle, "--cases", cases, "models")[0] == 0
    (cases / "models/ocr-v4-rec").rmdir()
    status, summary = run_bundle(bundle, "--cases", cases, "models")
    assert status == 1 and "FAIL  model-ocr-v4-rec" in summary

    for path in bundle / "lib/liblode_cuda.so", cases / "ops", cases / "fill-weights":
        script(path, "")
    done = call(bundle, bundle / "assemble", bundle, bundle / "out", LODE_SHARED=str(cases))
    assert done.returncode == 1 and "ocr-v4-rec" in done.stderr


def choose_nvcc(folder, release, gpus, *options):
    nvcc = folder / "bin/nvcc"
    script(nvcc, f"echo 'Cuda compilation tools, release {release}'; printf 'compute_%s\\n' 80 90")
    script(folder / "bin/nvidia-smi", f"printf '%s\\n' {gpus}")
    module = ROOT / "cmake/Nvcc.cmake"
    (folder / "CMakeLists.txt").write_text(
        f'cmake_minimum_required(VERSION 3.25)\nproject(p NONE)\ninclude("{module}")\n'
    )
    build = ["-S", folder, "-B", folder / "build", "-G", "Ninja"]
    done = call(folder, "cmake", *build, f"-DCMAKE_CUDA_COMPILER={nvcc}", *options)
    assert done.returncode == 0, done.stderr
    return " ".join((done.stdout + done.stderr).split())


def test_an_old_nvcc_is_passed_over_with_a_message(tmp_path):
    said = choose_nvcc(tmp_path, "11.8", "")
    assert "CUDA 11.8, but the plug-in needs 12.0" in said and "architectures" not in said


@pytest.mark.parametrize(
    ("gpus", "named", "chosen"),
    [("", "", "75"), ("10.0 9.0", "", "90"), ("6.1", "", "75"), ("9.0", "75,80", "75;80")],
)
def test_the_architecture_is_the_oldest_gpus_unless_some_are_named(tmp_path, gpus, named, chosen):
    said = choose_nvcc(tmp_path, "12.0", gpus, f"-DCMAKE_CUDA_ARCHITECTURES={named}")
    assert f"architectures {chosen} " in said
