"""The runtimes that Rabbet is timed against. Each has a module here with `build` and `load`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo.reference import Array


@dataclass(frozen=True)
class Peer:
    title: str
    # The package whose version is reported.
    package: str
    # Whether it compiles ahead of time, for the sizes of the inputs.
    compiles: bool = False


PEERS = {
    "onnxruntime": Peer("ORT", "onnxruntime"),
    "openvino": Peer("OpenVINO", "openvino"),
    "iree": Peer("IREE", "iree-base-compiler", compiles=True),
    "tvm": Peer("TVM", "apache-tvm", compiles=True),
}


@dataclass(frozen=True)
class Job:
    model: Path
    inputs: Mapping[str, Array]
    # Where `build` leaves what `load` needs.
    folder: Path
    threads: int


@dataclass(frozen=True)
class Loaded:
    """`run` is timed, so it leaves the results where they are; `fetch` gets those of the last."""

    run: Callable[[], object]
    fetch: Callable[[], Sequence[Array]]
