"""the interpreter on Tiger programs, beside LuaJIT's (-joff) on the same in Lua."""

from measure import Bench, Command, summarize
from tree.translate import PROGRAMS, translate


def run(bench: Bench) -> None:
    races = []
    for program in sorted(PROGRAMS.glob("*.tig")):
        commands: dict[str, Command] = {
            "rootstock": bench.rootstock("run", "--engine", "interpreter", translate(program, "hir", bench.scratch)),
            "luajit": ["luajit", "-joff", translate(program, "lua", bench.scratch)],
        }
        races.append(bench.race(program.stem, commands, program.with_suffix(".stdin").read_bytes()))
    summarize(races)
