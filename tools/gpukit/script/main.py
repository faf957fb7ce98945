"""Checks Rabbet's OpenCL kernels on this machine's GPU, and times whole models there."""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gpukit.script.checking import check_cases
from gpukit.script.contents import Kit
from gpukit.script.device import KitError, find_device
from gpukit.script.timing import time_models


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("only", nargs="?", choices=["check", "time"], help="do just one of the two")
    add("-k", default="", metavar="TEXT", help="take the cases and models with this in their names")
    add("--device", default="", metavar="TEXT", help="a part of its name (default: the first GPU)")
    jobs = min(len(os.sched_getaffinity(0)), 8)
    add("--jobs", type=_positive, default=jobs, metavar="N", help="cases to check at once")
    add("--repeat", type=_positive, default=50, metavar="N", help="timed runs of each model")
    add("--json", type=Path, metavar="FILE", help="also write the results, with kernels' profiles")
    return parser.parse_args()


def _run(kit: Kit, options: argparse.Namespace) -> bool:
    """Returns whether all of Rabbet's results were right."""
    cases = [case for case in kit.cases() if options.k in case.name and options.only != "time"]
    models = [each for each in kit.models() if options.k in each.name and options.only != "check"]
    if not cases and not models:
        raise KitError(f"the kit has nothing to run with '{options.k}' in its name")
    device = find_device(kit, options.device)
    name, kind, driver = (device.description[key] for key in ("name", "type", "driver"))
    print(f"Device: {name} ({kind}), driver {driver}, code {device.code}", flush=True)
    if kind != "gpu":
        print("It is not a GPU, so its times say nothing of one.")
    results: dict[str, Any] = {"device": device.description, "code": device.code}

    def save(**more: Any) -> None:
        results.update(more)
        if options.json:
            options.json.write_text(json.dumps(results, indent=1))

    # Saving at each stage finds a bad path at once, and keeps what a run that is cut off found.
    save()
    failures = check_cases(device, cases, options.jobs) if cases else {}
    save(cases=len(cases), failures=failures)
    timings = time_models(device, models, options.repeat) if models else []
    save(timings=[asdict(timing) for timing in timings])
    return not failures and not any(each.fault for each in timings if each.runtime == "Rabbet")


def main() -> None:
    options = _parse_options()
    try:
        with tempfile.TemporaryDirectory(prefix="rabbet-gpu-kit-") as folder:
            sys.exit(0 if _run(Kit(Path(sys.argv[0]), Path(folder)), options) else 1)
    except (KitError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
