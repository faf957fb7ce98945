"""`python -m zoo [NAME...]` makes the named models, or all, and prints their folders."""

import sys

from devtool.shell import DevError
from zoo.catalog import CATALOG, MODELS, fetch

names = sys.argv[1:] or list(CATALOG)
try:
    fetch(*names)
except DevError as error:
    sys.exit(f"error: {error}")
print(*(MODELS / name for name in names), sep="\n")
