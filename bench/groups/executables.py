"""executables from `rootstock build`, beside an empty Rust program and beside `rootstock run`."""

import subprocess
from pathlib import Path

from measure import HERE, Bench, Command, summarize
from tree.translate import PROGRAMS, translate


def built(bench: Bench, program: Path) -> Command:
    executable = bench.scratch / program.name.replace(".", "-")
    subprocess.check_call(bench.rootstock("build", program, "-o", executable))
    return [executable]


def run(bench: Bench) -> None:
    hello = built(bench, HERE.parent / "examples/qbeta/hello.qbeta")
    bench.sprint("qBeta hello", {"executable": hello, "empty": bench.empty_program()})
    tree = [(translate(source, "hir", bench.scratch), source) for source in sorted(PROGRAMS.glob("*.tig"))]
    qbeta = [(source, source) for source in sorted((HERE / "qbeta").glob("*.qbeta"))]
    races = []
    for program, source in tree + qbeta:
        commands = {"executable": built(bench, program), "run": bench.rootstock("run", program)}
        races.append(bench.race(program.name, commands, source.with_suffix(".stdin").read_bytes()))
    summarize(races)
