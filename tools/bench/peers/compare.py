"""Gives Lode and its peers the same requests, turn about, each in a pinned process of its own.

Results gather in the output folder, where a run replaces only the workloads that it measured in
its setting. With no models, the tables and the plot are made again from what is there.
"""

import argparse
import math
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import report
from engines import CACHE, ENGINES, Setting, Unavailable, require
from plot import plot
from process import processor
from results import Figures, Result, add_result, read_results
from trial import Trial, run_trial
from workloads import Workload, find_workloads, with_feeds

PEERS = [name for name in ENGINES if name != "lode"]
BF16_PEERS = ["openvino"]
INT8_PEERS = ["onnxruntime"]
TOLERANCE = 2e-3
# A peer that takes this many times as long as the best of them gets one round, which is cut short.
FAR_BEHIND = 1.5
# A workload is cut to the requests that Lode answers in this time.
LODE_SECONDS = 2.0


def error_of(trial: Trial, reference: Trial, tolerance: float) -> float:
    if [a.size for a in trial.answers] != [a.size for a in reference.answers]:
        raise Unavailable("its answers differ from Lode's in size")
    largest = 0.0
    for answer, expected in zip(trial.answers, reference.answers, strict=True):
        ours, theirs = expected.astype(float).ravel(), answer.astype(float).ravel()
        differences = np.abs(theirs - ours)
        largest = float(np.max(differences, initial=largest))
        if not np.all(differences <= tolerance * np.maximum(1, np.abs(ours))):
            raise Unavailable(f"its answers differ from Lode's by {largest:.2g}")
    return largest


def best_of(trials: Sequence[Trial], reference: Trial, error: float) -> Figures:
    """Requests differ in size, so a trial cut short is scaled by Lode's times for the same ones."""

    def mean_seconds(trial: Trial) -> float:
        share = sum(reference.seconds[: len(trial.seconds)]) / sum(reference.seconds)
        return sum(trial.seconds) / share / len(reference.seconds)

    fastest = min(trials, key=mean_seconds)
    return Figures(
        version=fastest.version,
        rounds=len(trials),
        mean_ms=1e3 * mean_seconds(fastest),
        cut_short=len(fastest.seconds) < len(reference.seconds),
        first_ms=1e3 * min(trial.import_seconds + trial.load_seconds for trial in trials),
        load_ms=1e3 * min(trial.load_seconds for trial in trials),
        peak_mb=min(trial.peak_mb for trial in trials),
        error=error,
    )


def contenders(result: Result) -> list[str]:
    """Lode, the peers that are near the fastest one, and the peer that starts soonest."""
    peers = {name: figures for name, figures in result.engines.items() if name != "lode"}
    fastest = min((figures.mean_ms for figures in peers.values()), default=0)
    soonest = min(peers, key=lambda name: peers[name].first_ms, default=None)
    near = [n for n, f in peers.items() if f.mean_ms <= FAR_BEHIND * fastest or n == soonest]
    return ["lode", *near]


def compare(workload: Workload, peers: Sequence[str], setting: Setting, rounds: int) -> Result:
    # This trial also brings the model's files into memory, for all alike, and so is not counted.
    exact = replace(setting, bf16=False, int8=False)
    reference = run_trial("lode", workload, exact, LODE_SECONDS)
    workload = replace(workload, count=len(reference.seconds))
    result = Result(workload.name, setting, processor())
    names = ["lode", *(p for p in peers if not (ENGINES[p].reads_onnx and workload.is_ragged()))]
    trials: dict[str, list[Trial]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in names:
            limit, leader = math.inf, result.fastest_peer()
            # The ONNX engines start fast, and their peak memory needs every request.
            if leader and name != "lode" and not ENGINES[name].reads_onnx:
                limit = FAR_BEHIND * result.engines[leader].mean_ms * workload.count / 1e3
            try:
                trial = run_trial(name, workload, setting, limit)
                error = error_of(trial, reference, TOLERANCE if setting == exact else math.inf)
            except Unavailable as reason:
                if name == "lode":
                    raise
                result.left_out[name] = str(reason)
                result.engines.pop(name, None)
                continue
            trials[name].append(replace(trial, answers=[]))
            result.engines[name] = best_of(trials[name], reference, error)
        names = contenders(result)
    return result


def parse_arguments() -> tuple[argparse.Namespace, list[Workload]]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", type=Path, help="folders of model folders; of two namesakes the last")
    add("--workloads", nargs="+", metavar="NAME", help="default: those of the table; or 'all'")
    add("--table", type=Path, default=Path(__file__).with_name("workloads.toml"), metavar="TOML")
    add("--peers", nargs="*", choices=PEERS, help="default: all that have the precision")
    add("--install", action="store_true", help=f"install missing peers into {CACHE} (1.5 GB)")
    add("--threads", type=int, default=1)
    add("--rounds", type=int, default=3)
    add("--avx2", action="store_true", help="hold the engines to AVX2 where that can be done")
    add("--bf16", action="store_true", help="multiply in bfloat16, and report the error")
    add("--int8", action="store_true", help="multiply in 8 bits, and report the error")
    add("--out", type=Path, default=Path("build/bench"), metavar="DIR")
    args = parser.parse_args()

    cores = len(os.sched_getaffinity(0))
    if not 1 <= args.threads <= cores or args.rounds < 1:
        parser.error(f"--threads must be from 1 to {cores}, and --rounds at least 1")
    if args.peers is None:
        args.peers = BF16_PEERS if args.bf16 else INT8_PEERS if args.int8 else PEERS
    if args.int8 and (args.bf16 or set(args.peers) - set(INT8_PEERS)):
        parser.error("--int8 goes with no other precision, and with no peer but onnxruntime")
    if args.bf16 and "onnxruntime" in args.peers:
        parser.error("ONNX Runtime has no bf16 mode; leave it out of --peers")
    try:
        listed, others = find_workloads(args.table, args.models)
    except OSError as error:
        parser.error(str(error))
    except (KeyError, TypeError, ValueError) as error:
        parser.error(f"{args.table} is not a table of workloads: {error!r}")
    known = {workload.name: workload for workload in others + listed}
    if args.models and not known:
        parser.error(f"no folder inside {args.models[0]} holds a model")
    if args.workloads == ["all"]:
        return args, listed + others
    if unknown := set(args.workloads or ()) - set(known):
        parser.error(f"there is no workload {min(unknown)}; choose from {', '.join(known)}")
    return args, [known[name] for name in args.workloads or ()] or listed or others


def main() -> None:
    args, workloads = parse_arguments()
    needed = {need for peer in args.peers for need in ENGINES[peer].needs if workloads}
    require(needed, args.install, "bench")

    args.out.mkdir(parents=True, exist_ok=True)
    setting, path = (
        Setting(args.threads, args.avx2, args.bf16, args.int8),
        args.out / "results.json",
    )
    for workload in workloads:
        try:
            result = compare(with_feeds(workload), args.peers, setting, args.rounds)
        except (Unavailable, OSError, RuntimeError, ValueError) as reason:
            print(f"{workload.name}: skipped, as Lode cannot run it: {reason}", file=sys.stderr)
            continue
        add_result(path, result)
        times = ", ".join(f"{n} {report.rounded(f.mean_ms)}" for n, f in result.engines.items())
        print(f"{workload.name}: {times} ms", file=sys.stderr)
        for name, why in result.left_out.items():
            print(f"  without {name}: {why}", file=sys.stderr)

    if not (results := read_results(path)):
        sys.exit(f"There are no results in {args.out}; name a folder of models that Lode can run.")
    (args.out / "results.md").write_text(tables := report.markdown(results))
    (args.out / "results.svg").write_text(plot(results))
    print(f"{tables}\nWrote results.md, results.json and results.svg in {args.out}")


if __name__ == "__main__":
    main()
