"""Times `lode serve` with and without batching, and Paddle Inference behind a Python server.

Each server runs the model on one thread. They take turns, and must give the same answers.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from http_load import Server, drive, infer_request, started


def load(
    server: Server, clients: int, requests: list[bytes], seconds: float, answers: dict[int, bytes]
) -> dict[str, float]:
    latencies = []

    def on_reply(index: int, status: int, body: bytes, latency: float) -> None:
        assert status == 200, body
        got = body.partition(b"\n")[2]
        if got != (expected := answers.setdefault(index, got)):
            assert np.allclose(np.frombuffer(got, "f"), np.frombuffer(expected, "f"), atol=1e-4)
        latencies.append(latency)

    start, cpu = time.perf_counter(), server.cpu_seconds()
    numbered = itertools.cycle((request, i) for i, request in enumerate(requests))
    in_time = itertools.takewhile(lambda _: time.perf_counter() < start + seconds, numbered)
    drive(server.port, clients, in_time, on_reply)
    return {
        "requests a second": len(latencies) / (time.perf_counter() - start),
        "requests a CPU second": len(latencies) / (server.cpu_seconds() - cpu),
        "median ms": statistics.median(latencies) * 1e3,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="takes sequences of ids named words, as imdb-lstm does")
    parser.add_argument("--lode", default="build/bin/lode")
    parser.add_argument("--paddle", metavar="PYTHON", help="a Python that has paddlepaddle 2.6")
    parser.add_argument("--words", type=int, nargs=2, default=[5, 40], metavar=("LEAST", "MOST"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1)
    flags = parser.parse_args()

    random = np.random.default_rng(0)
    lengths = random.integers(flags.words[0], flags.words[1] + 1, 500).tolist()
    sentences = [random.integers(0, 5000, length).tolist() for length in lengths]
    requests = [infer_request("m", words, [0, len(words)]) for words in sentences]
    lines = "".join(json.dumps({"feeds": {"words": [words]}}) + "\n" for words in sentences)
    bench = [flags.lode, "bench", flags.model, "--input", "-", "--threads", "1", "--json"]
    serve = [flags.lode, "serve", f"m={flags.model}", "--port=0", "--threads=1", "--workers=1"]
    commands = {"lode serve": serve, "--max-batch 1": [*serve, "--max-batch=1"]}
    if flags.paddle:
        peer = Path(__file__).with_name("paddle_server.py")
        commands["Paddle"] = [flags.paddle, peer, flags.model]

    answers: dict[int, bytes] = {}
    rounds = defaultdict(list)
    with ExitStack() as stack:
        servers = {name: stack.enter_context(started(each)) for name, each in commands.items()}
        for _ in range(flags.rounds):
            for clients, (name, server) in itertools.product([32, 1], servers.items()):
                figures = load(server, clients, requests, flags.seconds, answers)
                rounds[f"{name}, {clients} clients"].append(figures)
            timed = json.loads(subprocess.check_output(bench, input=lines, text=True))
            rounds["lode bench"].append({"median ms": timed["p50_ms"]})
    for name, all_figures in rounds.items():
        medians = {key: statistics.median(x[key] for x in all_figures) for key in all_figures[0]}
        print(f"{name}: " + ", ".join(f"{value:.4g} {key}" for key, value in medians.items()))


if __name__ == "__main__":
    main()
