"""Runs the cases, and compares their results with what the tests expected."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gpukit.script.contents import Array, Case, Check, Kit, describe_type
from gpukit.script.device import Device, KitError, Refusal


def find_difference(check: Check, output: Array, expected: Array) -> str:
    """Returns what is wrong with an output, or nothing."""
    got = output.ravel()[check.start : check.start + expected.size]
    if expected.dtype.kind == "f" or check.rtol or check.atol:
        with np.errstate(all="ignore"):
            wide = got.astype(np.float64), expected.astype(np.float64)
            is_right = np.isclose(*wide, check.rtol, check.atol, equal_nan=True)
    else:
        is_right = got == expected
    wrong = np.flatnonzero(~is_right)
    if not wrong.size:
        return ""
    first = wrong[0]
    return (
        f"output {check.output} is wrong in {wrong.size} of {expected.size} elements; element "
        f"{check.start + first} is {got[first]}, not {expected[first]} "
        f"(rtol {check.rtol:.2g}, atol {check.atol:.2g})"
    )


def judge(kit: Kit, case: Case, outputs: Sequence[Array]) -> str:
    """Returns what is wrong with a case's outputs, or nothing."""
    if case.refusal:
        return f"it ran, but must be refused with: {case.refusal}"
    types = [describe_type(output) for output in outputs]
    if types != case.types:
        return f"the outputs are {types}, not {case.types}"
    differences = (
        find_difference(check, outputs[check.output], kit.arrays(check.expected)["expected"])
        for check in case.checks
    )
    return "\n".join(filter(None, differences))


def _run(device: Device, case: Case) -> str:
    try:
        return judge(device.kit, case, device.run(case)[0])
    except Refusal as refusal:
        return "" if case.refusal and case.refusal in str(refusal) else str(refusal)
    except KitError as error:
        return str(error)


def check_cases(device: Device, cases: Sequence[Case], jobs: int) -> dict[str, str]:
    """Returns the failures by the cases' names, and prints each as it comes."""
    failures = {}

    def run_all(group: list[Case]) -> None:
        for case in group:
            if fault := _run(device, case):
                failures[case.name] = fault
                print(f"FAILED {case.name}: {fault}", flush=True)

    # An artifact's cases run in turn, so that the driver builds its program only once.
    groups = defaultdict(list)
    for case in cases:
        groups[case.artifact].append(case)
    pool = ThreadPoolExecutor(jobs)
    try:
        list(pool.map(run_all, groups.values()))
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{len(cases) - len(failures)} of {len(cases)} cases passed", flush=True)
    return failures
