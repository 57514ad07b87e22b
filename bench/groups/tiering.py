"""the default engine beside the better of the other two, on runs from the shortest to the long."""

import statistics
from pathlib import Path

from measure import HERE, Bench, run_once
from tree.translate import PROGRAMS, translate

# The interpreter is far behind once it takes this long, and no longer run tells anything new.
LONGEST_SECONDS = 0.05
TRIES = 3


def ratios(bench: Bench, program: Path, largest: int) -> list[float]:
    found, size = [], 1
    while size <= largest:
        auto, interpreter, native = (
            min(
                run_once(bench.rootstock("run", "--engine", engine, program), b"%d\n" % size).seconds
                for _ in range(TRIES * bench.runs)
            )
            for engine in ("auto", "interpreter", "native")
        )
        found.append(auto / min(interpreter, native))
        if interpreter > LONGEST_SECONDS:
            break
        # A small size is that of a program whose time grows steeply.
        size = size + 1 + size // 8 if largest < 1000 else 3 * size
    return found


def run(bench: Bench) -> None:
    tree = [(translate(source, "hir", bench.scratch), source) for source in sorted(PROGRAMS.glob("*.tig"))]
    qbeta = [(source, source) for source in sorted((HERE / "qbeta").glob("*.qbeta"))]
    every = []
    for program, source in tree + qbeta:
        own = ratios(bench, program, int(source.with_suffix(".stdin").read_text()))
        print(f"  {program.name:16}", " ".join(f"{ratio:.2f}" for ratio in own), flush=True)
        every += own
    print(f"  geometric mean: {statistics.geometric_mean(every):.2f}; the worst: {max(every):.2f}")
