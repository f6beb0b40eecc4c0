"""Trains the same models on Lode and on Paddle, turn about, each in a pinned one-thread process.

Both start from the same weights and get the same batches, so their losses must agree.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from engines import CACHE, ENGINES, Unavailable, require
from process import processor
from report import rounded, table
from training_models import MODELS
from training_trial import TrainingTrial, run_training_trial

PADDLES = ["paddle2", "paddle3"]
# Paddle's sparse Adam corrects its moments as if for the next step, so the losses drift apart.
COMPARED_STEPS, LOSS_TOLERANCE = 10, 2e-3
HEADER = [
    "Model",
    "Framework",
    "Step, ms",
    "Slowest round, ms",
    "Step ÷ Lode's",
    "Peak MB",
    "Losses differ by",
]

Trials = dict[str, list[TrainingTrial]]


def loss_difference(trial: TrainingTrial, reference: TrainingTrial) -> float:
    """The largest in the first steps, as a share of the reference's loss."""
    ratios = np.divide(trial.losses, reference.losses)[:COMPARED_STEPS]
    difference = float(np.max(np.abs(ratios - 1)))
    if not difference <= LOSS_TOLERANCE:
        raise Unavailable(f"its losses differ from Lode's by {difference:.2%}")
    return difference


def take_turns(model: str, peers: Sequence[str], args: argparse.Namespace) -> Trials:
    """A peer that fails, or that computes something else, is left out."""
    trials: Trials = {name: [] for name in ["lode", *peers]}
    for _ in range(args.rounds):
        for name in list(trials):
            try:
                trial = run_training_trial(name, model, args.tiny, int(args.max_gb * 2**30))
                trials[name].append(trial)
                loss_difference(trial, trials["lode"][0])
            except Unavailable as reason:
                if name == "lode":
                    sys.exit(f"{model}: Lode cannot run it: {reason}")
                print(f"{model}: without {name}: {reason}", file=sys.stderr)
                del trials[name]
    return trials


def rows(model: str, trials: Trials) -> list[list[str]]:
    lode_ms = min(trial.step_ms for trial in trials["lode"])

    def row(name: str, own: Sequence[TrainingTrial]) -> list[str]:
        times = sorted(trial.step_ms for trial in own)
        return [
            f"`{model}`",
            "Lode" if name == "lode" else f"Paddle {own[0].version}",
            rounded(times[0]),
            rounded(times[-1]),
            "" if name == "lode" else f"{times[0] / lode_ms:.1f}×",
            f"{min(trial.peak_mb for trial in own):.0f}",
            "" if name == "lode" else f"{loss_difference(own[0], trials['lode'][0]):.0e}",
        ]

    return [row(name, own) for name, own in trials.items()]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=list(MODELS))
    add("--peers", nargs="*", choices=PADDLES, default=PADDLES, help="none runs Lode alone")
    add("--install", action="store_true", help=f"install missing peers into {CACHE}")
    add("--rounds", type=int, default=3, help="the best one counts")
    add("--max-gb", type=float, default=4, help="the memory that each process may allocate")
    add("--tiny", action="store_true", help="small models and few steps, to see that all works")
    add("--out", type=Path, default=Path("build/bench"), metavar="DIR")
    args = parser.parse_args()
    if args.rounds < 1 or not 0 < args.max_gb < 2**20:
        parser.error("--rounds must be at least 1, and --max-gb a positive number of gigabytes")
    return args


def main() -> None:
    args = parse_arguments()
    peers = {m: [peer for peer in MODELS[m].peers if peer in args.peers] for m in args.models}
    needed = {need for names in peers.values() for name in names for need in ENGINES[name].needs}
    require(needed, args.install, "bench-training")

    lines = [row for m, names in peers.items() for row in rows(m, take_turns(m, names, args))]
    text = (
        f"CPU time of the median step on one thread of {processor()}. The load average at the end "
        f"was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.\n\n{table(HEADER, lines)}\n"
    )
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "training.md").write_text(text)
    print(f"{text}\nWrote training.md in {args.out}")


if __name__ == "__main__":
    main()
