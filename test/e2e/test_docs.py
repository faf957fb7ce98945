"""Runs the `sh` and `python` blocks of the README and the manual, a page at a time.

A page's blocks of one language are one script. It starts in a folder that looks like a built
checkout, where `model.onnx` is the demo's model, with `model.rbt`, `inputs.npz` and `samples/`.
A page's lit test, an `mlir` block with a `RUN:` line, is `example.mlir` there, and lit runs it too.
The README gets none of those files.
A block that follows the line `<!-- not run: REASON -->` is left out.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from devtool.cli import COMMANDS
from devtool.opencl import driver_env
from devtool.shell import BUILD, PYTHON_ENV
from support import ROOT, rabbet

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
DIGITS = ROOT / "examples" / "digits"
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*)\n((?:.*\n)*?)```$", re.MULTILINE)

# What would install packages, or build and test the project, is only checked for its name.
PRELUDE = f"""set -euxo pipefail
tools/dev() {{ case $1 in {"|".join(COMMANDS)}) ;; *) return 2 ;; esac; }}
pip() {{ :; }}
sudo() {{ :; }}
"""


def script(page, language):
    blocks = BLOCK.findall(page.read_text())
    return "\n".join(text for excuse, kind, text in blocks if kind == language and not excuse)


def pages_with(language, holding="\n"):
    pages = [page for page in PAGES if holding in script(page, language)]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pytest.fixture
def checkout(page, tmp_path):
    folder = tmp_path / "checkout"
    for name in ("examples", "include", "tools/requirements"):
        shutil.copytree(ROOT / name, folder / name)
    # Not the whole build, which a page could then configure again.
    (folder / "build").mkdir()
    for name in ("bin", "lib", "cmake_install.cmake"):
        (folder / "build" / name).symlink_to(BUILD / name)
    if page.stem == "README":
        return folder
    (folder / "samples").mkdir()
    for name in ("inputs.npz", "samples/digits.npz"):
        shutil.copy(DIGITS / "samples.npz", folder / name)
    (folder / "example.mlir").write_text(script(page, "mlir"))
    shutil.copy(DIGITS / "digits.onnx", folder / "model.onnx")
    rabbet("compile", "model.onnx", "-o", "model.rbt", cwd=folder)
    return folder


def run_in(folder, *command):
    tools = [BUILD / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    env = {**driver_env(), **os.environ, **PYTHON_ENV, "PATH": os.pathsep.join(map(str, tools))}
    env |= {"CC": "clang-22", "CXX": "clang++-22", "CMAKE_GENERATOR": "Ninja"}
    done = subprocess.run(
        command, cwd=folder, env=env, input="", capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-3000:]


@pages_with("sh")
def test_commands(page, checkout):
    run_in(checkout, "bash", "-c", PRELUDE + script(page, "sh"))


@pages_with("python")
def test_python(page, checkout):
    (checkout / "page.py").write_text("import rabbet\n" + script(page, "python"))
    run_in(checkout, sys.executable, "page.py")


@pages_with("mlir", holding="// RUN:")
def test_lit(page, tmp_path):
    (tmp_path / "example.mlir").write_text(script(page, "mlir"))
    (tmp_path / "lit.cfg.py").write_text(
        f"lit_config.load_config(config, {str(BUILD / 'test' / 'lit.site.cfg.py')!r})\n"
        f"config.test_source_root = config.test_exec_root = {str(tmp_path)!r}\n"
    )
    run_in(tmp_path, "/usr/lib/llvm-22/bin/lit", "-v", "example.mlir")


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text().partition("## Documentation")[2]
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path
