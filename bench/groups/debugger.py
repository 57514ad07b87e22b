"""`continue` over 100 million steps beside the interpreter, and a `reverse-step` from there beside that."""

import subprocess
import time
from pathlib import Path

from measure import HERE, Bench, report, run_once

END_OF_ANSWER = b"1 = 1\n"


def debug(bench: Bench, program: Path) -> list[float]:
    """The seconds that it takes to get to the line marked `stop here`, and then to go one line back."""
    line = next(number for number, text in enumerate(program.read_text().splitlines(), 1) if "stop here" in text)
    seconds = []
    with subprocess.Popen(bench.rootstock("debug", program), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as debugger:
        assert debugger.stdin and debugger.stdout
        for command in (f"break {line}\nstart", "continue", "reverse-step"):
            start = time.perf_counter()
            debugger.stdin.write(f"{command}\nprint 1\n".encode())
            debugger.stdin.flush()
            assert END_OF_ANSWER in debugger.stdout
            seconds.append(time.perf_counter() - start)
    return seconds[1:]


def run(bench: Bench) -> None:
    for program in sorted((HERE / "debugger").iterdir()):
        # The seed makes threads take turns, as they do under the debugger.
        plain = bench.rootstock("run", "--engine", "interpreter", "--seed", "0", program)
        rounds = [[run_once(plain).seconds, *debug(bench, program)] for _ in range(bench.runs)]
        interpreter, forwards, backwards = map(min, zip(*rounds, strict=True))
        report(program.name, {"continue": forwards, "interpreter": interpreter})
        report("", {"reverse-step": backwards, "continue": forwards})
