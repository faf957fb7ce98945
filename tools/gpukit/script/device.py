"""Finds an OpenCL device, and runs artifacts on it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpukit.script.contents import LOADER, MODULE, RUNNER, Array, Case, Kit

NVIDIA_DRIVER = "libnvidia-opencl.so.1"
# Where containers mount NVIDIA's libraries, often without telling the dynamic linker.
NVIDIA_FOLDERS = ["/usr/local/nvidia/lib64", "/usr/local/nvidia/lib"]

# A kernel that hangs must not cost the results of all the others.
SECONDS_FOR_A_RUN = 300


class KitError(Exception):
    """A failure that its message explains."""


class Refusal(KitError):
    """The runner ended with an error message of its own."""


def _call_runner(kit: Kit, variables: dict[str, str], *arguments: str | Path) -> Any:
    try:
        done = subprocess.run(
            [kit.path(RUNNER), *arguments, "--json"],
            env={**os.environ, "RABBET_MODULE_PATH": str(kit.folder), **variables},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SECONDS_FOR_A_RUN,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise KitError(f"the run did not end in {SECONDS_FOR_A_RUN} s") from None
    except OSError as error:
        raise KitError(
            f"cannot start {RUNNER}: {error.strerror}. The kit must be packed on this kind of "
            f"processor, and TMPDIR must name a folder where programs may run"
        ) from None
    message = done.stderr.strip()
    if done.returncode == 1:
        raise Refusal(message)
    if done.returncode != 0:
        raise KitError(f"{RUNNER} ended with status {done.returncode}: {message}")
    try:
        return json.loads(done.stdout)
    except ValueError:
        raise KitError(f"{RUNNER} printed no report: {done.stdout}") from None


@dataclass
class Device:
    kit: Kit
    # Its entry in `rabbet devices --json`.
    description: dict[str, Any]
    # What the runner's environment needs to see it.
    variables: dict[str, str]

    @property
    def code(self) -> str:
        """The runtime would otherwise fall back to OpenCL C, and hide a bad SPIR-V module."""
        best = "spirv" if "spirv" in self.description["features"] else "opencl"
        return os.environ.get("RABBET_OPENCL_CODE") or best

    def run(self, case: Case, *flags: str) -> tuple[list[Array], dict[str, Any]]:
        """Returns the outputs, and the runner's report."""
        artifact, inputs = self.kit.path(case.artifact, ".rbt"), self.kit.path(case.inputs, ".npz")
        variables = {**self.variables, "RABBET_OPENCL_CODE": self.code}
        with tempfile.TemporaryDirectory(dir=self.kit.folder) as folder:
            results = Path(folder) / "outputs.npz"
            options = ["--device", self.description["id"], *case.flags, *flags]
            report = _call_runner(
                self.kit, variables, artifact, "-i", inputs, "-o", results, *options
            )
            with np.load(results) as arrays:
                return [arrays[f"output_{index}"] for index in range(len(arrays))], report


def _ways_to_a_driver(kit: Kit) -> Iterator[dict[str, str]]:
    """The machine's own set-up, then the kit's loader, then that with an ICD file for NVIDIA."""
    yield {}
    loader = {"RABBET_OPENCL_LIBRARY": str(kit.path(LOADER))}
    yield loader
    vendors = kit.folder / "vendors"
    vendors.mkdir()
    (vendors / "nvidia.icd").write_text(f"{NVIDIA_DRIVER}\n")
    folders = filter(None, [os.environ.get("LD_LIBRARY_PATH"), *NVIDIA_FOLDERS])
    yield {**loader, "OCL_ICD_VENDORS": str(vendors), "LD_LIBRARY_PATH": os.pathsep.join(folders)}


def find_device(kit: Kit, wanted: str) -> Device:
    """Of the devices whose names hold `wanted`, returns the first GPU, or else the first."""
    kit.path(RUNNER).chmod(0o700)
    kit.path(MODULE)
    found: list[Device] = []
    named: list[Device] = []
    for variables in _ways_to_a_driver(kit):
        found += [Device(kit, each, variables) for each in _call_runner(kit, variables, "devices")]
        named = [each for each in found if wanted.lower() in each.description["name"].lower()]
        for device in named:
            if device.description["type"] == "gpu":
                return device
    if not found:
        raise KitError(
            "there is no OpenCL device. The machine's ICD loader and the kit's found no driver "
            f"in /etc/OpenCL/vendors or OCL_ICD_VENDORS, and {NVIDIA_DRIVER} gave no device. "
            "Install the GPU's OpenCL driver, or add its folder to LD_LIBRARY_PATH"
        )
    if not named:
        names = ", ".join(sorted({each.description["name"] for each in found}))
        raise KitError(f"no device has '{wanted}' in its name; this machine has {names}")
    return named[0]
