"""Makes the wheel that `pip wheel .` would, from the build that is already there."""

import shutil
import tempfile
from pathlib import Path

from devtool.shell import BUILD, ROOT, run, say


def make_wheel(python: Path, folder: Path) -> Path:
    say("Packing the wheel")
    settings = ["cmake.source-dir=cmake/wheel", f"cmake.define.RABBET_BUILD_DIR={BUILD}"]
    options = ["--quiet", "--disable-pip-version-check", "--no-build-isolation", "--no-deps"]
    options += [f"--config-settings={setting}" for setting in settings]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as fresh:
        run(python, "-m", "pip", "wheel", *options, "--wheel-dir", fresh, ROOT)
        (wheel,) = Path(fresh).iterdir()
        return Path(shutil.move(wheel, folder / wheel.name))
