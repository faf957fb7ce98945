"""The command line of `tools/dev bench`."""

import argparse
import platform
import re
import sys
from pathlib import Path

import onnxruntime

from bench.cases import CASES, GROUPS
from bench.measure import fma_peak, measure
from bench.report import print_costs, print_speed, speed_table
from devtool.shell import BUILD, CORES, DevError
from zoo.catalog import fetch
from zoo.reference import TOLERANCE


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/dev bench",
        usage="%(prog)s [MODEL ...] [options] [-- COMPILE FLAGS]",
        description="Checks each model's results, then times Rabbet and ONNX Runtime turn about.",
        epilog=f"Each model's artifact and inputs are left in {BUILD / 'bench'}, for profiling.",
    )
    choices = ", ".join([*CASES, *GROUPS])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"{choices} (default: all)")
    parser.add_argument(
        "--threads",
        nargs="+",
        type=positive,
        default=[1, 2][:CORES],
        metavar="N",
        help="thread counts (default: 1 2)",
    )
    parser.add_argument("--rounds", type=positive, default=3, help="turns each (default: 3)")
    parser.add_argument(
        "--tolerance", type=float, default=TOLERANCE, help="largest error (default: %(default)s)"
    )
    split = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_args(words[:split])
    arguments.flags = words[split + 1 :]
    arguments.cases = {}
    for name in arguments.models or CASES:
        if name not in CASES and name not in GROUPS:
            parser.error(f"unknown model '{name}'. Known models: {choices}")
        arguments.cases |= GROUPS.get(name) or {name: CASES[name]}
    return arguments


def processor() -> str:
    found = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def bench(arguments: argparse.Namespace) -> None:
    fetch(*(case.model for case in arguments.cases.values()))
    peaks = {threads: fma_peak(threads) for threads in arguments.threads}
    print(f"{processor()}, {CORES} cores; ONNX Runtime (ORT) {onnxruntime.__version__}")
    print("FMA peak:", ", ".join(f"{peak} GFLOP/s on {count}" for count, peak in peaks.items()))

    table = speed_table()
    results, failures = {}, []
    for name, case in arguments.cases.items():
        folder = BUILD / "bench" / name
        folder.mkdir(parents=True, exist_ok=True)
        try:
            result = measure(case, arguments.threads, arguments.rounds, arguments.flags, folder)
        except DevError as error:
            failures.append(f"{name}: {error}")
            continue
        results[name] = result
        print_speed(table, name, result, peaks)
        if result.error > arguments.tolerance:
            failures.append(f"{name}: the error {result.error:.1e} is over {arguments.tolerance}")
    print_costs(results)
    if failures:
        raise DevError("\nerror: ".join(failures))


try:
    bench(parse_arguments(sys.argv[1:]))
except DevError as error:
    sys.exit(f"error: {error}")
except KeyboardInterrupt:
    sys.exit(130)
