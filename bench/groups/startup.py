"""tiny Tree and qBeta programs beside an empty Rust program, and a huge Tree program beside `wc -w`."""

from measure import HERE, Bench
from tree.translate import translate

ROUTINES = 8000

TINY = """let function fact(n: int): int = if n = 0 then 1 else n * fact(n - 1)
in print_int(fact(10)); print("\\n") end"""


def huge() -> str:
    """About 850,000 lines of HIR, in routines that are each called once."""
    routine = """function f{0}(a: int, b: int): int =
      let var s := {0} in for i := 0 to 2 do s := s + a * i - b; if s > b then s - a else s + b end"""
    routines = "\n".join(routine.format(number) for number in range(ROUTINES))
    calls = "".join(f"total := f{number}(total, {number});" for number in range(ROUTINES))
    return f"let var total := 0 {routines} in {calls} print_int(total) end"


def run(bench: Bench) -> None:
    for name, text in {"tiny.tig": TINY, "huge.tig": huge()}.items():
        (bench.scratch / name).write_text(text)
    empty = bench.empty_program()
    tiny, large = (translate(bench.scratch / name, "hir", bench.scratch) for name in ("tiny.tig", "huge.tig"))
    bench.sprint("tiny", {"rootstock": bench.rootstock("run", tiny), "empty": empty})
    hello = HERE.parent / "examples/qbeta/hello.qbeta"
    bench.sprint("qBeta hello", {"rootstock": bench.rootstock("run", hello), "empty": empty})
    lines = large.read_bytes().count(b"\n")
    bench.sprint(f"{lines} lines", {"rootstock": bench.rootstock("run", large), "wc": ["wc", "-w", large]})
