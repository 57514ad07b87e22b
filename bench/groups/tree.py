"""Tiger programs as Tree, with variables in temps and in frames, beside the same in C (gcc -O2) and in Lua."""

from measure import Bench, Command, summarize
from tree.translate import PROGRAMS, translate


def run(bench: Bench) -> None:
    for folder in (PROGRAMS, PROGRAMS / "more"):
        in_temps, in_frames = [], []
        for program in sorted(folder.glob("*.tig")):
            hir, frames, c, lua = (translate(program, form, bench.scratch) for form in ("hir", "frames", "c", "lua"))
            gcc, size = bench.native(c), program.with_suffix(".stdin").read_bytes()
            commands: dict[str, Command] = {"rootstock": bench.rootstock("run", hir), "gcc": gcc}
            if folder == PROGRAMS:  # Some of the others recurse more deeply than LuaJIT can.
                commands["luajit"] = ["luajit", lua]
            in_temps.append(bench.race(program.stem, commands, size))
            in_frames.append(bench.race("", {"in frames": bench.rootstock("run", frames), "gcc": gcc}, size))
        summarize(in_temps)
        summarize(in_frames)
