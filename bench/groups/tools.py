"""`--sanitize` beside a plain run, and `rootstock test` beside a process for each program."""

from groups.startup import TINY
from measure import Bench, Command
from tree.translate import PROGRAMS, translate

SMALL_PROGRAMS = 1000


def run(bench: Bench) -> None:
    for form in ("hir", "frames"):
        for program in sorted(PROGRAMS.glob("*.tig")):
            tree = translate(program, form, bench.scratch)
            commands = {"sanitized": bench.rootstock("run", "--sanitize", tree), "plain": bench.rootstock("run", tree)}
            bench.race(f"{program.stem}, {form}", commands, program.with_suffix(".stdin").read_bytes())

    (bench.scratch / "tiny.tig").write_text(TINY)
    text, folder = translate(bench.scratch / "tiny.tig", "hir", bench.scratch).read_text(), bench.scratch / "tests"
    folder.mkdir()
    for number in range(SMALL_PROGRAMS):
        (folder / f"{number}.hir").write_text(text)
        (folder / f"{number}.stdout").write_text("3628800\n")
    script = 'for file in "$1"/*.hir; do "$0" run "$file"; done'
    in_turn: Command = ["sh", "-c", script, bench.bin / "rootstock", folder]
    bench.sprint(f"{SMALL_PROGRAMS} tests", {"test": bench.rootstock("test", folder), "in turn": in_turn})
