"""Results as Markdown tables."""

from collections.abc import Sequence

from engines import ENGINES, Setting
from results import Figures, Result, by_workload

PRODUCTS = list(dict.fromkeys(engine.product for engine in ENGINES.values()))
NOTES = {
    "~": "~ Far behind, so stopped early and scaled up from the first requests.",
    "AVX2": "AVX2: ONNX Runtime has no setting that holds it, and so may use AVX-512. Paddle's MKL"
    " and oneDNN are held, but not the kernels that it generates itself.",
    "int8": "int8: in brackets is the largest difference from Lode's fp32 answers.",
    "bf16": "bf16: in brackets is the largest difference from Lode's fp32 answers.",
}


def rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def by_product(result: Result) -> list[Figures | None]:
    """Paddle counts with oneDNN or without, whichever is faster."""
    slowest_first = sorted(result.engines.items(), key=lambda item: -item[1].mean_ms)
    fastest = {ENGINES[name].product: figures for name, figures in slowest_first}
    return [fastest.get(product) for product in PRODUCTS]


def speed_row(result: Result) -> list[str]:
    def cell(figures: Figures) -> str:
        error = f" ({figures.error:.2g})" if result.setting.bf16 or result.setting.int8 else ""
        return "~" * figures.cut_short + rounded(figures.mean_ms) + error

    ratio = result.ratio()
    times = [cell(figures) if figures else "" for figures in by_product(result)]
    return [f"`{result.workload}`", str(result.setting), *times, f"{ratio:.2f}×" if ratio else ""]


def start_row(result: Result) -> list[str]:
    def cell(f: Figures) -> str:
        return f"{f.first_ms:.0f} / {f.load_ms:.0f} / {f.peak_mb:.0f}"

    return [f"`{result.workload}`", *(cell(f) if f else "" for f in by_product(result))]


def markdown(results: Sequence[Result]) -> str:
    ordered = [result for group in by_workload(results).values() for result in group]
    speeds = table(
        ["Workload", "Setting", *PRODUCTS, "Fastest peer ÷ Lode"], [speed_row(r) for r in ordered]
    )
    versions = {
        f"{ENGINES[name].product.rstrip(' .0123456789')} {figures.version.split('-')[0]}".strip()
        for result in results
        for name, figures in result.engines.items()
    }
    processors = {result.processor for result in results}
    parts = [
        f"On {', '.join(sorted(processors))}, with {', '.join(sorted(versions))}.",
        "Mean milliseconds per request. A blank is an engine that did not run the workload.",
        speeds,
        *(note for mark, note in NOTES.items() if mark in speeds),
    ]
    if plain := [result for result in ordered if result.setting == Setting()]:
        parts += [
            "On one thread: milliseconds to the first result / the same without the import / peak"
            " megabytes.",
            table(["Workload", *PRODUCTS], [start_row(result) for result in plain]),
        ]
    return "\n\n".join(parts) + "\n"
