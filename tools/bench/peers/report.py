"""Results as Markdown tables and as an SVG plot."""

import math
from collections.abc import Sequence
from html import escape

from engines import ENGINES, Setting
from results import Figures, Result

PRODUCTS = list(dict.fromkeys(engine.product for engine in ENGINES.values()))
NOTES = {
    "~": "~ Far behind, so stopped early and scaled up from the first requests.",
    "AVX2": "AVX2: ONNX Runtime has no setting that holds it, and so may use AVX-512. Paddle's MKL"
    " and oneDNN are held, but not the kernels that it generates itself.",
    "bf16": "bf16: in brackets is the largest difference from Lode's fp32 answers.",
}
# Told apart by the colour-blind too.
COLOURS = ("#0072b2", "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00")


def rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def by_workload(results: Sequence[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.workload, []).append(result)
    return groups


def by_product(result: Result) -> list[Figures | None]:
    """Paddle counts with oneDNN or without, whichever is faster."""
    slowest_first = sorted(result.engines.items(), key=lambda item: -item[1].mean_ms)
    fastest = {ENGINES[name].product: figures for name, figures in slowest_first}
    return [fastest.get(product) for product in PRODUCTS]


def speed_row(result: Result) -> list[str]:
    def cell(figures: Figures) -> str:
        error = f" ({figures.error:.2g})" if result.setting.bf16 else ""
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


def plot(results: Sequence[Result]) -> str:
    """A bar for each ratio, in a group for each workload."""
    width, left, right, top, bar, gap = 760, 110, 150, 70, 14, 10
    compared = [result for result in results if result.ratio()]
    settings = dict.fromkeys(result.setting for result in compared)
    colours = {setting: COLOURS[i % len(COLOURS)] for i, setting in enumerate(settings)}
    longest = math.ceil(max([2, *(result.ratio() or 0 for result in compared)]))
    scale = (width - left - right) / longest
    bottom = top + len(compared) * bar + len(by_workload(compared)) * gap

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'

    def box(x: float, y: float, length: float, height: float, fill: str) -> str:
        return (
            f'<rect x="{x:.0f}" y="{y:.0f}" width="{length:.0f}" height="{height}" fill="{fill}"/>'
        )

    shapes = [
        box(0, 0, width, bottom + 30, "white"),
        text(left, 24, "Lode's speed over that of the fastest peer", 'font-size="15"'),
    ]
    for i, (setting, colour) in enumerate(colours.items()):
        x = left + i * min(130, (width - left) / len(colours))
        shapes += [box(x, 38, 11, 11, colour), text(x + 16, 48, str(setting))]
    for tick in range(0, longest + 1, math.ceil(longest / 10)):
        shapes.append(box(left + tick * scale, top - 6, 1, bottom - top + 6, "#e4e4e4"))
        shapes.append(text(left + tick * scale, bottom + 16, f"{tick}×", 'text-anchor="middle"'))
    y = top
    for workload, group in by_workload(compared).items():
        shapes.append(text(left - 8, y + len(group) * bar / 2 + 3, workload, 'text-anchor="end"'))
        for result in group:
            ratio, peer = result.ratio() or 0, ENGINES[result.fastest_peer() or "lode"].product
            shapes.append(box(left, y, ratio * scale, bar - 2, colours[result.setting]))
            label_x = left + max(ratio, 1) * scale + 5
            shapes.append(text(label_x, y + 10, f"{ratio:.2f}× {peer}", 'font-size="11"'))
            y += bar
        y += gap
    shapes.append(box(left + scale, top - 6, 1, bottom - top + 6, "#222"))
    size = f'width="{width}" height="{bottom + 30}" viewBox="0 0 {width} {bottom + 30}"'
    font = 'font-family="sans-serif" font-size="12" fill="#222"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *shapes, "</svg>\n"]
    )
