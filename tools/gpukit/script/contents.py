"""What a kit holds. Each record names its files, which are compressed one by one."""

import hashlib
import io
import json
import lzma
import threading
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

RUNNER = "rabbet-run"
MODULE = "librabbet-module-opencl.so"
LOADER = "libOpenCL-of-the-kit.so"


@dataclass
class Check:
    """From element `start` on, an output is within `atol + rtol * |expected|` of `expected`."""

    output: int
    start: int
    expected: str
    rtol: float = 0.0
    atol: float = 0.0


@dataclass
class Case:
    """One run of an artifact, and what it must give: outputs, or else an error message."""

    name: str
    artifact: str
    inputs: str
    flags: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    refusal: str = ""

    @staticmethod
    def parse(record: dict[str, Any]) -> "Case":
        return Case(**{**record, "checks": [Check(**check) for check in record["checks"]]})


@dataclass
class Model:
    """A model to time: a case for each precision, and the same model for other runtimes."""

    name: str
    cases: dict[str, Case]
    onnx: str
    # The nodes as JSON and the constants as arrays, for PyTorch, which cannot read ONNX.
    nodes: str
    constants: str

    @staticmethod
    def parse(record: dict[str, Any]) -> "Model":
        cases = {precision: Case.parse(case) for precision, case in record["cases"].items()}
        return Model(**{**record, "cases": cases})


def describe_type(array: Array) -> str:
    return f"{array.dtype}{list(array.shape)}"


class KitWriter:
    """Fills the folder that becomes a kit. Several processes may do so at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for part in ("files", "cases", "models"):
            (folder / part).mkdir(parents=True, exist_ok=True)

    def add_file(self, data: bytes, name: str = "") -> str:
        """Returns the file's name, which by default follows from its contents."""
        name = name or hashlib.sha256(data).hexdigest()[:24]
        path = self.folder / "files" / name
        if not path.exists():
            path.write_bytes(lzma.compress(data, preset=2))
        return name

    def add_arrays(self, arrays: Mapping[str, Array]) -> str:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        return self.add_file(buffer.getvalue())

    def add_record(self, record: Case | Model) -> None:
        part = "cases" if isinstance(record, Case) else "models"
        name = hashlib.sha256(record.name.encode()).hexdigest()[:24]
        (self.folder / part / name).write_text(json.dumps(asdict(record)))


class Kit:
    """Reads a kit, and unpacks its files into `folder` as they are asked for."""

    def __init__(self, archive: Path, folder: Path) -> None:
        self.folder = folder
        self._archive = zipfile.ZipFile(archive)
        self._lock = threading.Lock()

    def cases(self) -> list[Case]:
        return sorted(map(Case.parse, self._records("cases")), key=lambda case: case.name)

    def models(self) -> list[Model]:
        return sorted(map(Model.parse, self._records("models")), key=lambda model: model.name)

    def path(self, name: str, suffix: str = "") -> Path:
        path = self.folder / f"{name}{suffix}"
        with self._lock:
            if not path.exists():
                path.write_bytes(self.read(name))
        return path

    def read(self, name: str) -> bytes:
        return lzma.decompress(self._archive.read(f"files/{name}"))

    def arrays(self, name: str) -> dict[str, Array]:
        return dict(np.load(io.BytesIO(self.read(name))))

    def _records(self, part: str) -> Iterator[Any]:
        for member in self._archive.infolist():
            if member.filename.startswith(f"{part}/") and not member.is_dir():
                yield json.loads(self._archive.read(member))
