"""Runs the onnx package's node tests, and fails on any outcome that is not expected.

The whole suite also runs on ONNX Runtime, and checks the page of supported ops.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial

from conformance import page
from conformance.cases import Case, Kind, load_cases
from conformance.expected import find_surprises, find_unused, load_failures
from conformance.run import run_all, run_onnxruntime, run_rabbet
from devtool.shell import CORES

LEAST_SHARE = 0.95


def _check_goals(cases: Sequence[Case], own: page.Outcomes, peer: page.Outcomes) -> Iterator[str]:
    names = [case.name for case in cases if case.kind is Kind.ORDINARY]
    passed, passed_by_peer = (sum(side[name].passed for name in names) for side in (own, peer))
    if passed < LEAST_SHARE * len(names) or passed <= passed_by_peer:
        yield f"fewer than {LEAST_SHARE:.0%} of the ordinary cases pass, or no more than the peer's"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="an op (Resize), or cases ('resize_*_cubic')")
    parser.add_argument("--target", default="llvm")
    parser.add_argument("--jobs", type=int, default=CORES)
    parser.add_argument("--write", action="store_true", help=f"write {page.PAGE.name} anew")
    options = parser.parse_args()
    is_whole = not options.patterns and options.target == "llvm"
    if options.jobs < 1 or (options.write and not is_whole):
        parser.error("--jobs must be positive, and --write takes all cases on the llvm target")

    cases = [
        case
        for case in load_cases()
        if any(
            case.op == each or fnmatchcase(case.name, each) for each in options.patterns or ["*"]
        )
    ]
    if not cases:
        parser.error("no case matches")
    failures = load_failures()
    outcomes = run_all(cases, partial(run_rabbet, target=options.target), options.jobs)
    problems = list(find_surprises(outcomes, failures))
    peer = None
    if is_whole:
        peer = run_all(cases, run_onnxruntime, options.jobs)
        problems += [*find_unused(outcomes, failures), *_check_goals(cases, outcomes, peer)]
        text = page.render(cases, outcomes, peer, failures)
        if options.write:
            page.PAGE.write_text(text)
        elif not page.is_current(text):
            problems.append(f"{page.PAGE} is out of date; --write writes it anew")
    print(*problems, page.summarize(cases, outcomes, peer), sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
