"""Names the machine that a benchmark runs on."""

import platform
import re
from pathlib import Path

from devtool.shell import CORES, RABBET, run

# By Linux's name for the feature, widest first.
VECTOR_EXTENSIONS = {"avx512f": "AVX-512", "avx2": "AVX2", "sse2": "SSE", "asimd": "NEON"}


def describe(cpuinfo: str, design: str, cores: int) -> str:
    name = re.search(r"^model name\s*: (.+)$", cpuinfo, re.MULTILINE)
    words = set(cpuinfo.split())
    vectors = [title for feature, title in VECTOR_EXTENSIONS.items() if feature in words]
    details = ", ".join([re.sub(r"^znver", "Zen ", design), *vectors[:1]])
    processor = f"{name[1] if name else platform.machine()} ({details})"
    virtual = " in a virtual machine" if "hypervisor" in words else ""
    return f"{cores} core{'s' * (cores > 1)} of {processor}{virtual}"


def describe_machine() -> str:
    # A virtual machine's processor often has only a brand name, so LLVM's name is added.
    design = re.findall(r"-mcpu=([\w-]+)", run(RABBET, "compile", "--print-pipeline", capture=True))
    return describe(Path("/proc/cpuinfo").read_text(), design[0], CORES)


def debian_version(package: str) -> str:
    return run("dpkg-query", "-W", "-f", "${source:Upstream-Version}", package, capture=True)
