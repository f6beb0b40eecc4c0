"""Times a click model's step on a keyed table, beside a fixed table, PyTorch and TorchRec.

It also measures the memory of a key, and the size and time of deltas. Each engine has a process of
its own, on one thread. They take turns, on the same batches, and no batch comes twice.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SLOTS, WIDTH, DENSE, RATE, EXPONENT = 26, 16, 13, 0.01, 1.05
MODELS = {"whole": [400, 400, 400], "sparse": []}

Ids = NDArray[np.int64]
Batch = tuple[Ids, NDArray[np.float32], NDArray[np.float32]]


def draw(seed: int, size: int, keys: int) -> Batch:
    """An id for each slot, from Zipf's law. The frequent ones are scattered, and differ by slot.

    Clicks follow from the inputs. On pure noise most ReLUs would die, which flatters Lode.
    """
    random = np.random.default_rng(seed)
    power = 1 - EXPONENT
    ranks = (1 + random.random((SLOTS, size)) * (keys**power - 1)) ** (1 / power)
    ids = (ranks.astype(np.int64) * 7919 + np.arange(SLOTS)[:, None] * 384_617) % keys
    dense = random.standard_normal((size, DENSE), np.float32)
    logits = np.sin(ids).sum(0) / 4 + (dense[:, :4].sum(1) + dense[:, 4] * dense[:, 5] - 3) / 2
    clicks = random.random(size) < 1 / (1 + np.exp(-logits))
    return ids, dense, clicks.astype(np.float32)[:, None]


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class Lode:
    """A `fixed` table, a `keyed` or `capped` one that starts full, or a `growing` one."""

    def __init__(self, kind: str, layers: list[int], keys: int, activation: str = "relu") -> None:
        import lode
        from lode import static

        lode.enable_static()
        lode.seed(1)
        self._keyed = kind != "fixed"
        self.inputs = [static.data(f"slot{i}", [-1, 1], "int64", lod_level=1) for i in range(SLOTS)]
        columns = []
        for ids in self.inputs:
            if self._keyed:
                cap = keys // 100 if kind == "capped" else None
                rows = static.nn.sparse_embedding(ids, [keys, WIDTH], param_attr="t", max_rows=cap)
            else:
                rows = static.nn.embedding(
                    lode.reshape(ids, [-1]), [keys, WIDTH], True, param_attr="t"
                )
            columns.append(static.nn.sequence_pool(rows, "sum"))
        self.inputs.append(static.data("dense", [-1, DENSE]))
        x = lode.concat([*columns, self.inputs[-1]], 1)
        for size in layers:
            x = static.nn.fc(x, size, activation=activation)
        self.logit, click = static.nn.fc(x, 1), static.data("click", [-1, 1])
        self._loss = lode.nn.functional.binary_cross_entropy_with_logits(self.logit, click)
        lode.optimizer.Adagrad(RATE).minimize(self._loss)
        self.executor = static.Executor(threads=1)
        self.executor.run(static.default_startup_program())
        self.overhead: float | None = None
        if kind in ("keyed", "capped"):
            self._fill(keys // 100 if kind == "capped" else keys)

    def _fill(self, keys: int) -> None:
        """By training, in an order that has nothing to do with how frequent a key is.

        The layers then go back to their first values, as those of the other engines have.
        """
        import lode

        variables = lode.static.default_main_program().list_vars()
        first_values = [(v, np.array(v.get_value())) for v in variables if v.persistable]
        order = np.random.default_rng(0).permutation(keys)
        self.train_on(order[: SLOTS * 512])
        before, first = resident_bytes(), lode.tables.stats("t").rows
        for start in range(0, keys, SLOTS * 512):
            self.train_on(order[start : start + SLOTS * 512])
        added = lode.tables.stats("t").rows - first
        self.overhead = (resident_bytes() - before) / max(added, 1) - 2 * 4 * WIDTH
        for variable, value in first_values:
            if variable.name != "t":
                variable.set_value(value)

    def train_on(self, ids: Ids) -> None:
        size = -(-len(ids) // SLOTS)
        self.prepare((np.resize(ids, (SLOTS, size)), *draw(0, size, 2)[1:]))()

    def prepare(self, batch: Batch) -> Callable[[], object]:
        import lode

        ids, dense, clicks = batch
        if self._keyed:  # An odd factor spreads them over all 64 bits, and keeps them distinct.
            ids = ids * 0x2545F4914F6CDD1D
        feeds: dict[str, Any] = {"dense": dense, "click": clicks}
        for slot, column in enumerate(ids):
            tensor = feeds[f"slot{slot}"] = lode.Tensor()
            tensor.set(column[:, None])
            tensor.set_lod([list(range(len(column) + 1))])
        return lambda: self.executor.run(feed=feeds, fetch_list=[self._loss])


class Torch:
    """`torch` looks up all the slots in one EmbeddingBag. `torchrec` uses FBGEMM's fused update."""

    overhead = None

    def __init__(self, kind: str, layers: list[int], keys: int, activation: str) -> None:
        import torch

        torch.set_num_threads(1)
        torch.sparse.check_sparse_tensor_invariants.disable()
        sizes, stack = [SLOTS * WIDTH + DENSE, *layers], []
        for inputs, outputs in zip(sizes, layers, strict=False):
            stack.append(torch.nn.Linear(inputs, outputs))
            stack.append(torch.nn.ReLU() if activation == "relu" else torch.nn.Tanh())
        self._layers = torch.nn.Sequential(*stack, torch.nn.Linear(sizes[-1], 1))
        self._optimizers = [torch.optim.Adagrad(self._layers.parameters(), RATE, fused=True)]
        self._fused = kind == "torchrec"
        self._names = [f"slot{i}" for i in range(SLOTS)]
        if self._fused:
            from torchrec import EmbeddingBagConfig
            from torchrec.modules.fused_embedding_modules import FusedEmbeddingBagCollection

            table = EmbeddingBagConfig(keys, WIDTH, "t", feature_names=self._names)
            self._table = FusedEmbeddingBagCollection(
                [table], torch.optim.Adagrad, {"lr": RATE}, device=torch.device("cpu")
            )
        else:
            self._table = torch.nn.EmbeddingBag(keys, WIDTH, mode="sum", sparse=True)
            torch.nn.init.uniform_(self._table.weight, -1e-3, 1e-3)
            self._optimizers.append(torch.optim.Adagrad(self._table.parameters(), RATE))

    def prepare(self, batch: Batch) -> Callable[[], object]:
        import torch

        ids, dense, clicks = map(torch.from_numpy, batch)
        if self._fused:
            from torchrec import KeyedJaggedTensor

            offsets = torch.arange(ids.numel() + 1)
            inputs = [KeyedJaggedTensor.from_offsets_sync(self._names, ids.ravel(), offsets)]
        else:
            inputs = [ids.T.ravel(), torch.arange(ids.numel())]

        def step() -> float:
            pooled = self._table(*inputs)
            pooled = pooled.values() if self._fused else pooled.view(len(dense), -1)
            logit = self._layers(torch.cat([pooled, dense], 1))
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logit, clicks)
            loss.backward()
            for optimizer in self._optimizers:
                optimizer.step()
                optimizer.zero_grad()
            return float(loss.item())

        return step


def seconds_of(work: Callable[..., object], *arguments: Any) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def serve_rounds(flags: argparse.Namespace) -> None:
    """Takes a round of steps for each line of input."""
    kind, model = flags.worker
    engine = (Torch if "torch" in kind else Lode)(kind, MODELS[model], flags.keys, flags.activation)
    print(json.dumps(engine.overhead), flush=True)
    for number, _ in enumerate(sys.stdin):
        seeds = range(number * flags.steps, (number + 1) * flags.steps)
        steps = [engine.prepare(draw(seed, flags.batch, flags.keys)) for seed in seeds]
        print(sum(map(seconds_of, steps)) / len(steps) * 1e3, flush=True)


def start_worker(kind: str, model: str, flags: argparse.Namespace) -> subprocess.Popen[str]:
    python = flags.torch if "torch" in kind else sys.executable
    names = ("keys", "batch", "steps", "activation")
    settings = [f"--{name}={getattr(flags, name)}" for name in names]
    return subprocess.Popen(
        [python, __file__, "--worker", kind, model, *settings],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
    )


def answer_of(worker: subprocess.Popen[str], request: str = "") -> Any:
    assert worker.stdin and worker.stdout
    worker.stdin.write(request)
    worker.stdin.flush()
    line = worker.stdout.readline()
    return json.loads(line) if line else sys.exit("an engine failed")


def compare_steps(model: str, flags: argparse.Namespace) -> None:
    kinds = ["fixed", "keyed", "growing", "capped", *(["torch", "torchrec"] if flags.torch else [])]
    workers, times = {}, {kind: list[float]() for kind in kinds}
    for kind in kinds:
        workers[kind] = start_worker(kind, model, flags)
        if (overhead := answer_of(workers[kind])) is not None and kind == "keyed":
            print(f"A key takes {overhead:.1f} bytes beyond its values and optimizer state.")
    for _ in range(flags.rounds + 1):
        for kind, worker in workers.items():
            times[kind].append(answer_of(worker, "\n"))
    for kind, worker in workers.items():
        worker.communicate()
        rounds = times[kind][1:]  # The first warms up.
        ratio = statistics.median(a / b for a, b in zip(rounds, times["keyed"][1:], strict=True))
        print(f"{model} {kind}: {statistics.median(rounds):.2f} ms a step, {ratio:.2f} of keyed")


def time_deltas(flags: argparse.Namespace, folder: Path) -> None:
    import lode

    engine = Lode("keyed", [], flags.keys)
    base = folder / "model"
    save = lode.static.save_inference_model
    seconds = seconds_of(save, base, engine.inputs, [engine.logit], engine.executor)
    size = base.with_suffix(".pdiparams").stat().st_size
    print(f"export: {size} bytes, saved in {seconds * 1e3:.0f} ms")
    served = lode.load(base)
    for count in (count for count in (100, 10_000, 1_000_000) if count < flags.keys):
        changed = np.random.default_rng(count).choice(flags.keys, count, replace=False)
        for start in range(0, count, SLOTS * 512):
            engine.train_on(changed[start : start + SLOTS * 512])
        delta = folder / f"{count}.delta"
        saving = seconds_of(lode.tables.save_delta, delta, base)
        applying = seconds_of(served.apply_delta, base := delta)
        print(
            f"delta of {count} rows: {delta.stat().st_size} bytes, saved in {saving * 1e3:.1f} ms "
            f"and applied in {applying * 1e3:.1f} ms"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=10_000_000)
    parser.add_argument("--batch", type=int, default=512)
    parser.add_argument("--steps", type=int, default=30, help="in a round")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--activation", choices=["relu", "tanh"], default="relu")
    parser.add_argument("--parts", nargs="+", choices=[*MODELS, "deltas"])
    parser.add_argument("--torch", metavar="PYTHON", help="one that has torch and torchrec")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.worker:
        return serve_rounds(flags)
    for part in flags.parts or [*MODELS, "deltas"]:
        if part in MODELS:
            compare_steps(part, flags)
        else:
            with tempfile.TemporaryDirectory() as folder:
                time_deltas(flags, Path(folder))


if __name__ == "__main__":
    main()
