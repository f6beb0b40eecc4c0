"""Sends `lode serve` a million requests, a tenth of them bad, through reloads and overload.

Fails on a wrong or a missing answer, or if the server's memory grows.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from http_load import drive, infer_request, post, started
from numpy.typing import NDArray

import lode
from lode import static

WORDS = 1000
QUEUE = 48
ROUNDS = 100


class Case(NamedTuple):
    status: int
    answers: list[NDArray[np.float32]]  # One for each version of the model.
    right: dict[bytes, int]  # Bodies that have been checked, and their versions.


def save_version(folder: Path, seed: int) -> None:
    programs = static.program_guard(static.Program(), static.Program())
    with programs, static.scope_guard(static.Scope()), lode.utils.unique_name.guard():
        lode.seed(seed)
        words = static.data("words", [-1, 1], "int64", lod_level=1)
        rows = lode.reshape(static.nn.embedding(words, [WORDS, 32]), [-1, 32])
        states = static.nn.sequence_conv(rows, 64, act="tanh")
        scores = static.nn.fc(static.nn.sequence_pool(states, "sum"), 4)
        executor = static.Executor()
        executor.run(static.default_startup_program())
        static.save_inference_model(str(folder / "inference"), [words], [scores], executor)


def make_cases(versions: list[Path]) -> list[tuple[bytes, Case]]:
    models = [lode.load(version, optimize=False) for version in versions]
    cases = []
    for i in range(4500):
        texts = [random.choices(range(WORDS), k=random.randint(1, 60)) for _ in range(1 + i % 3)]
        request = infer_request("m", sum(texts, []), np.cumsum([0, *map(len, texts)]).tolist())
        if i % 10 == 0:
            request = post("/models/m/run", json.dumps({"feeds": {"words": texts}}).encode())
        cases.append((request, Case(200, [model(texts).ravel() for model in models], {})))
    for i in range(500):
        request, status = [
            (infer_request("m", [1, WORDS + i], [0, 2]), 400),  # Fails inside its batch.
            (infer_request("m", [1, 2], [0, 3 + i]), 400),
            (post("/v2/models/m/infer", random.randbytes(i)), 400),
            (post("/models/m/run", b'{"feeds": {"words": {"file": "%d.npy"}}}' % i), 400),
            (infer_request(f"m{i}", [1], [0, 1]), 404),
        ][i % 5]
        if i % 100 == 4:
            request, status = post("/models/m/run", b" " * 20_000), 413
        cases.append((request, Case(status, [], {})))
    return cases


def version_of(case: Case, body: bytes) -> int:
    if body not in case.right:
        text, _, binary = body.partition(b"\n")
        got = np.frombuffer(binary, "f") if binary else json.loads(text)["outputs"][0]["data"]
        (version,) = (
            i
            for i, answer in enumerate(case.answers)
            if len(got) == len(answer) and np.abs(got - answer).max() < 1e-4
        )
        case.right[body] = version
    return case.right[body]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lode", default="build/bin/lode")
    parser.add_argument("--requests", type=int, default=1_000_000)
    flags = parser.parse_args()
    random.seed(0)
    counts: Counter[str] = Counter()
    resident = []

    def on_reply(case: Case, status: int, body: bytes, latency: float) -> None:
        assert status in (case.status, 429), (status, body)
        counts[f"200 from version {version_of(case, body)}" if status == 200 else str(status)] += 1

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        versions = [folder / name for name in ("0", "1", "broken")]
        for seed, version in enumerate(versions, 1):
            save_version(version, seed)
        (folder / "broken/inference.pdiparams").write_bytes(b"broken")
        cases = make_cases(versions[:2])
        (folder / "m").symlink_to(versions[0])
        command = [flags.lode, "serve", folder / "m", "--port=0", "--threads=1", "--workers=2"]
        command += [f"--max-queue={QUEUE}", "--max-request-size=10kB", "--poll=0.05"]
        start = time.perf_counter()
        with started(command) as server:
            for i in range(ROUNDS):
                (folder / "next").symlink_to(versions[i % 3])
                (folder / "next").replace(folder / "m")
                clients = 8 * QUEUE if i % 5 == 4 else 32
                chosen = random.choices(cases, k=flags.requests // ROUNDS)
                drive(server.port, clients, iter(chosen), on_reply)
                resident.append(server.metric("process_resident_memory_bytes") / 1e6)
            for name in ('{model="m",result="ok"}', '{model="m",result="failed"}'):
                print(f"reloads{name}: {server.metric('lode_reloads_total' + name):.0f}")
            batch = server.metric("lode_batch_size_sum") / server.metric("lode_batch_size_count")
    print(f"{counts.total()} answers in {time.perf_counter() - start:.0f} s: {dict(counts)}")
    print(f"{batch:.1f} requests in a run, on average")
    tenths = [max(resident[i : i + ROUNDS // 10]) for i in range(0, ROUNDS, ROUNDS // 10)]
    print("most resident MB in each tenth:", " ".join(f"{size:.1f}" for size in tenths))
    assert counts.total() == flags.requests // ROUNDS * ROUNDS
    assert max(tenths[5:]) < 1.1 * max(tenths[:5]), "the memory has grown"


if __name__ == "__main__":
    main()
