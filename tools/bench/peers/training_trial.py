"""One framework's turn at training one model, in a process of its own, which runs this file."""

import importlib
import json
import statistics
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
from engines import ENGINES, Setting
from process import peak_mb, run_pinned
from training_models import MODELS

# These compile the program and fill the allocators' pools, and so are not timed.
WARM_STEPS = 3


@dataclass(frozen=True)
class TrainingTrial:
    version: str
    step_ms: float  # The median, in CPU time, which other work on the machine disturbs least.
    peak_mb: float
    losses: list[float]


def run_training_trial(engine: str, model: str, tiny: bool, max_bytes: int) -> TrainingTrial:
    job = {"module": ENGINES[engine].module.split(".")[0], "model": model, "tiny": tiny}
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "figures.json")
        run_pinned([ENGINES[engine].python, __file__, out], job, Setting(), max_bytes)
        return TrainingTrial(**json.loads(out.read_text()))


def set_weights(paddle: Any, program: Any) -> None:
    """The frameworks draw different numbers from one seed, so NumPy's replace them."""
    for seed, parameter in enumerate(program.global_block().all_parameters()):
        random = np.random.RandomState(seed)
        values = np.empty(parameter.shape, "float32")
        # In pieces, lest the doubles of a whole table count as the framework's memory.
        for piece in np.array_split(values, 64):
            piece[...] = random.uniform(-0.08, 0.08, piece.shape)
        stored = paddle.static.global_scope().find_var(parameter.name).get_tensor()
        stored.set(values, paddle.CPUPlace())


def train(module: str, model: str, tiny: bool) -> TrainingTrial:
    paddle = importlib.import_module(module)
    paddle.enable_static()
    task = MODELS[model].build(paddle, tiny)
    program = paddle.static.default_main_program()
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(paddle.static.default_startup_program())
    set_weights(paddle, program)

    random = np.random.RandomState(0)
    seconds, losses = [], []
    for _ in range(WARM_STEPS + (3 if tiny else MODELS[model].steps)):
        feed = task.draw(random)
        before = process_time()
        (loss,) = executor.run(program, feed=feed, fetch_list=[task.fetch])
        seconds.append(process_time() - before)
        losses.append(loss.item())
    step_ms = 1e3 * statistics.median(seconds[WARM_STEPS:])
    return TrainingTrial(paddle.__version__, step_ms, peak_mb(), losses)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(asdict(train(**json.load(sys.stdin)))))
