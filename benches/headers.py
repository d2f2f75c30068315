#!/usr/bin/env python3
"""Times an edit to softmax.cu in the TUI, from the save to the screen, beside a cold compile. Needs no GPU.

    python3 benches/headers.py target/release/warpdial

Exits 1 if the edit takes more than half of the cold compile's time.
"""

import os
import pty
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "assets" / "examples"
# Each edit declares an unused variable, whose warning shows on the screen. The TUI redraws only the cells that
# change, so no two names share a letter.
MARKS = [letter * 8 for letter in "bcd"]
RUNS = 5


def edit(folder: Path, mark: str) -> float:
    text = (EXAMPLES / "softmax.cu").read_text()
    (folder / "softmax.cu").write_text(text.replace("float total = 0.0f;", f"int {mark}; float total = {ord(mark[0])};"))
    return time.monotonic()


def read(terminal: int, until: bytes | None, seconds: float) -> None:
    seen, end = b"", time.monotonic() + seconds
    while time.monotonic() < end and (until is None or until not in seen):
        if select.select([terminal], [], [], 0.05)[0]:
            seen += os.read(terminal, 1 << 16)
    if until is not None and until not in seen:
        sys.exit(f"the TUI never showed {until!r}")


def measure(binary: str) -> tuple[float, float, float]:
    """Seconds for a cold compile, for the TUI's first result, and for its result after an edit."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(EXAMPLES, Path(name, "work")))
        variables = {**os.environ, "WARPDIAL_CACHE_DIR": f"{name}/cache", "TERM": "xterm-256color"}
        # The first run asks the tools for their versions.
        subprocess.run([binary, "build", folder / "saxpy.cu"], env=variables, capture_output=True, check=True)
        start = edit(folder, MARKS[0])
        subprocess.run([binary, "build", folder / "softmax.cu"], env=variables, capture_output=True, check=True)
        cold = time.monotonic() - start

        terminal, child = pty.openpty()
        termios.tcsetwinsize(child, (50, 200))
        start = edit(folder, MARKS[1])
        tui = subprocess.Popen([binary, folder / "softmax.cu"], env=variables, stdin=child, stdout=child, stderr=child)
        try:
            read(terminal, MARKS[1].encode(), 60)
            first = time.monotonic() - start
            # The headers are read once more in the background, which takes less than a cold compile.
            read(terminal, None, cold)
            start = edit(folder, MARKS[2])
            read(terminal, MARKS[2].encode(), 60)
            return cold, first, time.monotonic() - start
        finally:
            tui.terminate()
            tui.wait()


def main(binary: str) -> int:
    runs = [measure(binary) for _ in range(RUNS)]
    first, edited = (statistics.median(run[index] / run[0] for run in runs) for index in (1, 2))
    print(f"cold compile: {statistics.median(run[0] for run in runs):.2f} s")
    print(f"the TUI's first result over that: {first:.2f}")
    print(f"its result after an edit over that: {edited:.2f} (target: at most 0.5)")
    return int(edited > 0.5)


if __name__ == "__main__":
    sys.exit(main(str(Path(sys.argv[1]).resolve())))
