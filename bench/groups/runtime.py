"""coroutines, the collector and threads, in RASM."""

from measure import HERE, Bench, Command, run_once

PROGRAMS = HERE / "runtime"
TREE_DEPTH = 20
NODE_BYTES = 16


def run(bench: Bench) -> None:
    def ours(name: str, size: int) -> Command:
        return bench.rootstock("run", PROGRAMS / f"{name}.rasm", PROGRAMS / "size.rasm", "--", str(size))

    def lua(name: str, size: int) -> Command:
        return ["luajit", PROGRAMS / f"{name}.lua", str(size)]

    for name, size in (("switch", 30_000_000), ("rounds", 300_000)):
        bench.race(name, {"rootstock": ours(name, size), "luajit": lua(name, size)})
    java = [*bench.native(PROGRAMS / "trees.java"), "18"]
    bench.race("trees", {"rootstock": ours("trees", 18), "luajit": lua("trees", 18), "java": java})
    bench.race("threads", {"two": ours("parallel", 2), "one": ours("parallel", 1)})

    live = NODE_BYTES * 2 ** (TREE_DEPTH + 2) / 2**20
    peak = run_once(ours("trees", TREE_DEPTH)).peak_mebibytes
    print(f"  trees of depth {TREE_DEPTH}: {peak:.0f} MiB at the peak, for {live:.0f} MiB of live data")
    print(f"  a million suspended coroutines: {run_once(ours('crowd', 1_000_000)).peak_mebibytes:.0f} MiB")
