"""Prints results as Markdown tables, a row at a time."""

import math
from collections.abc import Mapping, Sequence

from bench.cases import CASES
from bench.measure import Result, Roofline
from bench.peers import PEERS

NAME_WIDTH = max(map(len, CASES))


class Table:
    def __init__(self, *headings: str) -> None:
        self.widths = [max(len(heading), 7) for heading in headings]
        print()
        self.row("model", headings)
        self.row("-" * NAME_WIDTH, ["-" * (width - 1) + ":" for width in self.widths])

    def row(self, name: str, cells: Sequence[str]) -> None:
        padded = map(str.rjust, cells, self.widths)
        print(f"| {name:{NAME_WIDTH}} | {' | '.join(padded)} |", flush=True)


def _format(value: float | None, decimals: int) -> str:
    return "" if value is None or math.isnan(value) else f"{value:.{decimals}f}"


def _format_ms(ms: float | None) -> str:
    return _format(ms, 2 if ms and ms < 20 else 1 if ms and ms < 200 else 0)


class SpeedTable(Table):
    def __init__(self, peers: Sequence[str], rooflines: Mapping[int, Roofline]) -> None:
        self.peers, self.rooflines = peers, rooflines
        titles = (PEERS[name].title for name in peers)
        super().__init__("threads", "Rabbet", *titles, "speed-up", "of the limit", "error")

    def add(self, name: str, result: Result) -> None:
        for threads, timing in result.timings.items():
            roofline, ms = self.rooflines[threads], timing.rabbet_ms
            if CASES[name].is_step:
                share = f"{result.work.bytes_read / 1e6 / ms / roofline.gigabytes_per_s:.0%} read"
            else:
                share = f"{result.work.flops / 1e6 / ms / roofline.gflops:.0%} FMA"
            theirs = (_format_ms(timing.peers_ms.get(peer)) for peer in self.peers)
            ratio = f"{timing.speed_up:.2f}x" if timing.peers_ms else ""
            cells = [str(threads), _format_ms(ms), *theirs, ratio, share, f"{result.error:.0e}"]
            self.row(name, cells)


def print_costs(results: Mapping[str, Result]) -> None:
    table = Table(
        "compile s",
        "x ORT load",
        "IREE compile s",
        "compile MB",
        "weights MB",
        "artifact MB",
        "run MB",
        "ORT run MB",
    )
    for name, result in results.items():
        cells = [
            _format(result.compile_s, 2),
            _format(result.compile_s / result.ready_s.get("onnxruntime", math.nan), 1),
            _format(result.ready_s.get("iree"), 1),
            _format(result.compile_mb, 0),
            _format(result.weights_mb, 1),
            _format(result.artifact_mb, 1),
            _format(result.rabbet_mb, 0),
            _format(result.peers_mb.get("onnxruntime"), 0),
        ]
        table.row(name, cells)
    print()
    for name, result in results.items():
        for peer, reason in result.dropped.items():
            print(f"{name}: {PEERS[peer].title} {reason}")
