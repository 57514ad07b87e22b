"""Tiger programs as Tree, beside the same in C (gcc -O2) and in Lua."""

from measure import Bench, Command, summarize
from tree.translate import PROGRAMS, translate


def run(bench: Bench) -> None:
    races = []
    for program in sorted(PROGRAMS.glob("*.tig")):
        hir, c, lua = (translate(program, form, bench.scratch) for form in ("hir", "c", "lua"))
        luajit: Command = ["luajit", lua]
        commands = {"rootstock": bench.rootstock("run", hir), "gcc": bench.native(c), "luajit": luajit}
        races.append(bench.race(program.stem, commands, program.with_suffix(".stdin").read_bytes()))
    summarize(races)
