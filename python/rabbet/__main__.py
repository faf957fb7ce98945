"""`python -m rabbet --prefix` says where the wheel's headers, libraries and CMake package are."""

import argparse
from pathlib import Path

parser = argparse.ArgumentParser(prog="python -m rabbet")
parser.add_argument(
    "--prefix", action="store_true", required=True, help="print the folder for CMAKE_PREFIX_PATH"
)
parser.parse_args()
prefix = Path(__file__).parent
if not (prefix / "include").is_dir():
    parser.exit(1, "error: this is a build tree, not a wheel; use `cmake --install` for a prefix\n")
print(prefix)
