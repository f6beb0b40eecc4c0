"""One engine's turn at one workload, in a process of its own, which runs this file."""

import importlib
import itertools
import json
import math
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from engines import ENGINES, Setting, converted_to_onnx, quantized
from numpy.typing import NDArray
from process import peak_mb, run_pinned
from workloads import Feed, Workload

# The answers to this many requests are kept for comparing, and so no trial ends sooner.
CHECKED_REQUESTS = 3


@dataclass(frozen=True)
class Trial:
    version: str
    import_seconds: float
    load_seconds: float  # Includes the first request.
    seconds: list[float]  # Of each later request.
    peak_mb: float
    answers: list[NDArray[Any]]


def run_trial(name: str, workload: Workload, setting: Setting, limit: float = math.inf) -> Trial:
    """Stops early once the requests have taken `limit` seconds."""
    engine = ENGINES[name]
    model = converted_to_onnx(workload.folder) if engine.reads_onnx else workload.folder
    if setting.int8 and engine.reads_onnx:
        model = quantized(model)
    job: dict[str, Any] = {"engine": name, "model": model, "limit": limit}
    job |= {"workload": asdict(workload), "setting": asdict(setting)}
    with tempfile.TemporaryDirectory() as folder:
        run_pinned([engine.python, __file__, folder], job, setting)
        answers = [np.load(path) for path in sorted(Path(folder).glob("*.npy"))]
        return Trial(**json.loads(Path(folder, "figures.json").read_text()), answers=answers)


def keep(outputs: list[Any], request: int, out: Path) -> None:
    """On disk, where they add nothing to the peak."""
    for index, output in enumerate(outputs):
        np.save(out / f"{request}-{index}.npy", output)


def serve(job: dict[str, Any], out: Path) -> None:
    engine, described = ENGINES[job["engine"]], job["workload"]
    feeds = {name: Feed(**fields) for name, fields in described["feeds"].items()}
    workload = Workload(described["name"], Path(described["folder"]), described["count"], feeds)
    requests = workload.requests()
    first = next(requests)
    # OpenVINO sends no statistics if this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

    start = perf_counter()
    api = importlib.import_module(engine.module)
    imported = perf_counter()
    answer = engine.open(api, Path(job["model"]), Setting(**job["setting"]))
    outputs = answer(first)
    answered = perf_counter()

    keep(outputs, 0, out)
    seconds: list[float] = []
    for count, request in enumerate(itertools.islice(requests, workload.count), 1):
        before = perf_counter()
        outputs = answer(request)
        seconds.append(perf_counter() - before)
        if count < CHECKED_REQUESTS:
            keep(outputs, count, out)
        elif sum(seconds) > job["limit"]:
            break
    figures = {
        "version": getattr(sys.modules[engine.module.split(".")[0]], "__version__", ""),
        "import_seconds": imported - start,
        "load_seconds": answered - imported,
        "seconds": seconds,
        "peak_mb": peak_mb(),
    }
    (out / "figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    serve(json.load(sys.stdin), Path(sys.argv[1]))
