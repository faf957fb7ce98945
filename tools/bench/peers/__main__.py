"""Runs one peer in a process of its own.

Takes PEER MODEL FOLDER THREADS REPEAT, and prints one JSON object. The inputs are FOLDER's
inputs.npz, and the results go to PEER.npz there. With a REPEAT of 0 it compiles instead.
"""

import importlib
import json
import resource
import sys
import time
from pathlib import Path

import numpy as np

from bench.peers import Job


def main(name: str, model: Path, folder: Path, threads: int, repeat: int) -> None:
    # What Python and NumPy take is not the peer's doing, so it is measured apart.
    python_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peer = importlib.import_module(f"bench.peers.{name}")
    job = Job(model, dict(np.load(folder / "inputs.npz")), folder, threads)
    start = time.perf_counter()
    loaded = peer.load(job) if repeat else peer.build(job)
    result = {"ready_s": time.perf_counter() - start, "python_kb": python_kb}
    if repeat:
        times = []
        for _ in range(1 + repeat):
            start = time.perf_counter()
            loaded.run()
            times.append(time.perf_counter() - start)
        np.savez(folder / f"{name}.npz", *loaded.fetch())
        result["ms"] = min(times) * 1e3
    print(json.dumps(result))


main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5]))
