#!/usr/bin/env python3
"""Times Rootstock beside its peers, in one run.

    cargo build --release && bench/run.py [GROUP...]

A group is a file in bench/groups with a function `run(bench)`. A ratio is Rootstock's figure over
the peer's, so lower is better. Needs gcc, g++, a JDK, luajit and hyperfine.
"""

import argparse
import importlib
import tempfile
from pathlib import Path

from measure import HERE, Bench

GROUPS = sorted(path.stem for path in (HERE / "groups").glob("*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; default: all")
    parser.add_argument("--runs", type=int, default=3, help="how many runs to take the best of")
    parser.add_argument("--bin", type=Path, default=HERE.parent / "target/release", help="where the commands are")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    for name in options.groups or GROUPS:
        group = importlib.import_module(f"groups.{name}")
        print(f"\n{name}: {group.__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            group.run(Bench(options.bin.resolve(), Path(scratch), options.runs))


if __name__ == "__main__":
    main()
