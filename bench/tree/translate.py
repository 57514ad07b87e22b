"""Tiger programs in the forms that the benchmarks run."""

import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent


def translate(program: Path, form: str, folder: Path) -> Path:
    made = folder / f"{program.stem}.{'frames.hir' if form == 'frames' else form}"
    made.write_bytes(subprocess.check_output([sys.executable, PROGRAMS / "tiger.py", form, program]))
    return made
