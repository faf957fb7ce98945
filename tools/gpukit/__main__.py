"""Packs the OpenCL tests and three models into one script, for a machine with a GPU."""

import argparse
import sys
import tempfile
from pathlib import Path

from devtool.shell import BUILD, DevError, say
from gpukit.models import add_model
from gpukit.packing import add_programs, add_tests, write_kit
from gpukit.script.contents import KitWriter
from zoo.catalog import model_path
from zoo.inputs import sample_inputs

MODELS = ("resnet18", "mobilenetv2", "minilm")
TOKENS = 128


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev gpu-kit", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=BUILD / "gpu-kit")
    parser.add_argument(
        "--device", default="generic", help="the opencl target's -device, for the timed models"
    )
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as staging:
        writer = KitWriter(Path(staging))
        add_programs(writer)
        for name in MODELS:
            say(f"Compiling {name}")
            path = model_path(name)
            add_model(writer, name, path, sample_inputs(path, length=TOKENS), options.device)
        say("Recording the OpenCL tests")
        add_tests(writer)
        kit = write_kit(writer, options.folder)
    size = kit.stat().st_size / 1e6
    print(f"{kit} takes {size:.0f} MB. Copy it to the machine, and run `python3 {kit.name}`.")


try:
    main()
except (DevError, OSError) as error:
    sys.exit(f"error: {error}")
