"""Results as an SVG plot."""

import math
from collections.abc import Sequence
from html import escape

from engines import ENGINES
from results import Result, by_workload

# Told apart by the colour-blind too.
COLOURS = ("#0072b2", "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00")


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
