"""The command line of `tools/dev bench threads`."""

import argparse
import sys

from bench.machine import debian_version
from bench.record import Record, add_write_option
from devtool.shell import BUILD, DevError, run

# One for each figure that ComparePools.cpp prints after a pool's name.
ROWS = [
    "an empty loop, µs",
    "an inference, ms",
    "while another process takes a core, ms",
    "with two sessions at once, ms",
    "CPU time in the 300 ms after a run, ms",
    "after `fork`",
]


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="tools/dev bench threads",
        description="Times the runtime's threads against pthreadpool's, two of each.",
    )
    add_write_option(parser)
    arguments = parser.parse_args(words)
    record = Record(["threads", *words], [f"pthreadpool {debian_version('libpthreadpool-dev')}"])
    lines = run(BUILD / "bin" / "rabbet-bench-threads", capture=True).splitlines()[1:]
    pools = [line.rsplit(maxsplit=len(ROWS)) for line in lines]
    record.table("case", *(name for name, *_ in pools), name_width=max(map(len, ROWS)))
    for row in zip(ROWS, *(figures for _, *figures in pools), strict=True):
        record.row(*row)
    record.finish(arguments.write)


try:
    main(sys.argv[1:])
except DevError as failure:
    sys.exit(f"error: {failure}")
