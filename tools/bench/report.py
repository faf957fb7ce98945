"""Prints results as Markdown tables, a row at a time."""

from collections.abc import Mapping, Sequence

from bench.cases import CASES
from bench.measure import Result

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


def speed_table() -> Table:
    return Table("threads", "Rabbet ms", "ORT ms", "speed-up", "of FMA peak", "error")


def print_speed(table: Table, name: str, result: Result, peaks: Mapping[int, float]) -> None:
    for threads, timing in result.timings.items():
        cells = [
            str(threads),
            f"{timing.rabbet_ms:.2f}",
            f"{timing.onnxruntime_ms:.2f}",
            f"{timing.onnxruntime_ms / timing.rabbet_ms:.2f}x",
            f"{result.flops / (timing.rabbet_ms * 1e6) / peaks[threads]:.0%}",
            f"{result.error:.1e}",
        ]
        table.row(name, cells)


def print_costs(results: Mapping[str, Result]) -> None:
    table = Table(
        "compile s",
        "x ORT load",
        "compile MB",
        "weights MB",
        "artifact MB",
        "x weights",
        "run MB",
        "ORT run MB",
    )
    for name, result in results.items():
        cells = [
            f"{result.compile_s:.2f}",
            f"{result.compile_s / result.session_creation_s:.1f}",
            f"{result.compile_mb:.0f}",
            f"{result.weights_mb:.1f}",
            f"{result.artifact_mb:.1f}",
            f"{result.artifact_mb / result.weights_mb:.2f}" if result.weights_mb > 0.1 else "",
            f"{result.rabbet_mb:.0f}",
            f"{result.onnxruntime_mb:.0f}",
        ]
        table.row(name, cells)
