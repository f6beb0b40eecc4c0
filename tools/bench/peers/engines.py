"""Lode and its peers: where each is installed, and how it is set up to answer requests."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads import Request, program_file

CACHE = Path(os.environ.get("LODE_PEERS", "~/.cache/lode-peers")).expanduser()
# A virtual environment each, in CACHE. The first also has the converter to ONNX.
REQUIREMENTS = {
    "paddle2": "paddlepaddle==2.6.2 paddle2onnx==1.3.1 onnx==1.16.2 numpy<2 setuptools<70",
    "paddle3": "paddlepaddle==3.3.1 setuptools",
    "onnx": "onnxruntime openvino onnx sympy",
}

Answerer = Callable[[Request], list[Any]]


class Unavailable(Exception):
    """An engine cannot run a workload, for the reason given."""


@dataclass(frozen=True)
class Setting:
    threads: int = 1
    avx2: bool = False
    bf16: bool = False
    int8: bool = False

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return threads + ", AVX2" * self.avx2 + ", bf16" * self.bf16 + ", int8" * self.int8

    def variables(self) -> dict[str, str]:
        variables = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
        variables["OMP_NUM_THREADS"] = str(self.threads)
        variables["ORT_DISABLE_TELEMETRY"] = "1"
        # No engine should be timed compiling its Python, however it was installed.
        variables |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
        if "AuthenticAMD" in Path("/proc/cpuinfo").read_text():
            variables["MKL_DEBUG_CPU_TYPE"] = "5"  # Or else Paddle's MKL shuns AVX2 on AMD.
        if self.avx2:
            limits = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS")
            variables |= dict.fromkeys(limits, "AVX2") | {"LODE_MAX_ISA": "avx2"}
        return variables


def open_predictor(api: Any, folder: Path, setting: Setting, onednn: bool = False) -> Answerer:
    """Lode and Paddle are driven by the same calls."""
    program = program_file(folder)
    assert program is not None
    if program.suffix:
        config = api.Config(str(program), str(program.with_suffix(".pdiparams")))
    elif (folder / "__params__").exists():
        config = api.Config(str(program), str(folder / "__params__"))
    else:
        config = api.Config(str(folder))
    config.set_cpu_math_library_num_threads(setting.threads)
    config.disable_glog_info()
    if onednn or setting.bf16:
        config.enable_mkldnn()
        config.set_mkldnn_cache_capacity(10)  # PaddleOCR's choice.
    elif hasattr(config, "disable_mkldnn"):
        config.disable_mkldnn()
    if setting.bf16:
        config.enable_mkldnn_bfloat16()
    predictor = api.create_predictor(config)
    handles = {name: predictor.get_input_handle(name) for name in predictor.get_input_names()}
    outputs = predictor.get_output_names()

    def answer(request: Request) -> list[Any]:
        for name, (array, lod) in request.items():
            handles[name].copy_from_cpu(array)
            if lod:
                handles[name].set_lod(lod)
        predictor.run()
        return [predictor.get_output_handle(name).copy_to_cpu() for name in outputs]

    return answer


def open_lode(api: Any, folder: Path, setting: Setting) -> Answerer:
    if not setting.int8:
        return open_predictor(api, folder, setting)
    import lode  # Paddle's interface has no name for this precision.

    model = lode.load(folder, threads=setting.threads, precision="int8")

    def ragged(values: Any, lod: list[list[int]]) -> lode.Tensor:
        tensor = lode.Tensor()
        tensor.set(values)
        tensor.set_lod(lod)
        return tensor

    def answer(request: Request) -> list[Any]:
        outputs = model({n: ragged(x, lod) if lod else x for n, (x, lod) in request.items()})
        return list(outputs) if isinstance(outputs, tuple) else [outputs]

    return answer


def open_with_onednn(api: Any, folder: Path, setting: Setting) -> Answerer:
    return open_predictor(api, folder, setting, onednn=True)


def open_onnxruntime(api: Any, model: Path, setting: Setting) -> Answerer:
    api.disable_telemetry_events()
    options = api.SessionOptions()
    options.intra_op_num_threads = setting.threads
    session = api.InferenceSession(str(model), options, ["CPUExecutionProvider"])
    return lambda request: session.run(None, {name: v[0] for name, v in request.items()})


def open_openvino(api: Any, model: Path, setting: Setting) -> Answerer:
    properties = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": setting.threads,
        "INFERENCE_PRECISION_HINT": "bf16" if setting.bf16 else "f32",
    }
    call = api.Core().compile_model(str(model), "CPU", properties).create_infer_request()
    return lambda request: list(
        call.infer({name: v[0] for name, v in request.items()}, share_inputs=True).values()
    )


@dataclass(frozen=True)
class Engine:
    product: str
    environment: str | None  # None is the running interpreter.
    module: str
    open: Callable[[Any, Path, Setting], Answerer]

    @property
    def reads_onnx(self) -> bool:
        return self.environment == "onnx"

    @property
    def needs(self) -> set[str]:
        own = {self.environment} if self.environment else set()
        return own | {"paddle2"} if self.reads_onnx else own

    @property
    def python(self) -> Path:
        return CACHE / self.environment / "bin/python" if self.environment else Path(sys.executable)


# The peers that tend to be fastest come first, so that the others can be cut short.
ENGINES = {
    "lode": Engine("Lode", None, "lode.inference", open_lode),
    "openvino": Engine("OpenVINO", "onnx", "openvino", open_openvino),
    "onnxruntime": Engine("ONNX Runtime", "onnx", "onnxruntime", open_onnxruntime),
    "paddle2": Engine("Paddle 2.6", "paddle2", "paddle.inference", open_predictor),
    "paddle2-onednn": Engine("Paddle 2.6", "paddle2", "paddle.inference", open_with_onednn),
    "paddle3": Engine("Paddle 3.3", "paddle3", "paddle.inference", open_predictor),
    "paddle3-onednn": Engine("Paddle 3.3", "paddle3", "paddle.inference", open_with_onednn),
}


def is_installed(environment: str) -> bool:
    return (CACHE / environment / "ready").exists()


def install(environment: str) -> None:
    folder = CACHE / environment
    # Making an environment again with another Python than its own would break it.
    if not (folder / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pip = [str(folder / "bin/python"), "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, *REQUIREMENTS[environment].split()], check=True)
    (folder / "ready").touch()


def require(environments: Iterable[str], may_install: bool, make_target: str) -> None:
    """Installs those that are missing, or exits and says how to."""
    for environment in sorted(name for name in environments if not is_installed(name)):
        if not may_install:
            sys.exit(
                f"The peers are not in {CACHE}. To install them there (1.5 GB), add PEERS=install "
                f"to `make {make_target}`, or --install to this script. LODE_PEERS names another "
                "folder."
            )
        print(f"Installing {environment} into {CACHE}", file=sys.stderr)
        install(environment)


def converted_to_onnx(folder: Path) -> Path:
    program, target = program_file(folder), CACHE / "models" / folder.name / "model.onnx"
    if program is None or program.suffix != ".pdmodel":
        raise Unavailable("paddle2onnx converts only .pdmodel files")
    weights = program.with_suffix(".pdiparams")
    changed = max(path.stat().st_mtime for path in (program, weights) if path.exists())
    if not target.exists() or target.stat().st_mtime < changed:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        flags = {
            "model_dir": folder,
            "model_filename": program.name,
            "params_filename": weights.name,
            "opset_version": 14,
            "save_file": target,
        }
        command = [
            str(CACHE / "paddle2/bin/paddle2onnx"),
            *(f"--{k}={v}" for k, v in flags.items()),
        ]
        if subprocess.run(command, capture_output=True).returncode or not target.exists():
            target.unlink(missing_ok=True)
            raise Unavailable("paddle2onnx cannot convert the model")
    return target


def quantized(model: Path) -> Path:
    """ONNX Runtime's dynamic quantisation of an ONNX model."""
    target = model.with_name("dynamic-int8.onnx")
    if not target.exists() or target.stat().st_mtime < model.stat().st_mtime:
        script = Path(__file__).with_name("quantize_onnx.py")
        command = [ENGINES["onnxruntime"].python, script, model, target]
        if subprocess.run(command, capture_output=True, env=Setting().variables()).returncode:
            raise Unavailable("ONNX Runtime cannot quantise the model")
    return target
