"""The figures of a comparison, and the file in which those of several runs gather."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from engines import Setting


@dataclass(frozen=True)
class Figures:
    """Each is the best of the rounds."""

    version: str
    rounds: int
    mean_ms: float
    cut_short: bool  # The mean is scaled up from the first requests.
    first_ms: float  # To import, load and answer once.
    load_ms: float  # The same without the import.
    peak_mb: float
    error: float  # The largest difference from Lode's fp32 answers.


@dataclass(frozen=True)
class Result:
    workload: str
    setting: Setting
    processor: str
    engines: dict[str, Figures] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # Why, for each engine.

    def fastest_peer(self) -> str | None:
        peers = (name for name in self.engines if name != "lode")
        return min(peers, key=lambda name: self.engines[name].mean_ms, default=None)

    def ratio(self) -> float | None:
        peer = self.fastest_peer()
        return self.engines[peer].mean_ms / self.engines["lode"].mean_ms if peer else None


def by_workload(results: Sequence[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.workload, []).append(result)
    return groups


def read_results(path: Path) -> list[Result]:
    results = []
    for entry in json.loads(path.read_text()) if path.exists() else []:
        del entry["ratio"]
        entry["setting"] = Setting(**entry["setting"])
        entry["engines"] = {name: Figures(**figures) for name, figures in entry["engines"].items()}
        results.append(Result(**entry))
    return results


def add_result(path: Path, result: Result) -> None:
    """Replaces an earlier one of the same workload and setting."""
    merged = {(r.workload, r.setting): r for r in [*read_results(path), result]}
    entries = [asdict(r) | {"ratio": r.ratio()} for r in merged.values()]
    path.write_text(json.dumps(entries, indent=1) + "\n")
