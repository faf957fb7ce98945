"""Puts a kit together: one zip file, which Python runs as a script."""

import shutil
import sys
import zipapp
from pathlib import Path

from devtool.shell import BUILD, CORES, ROOT, DevError, run
from gpukit.script.contents import LOADER, MODULE, RUNNER, KitWriter

LIMIT_BYTES = 60_000_000


def add_programs(writer: KitWriter) -> None:
    """Adds the runner, the OpenCL module, an ICD loader and the script."""
    loader = Path(run("clang-22", "-print-file-name=libOpenCL.so.1", capture=True).strip())
    programs = {RUNNER: BUILD / "bin" / RUNNER, MODULE: BUILD / "lib" / MODULE, LOADER: loader}
    for name, path in programs.items():
        if not path.is_file():
            raise DevError(f"there is no {path}; `tools/dev gpu-kit` installs and builds it")
        writer.add_file(path.read_bytes(), name)
    package = Path(__file__).parent
    copy = writer.folder / package.name
    shutil.copytree(package / "script", copy / "script", ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copy(package / "__init__.py", copy)


def add_tests(writer: KitWriter, *selection: str) -> None:
    """Runs the OpenCL tests, or those that pytest's arguments select, and adds what they ran."""
    recorder = ["-p", "kit_recorder", f"--record-kit={writer.folder}"]
    workers = [] if selection else ["-n", str(min(CORES, 4))]
    pytest = [sys.executable, "-m", "pytest", "-q", "-c", str(ROOT / "pyproject.toml")]
    tests = selection or [str(ROOT / "test" / "e2e")]
    run(*pytest, *recorder, *workers, *tests, env={"OPENBLAS_NUM_THREADS": "1"})


def write_kit(writer: KitWriter, folder: Path) -> Path:
    """Returns the kit's path. An earlier kit there stays until this one is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / "gpu-kit.draft"
    main = "gpukit.script.main:main"
    zipapp.create_archive(writer.folder, draft, "/usr/bin/env python3", main, compressed=True)
    if (size := draft.stat().st_size) > LIMIT_BYTES:
        draft.unlink()
        raise DevError(
            f"the kit would take {size / 1e6:.0f} MB, and may take {LIMIT_BYTES / 1e6:.0f}; "
            "look for an OpenCL test with large data that does not come from `rand`"
        )
    return draft.replace(draft.with_suffix(".pyz"))
