"""What the tests of the dnnl target share."""

import json
import os
from collections import Counter

import pytest

from devtool.shell import BUILD
from support import rabbet, save_arrays

DNNL = ["--target", "dnnl, llvm"]
MODULE = BUILD / "lib" / "librabbet-module-dnnl.so"

needs_dnnl = pytest.mark.skipif(
    not MODULE.exists() and not os.environ.get("CI"), reason="Rabbet was built without oneDNN"
)


def left_to_host(artifact):
    """Returns the reason for each node that oneDNN does not run, by the node's name."""
    nodes = artifact.inspect()["nodes"]
    return {node["name"]: node["reason"] for node in nodes if node["target"] != "dnnl"}


def profiled_parts(artifact, inputs):
    """Returns the names of the parts that oneDNN's regions spend time in."""
    flags = ["-i", save_arrays(inputs), "--profile", "--json", "--repeat", "1"]
    parts = Counter()
    for step in json.loads(rabbet("run", artifact.path, *flags).stdout)["profile"]:
        parts.update(step.get("parts", {}))
    return set(parts) - {"planning"}
