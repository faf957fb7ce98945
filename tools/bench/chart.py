"""Draws each model's speed-up over its fastest peer, as SVG."""

import math
from collections.abc import Mapping

from bench.measure import Result

WIDTH, LEFT, TOP, BAR, GAP = 720, 160, 52, 11, 8
COLOURS = ["#2563b0", "#8db6e8", "#55a868", "#c9a227"]


def _text(x: float, y: float, text: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}">{text}</text>'


def _bar(x: float, y: float, width: float, place: int) -> str:
    size = f'width="{width:.0f}" height="{BAR - 1}"'
    return f'<rect x="{x:.0f}" y="{y:.0f}" {size} fill="{COLOURS[place % len(COLOURS)]}"/>'


def draw_chart(results: Mapping[str, Result]) -> str:
    speed_ups = {
        name: {n: each.speed_up for n, each in result.timings.items() if each.peers_ms}
        for name, result in results.items()
    }
    most = max((value for row in speed_ups.values() for value in row.values()), default=1)
    scale = (WIDTH - LEFT - 40) / (math.ceil(max(most, 1) * 4) / 4)

    parts = [_text(LEFT, 18, "Speed over the fastest peer, f32 (below 1 is a loss)", size=14)]
    for place, threads in enumerate(next(iter(speed_ups.values()), {})):
        label = f"{threads} thread{'s' * (threads > 1)}"
        parts += [
            _bar(LEFT + 100 * place, 29, 14, place),
            _text(LEFT + 100 * place + 19, 38, label),
        ]
    y = TOP
    for name, row in speed_ups.items():
        parts.append(_text(LEFT - 8, y + BAR * len(row) / 2 + 4, name, "end"))
        for place, value in enumerate(row.values()):
            parts.append(_bar(LEFT, y, value * scale, place))
            parts.append(_text(LEFT + max(value, 1) * scale + 4, y + 9, f"{value:.2f}", size=10))
            y += BAR
        y += GAP
    parts.append(f'<path d="M{LEFT + scale:.0f} {TOP - 4}V{y}" stroke="#b4432c"/>')
    parts.append(_text(LEFT + scale, y + 14, "as fast as the fastest peer", "middle"))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 24}"'
            ' font-family="sans-serif" fill="#1c2330">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )
