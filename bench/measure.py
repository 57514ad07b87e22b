"""What the groups of benchmarks measure with."""

import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent

Command = Sequence[str | Path]


@dataclass
class Run:
    seconds: float
    peak_mebibytes: float
    output: bytes


def run_once(command: Command, stdin: bytes = b"") -> Run:
    """Runs a whole process, which must succeed."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write(stdin)
        process.stdin.close()
        output = process.stdout.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(time.perf_counter() - start, peak_bytes / 2**20, output)


@dataclass
class Bench:
    bin: Path
    scratch: Path
    runs: int

    def rootstock(self, *arguments: str | Path) -> Command:
        return [self.bin / "rootstock", *arguments]

    def native(self, source: Path) -> Command:
        """Compiles C, C++ or Java, and gives the command that runs it."""
        built = self.scratch / f"{source.stem}-{source.suffix[1:]}"
        if source.suffix == ".java":
            subprocess.check_call(["javac", "-d", built, source])
            return ["java", "-cp", built, "Main"]
        compiler = ["gcc"] if source.suffix == ".c" else ["g++", "-std=c++20"]
        subprocess.check_call([*compiler, "-O2", "-w", "-o", built, source])
        return [built]

    def empty_program(self) -> Command:
        """A Rust program that does nothing: the least that starting a process can take."""
        (self.scratch / "empty.rs").write_text("fn main() {}")
        subprocess.check_call(["rustc", "-O", "empty.rs"], cwd=self.scratch)
        return [self.scratch / "empty"]

    def race(self, name: str, commands: Mapping[str, Command], stdin: bytes = b"") -> dict[str, float]:
        """Runs commands that must print the same, in turn. Gives the first's time over each other's."""
        rounds = [{who: run_once(command, stdin) for who, command in commands.items()} for _ in range(self.runs)]
        if len({run.output for runs in rounds for run in runs.values()}) > 1:
            sys.exit(f"{name}: the results differ: {rounds[0]}")
        return report(name, {who: min(runs[who].seconds for runs in rounds) for who in commands})

    def sprint(self, name: str, commands: Mapping[str, Command]) -> dict[str, float]:
        """`race`, for commands that are too short for Python to time."""
        figures = self.scratch / "hyperfine.json"
        lines = [shlex.join(map(str, command)) for command in commands.values()]
        options = ["--shell=none", "--warmup=3", "--style=none", f"--export-json={figures}"]
        subprocess.check_call(["hyperfine", *options, *lines], stderr=subprocess.DEVNULL)
        results = json.loads(figures.read_text())["results"]
        return report(name, {who: result["min"] for who, result in zip(commands, results, strict=True)})


def report(name: str, seconds: Mapping[str, float]) -> dict[str, float]:
    (ours, our_time), *peers = seconds.items()
    ratios = {peer: our_time / peer_time for peer, peer_time in peers}
    columns = "".join(f"  {peer} {1000 * peer_time:8.2f} ms ({ratios[peer]:.2f})" for peer, peer_time in peers)
    print(f"  {name:12} {ours} {1000 * our_time:8.2f} ms{columns}", flush=True)
    return ratios


def summarize(races: Sequence[Mapping[str, float]]) -> None:
    means = {peer: statistics.geometric_mean(ratios[peer] for ratios in races) for peer in races[0]}
    print("  geometric mean:", ", ".join(f"{mean:.2f} of {peer}" for peer, mean in means.items()))
