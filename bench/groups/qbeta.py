"""qBeta programs beside their twins in C++, Java and Lua."""

from measure import HERE, Bench, Command, summarize


def run(bench: Bench) -> None:
    races = []
    for program in sorted((HERE / "qbeta").glob("*.qbeta")):
        commands: dict[str, Command] = {
            "rootstock": bench.rootstock("run", program),
            "g++": bench.native(program.with_suffix(".cpp")),
            "java": bench.native(program.with_suffix(".java")),
            "luajit": ["luajit", program.with_suffix(".lua")],
        }
        races.append(bench.race(program.stem, commands, program.with_suffix(".stdin").read_bytes()))
    summarize(races)
