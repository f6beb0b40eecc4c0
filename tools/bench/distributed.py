"""Memory and traffic of each rank while a click model with a large table trains.

mpirun -n 4 python tools/bench/distributed.py --rows 10000000
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import lode
from lode import _core, distributed, static

SLOTS, WIDTH, HIDDEN = 26, 16, 400


def build(rows: int) -> static.Variable:
    table = lode.ParamAttr("table", initializer=lode.nn.initializer.Uniform(-0.05, 0.05))
    pooled = []
    for slot in range(SLOTS):
        ids = static.data(f"slot{slot}", [-1], "int64", lod_level=1)
        found = static.nn.embedding(ids, [rows, WIDTH], is_sparse=True, param_attr=table)
        pooled.append(static.nn.sequence_pool(found, "sum"))
    layer = lode.concat(pooled, axis=1)
    for _ in range(3):
        layer = static.nn.fc(layer, HIDDEN, activation="relu")
    loss = lode.nn.functional.binary_cross_entropy_with_logits(
        static.nn.fc(layer, 1), static.data("click", [-1, 1])
    )
    lode.optimizer.Adam(lazy_mode=True).minimize(loss)
    return loss


def make_feed(rng: np.random.Generator, rows: int, batch: int) -> dict[str, Any]:
    """Uniform ids are the worst case, since few of them repeat."""
    feed: dict[str, Any] = {"click": rng.integers(2, size=(batch, 1)).astype("float32")}
    for slot in range(SLOTS):
        feed[f"slot{slot}"] = rng.integers(rows, size=(batch, 2)).tolist()
    return feed


def peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--batch", type=int, default=512, help="examples for each rank")
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--checkpoint", default=f"{tempfile.gettempdir()}/lode-bench/model")
    args = parser.parse_args()

    distributed.init_parallel_env()
    rank = distributed.get_rank()
    loss, executor = build(args.rows), static.Executor(threads=1)
    executor.run(static.default_startup_program())
    rng, before = np.random.default_rng(rank), _core.bytes_sent()
    for _ in range(args.steps):
        executor.run(feed=make_feed(rng, args.rows, args.batch), fetch_list=[loss])
    sent = (_core.bytes_sent() - before) / args.steps
    static.save(static.default_main_program(), args.checkpoint)
    static.load(static.default_main_program(), args.checkpoint)
    print(f"rank {rank}: peak {peak_megabytes():.0f} MB, {sent / 1e6:.2f} MB sent a step")


if __name__ == "__main__":
    main()
