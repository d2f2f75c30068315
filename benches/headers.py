#!/usr/bin/env python3
"""Times an edit to softmax.cu in the TUI, from the save to the screen, beside a cold compile. Needs no GPU.

    python3 benches/headers.py target/release/warpdial

Exits 1 if the edit takes more than half of the cold compile's time.
"""

import os
import pty
import select
import shutil
import signal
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
MARKS = [letter * 8 for letter in "bcdfghjk"]


def edit(folder: Path, mark: str) -> None:
    text = (EXAMPLES / "softmax.cu").read_text()
    (folder / "softmax.cu").write_text(text.replace("float total = 0.0f;", f"int {mark}; float total = {ord(mark[0])};"))


def read(terminal: int, until: bytes | None, seconds: float) -> None:
    seen, end = b"", time.monotonic() + seconds
    while time.monotonic() < end and (until is None or until not in seen):
        if select.select([terminal], [], [], 0.05)[0]:
            seen += os.read(terminal, 1 << 16)
    if until is not None and until not in seen:
        sys.exit(f"the TUI never showed {until!r}")


def main(binary: str) -> int:
    with tempfile.TemporaryDirectory() as name:
        live, cold = Path(name, "live"), Path(name, "cold")
        for folder in live, cold:
            shutil.copytree(EXAMPLES, folder)
        variables = {**os.environ, "WARPDIAL_CACHE_DIR": f"{name}/cache", "TERM": "xterm-256color"}

        def cold_compile(mark: str) -> float:
            edit(cold, mark)
            start = time.monotonic()
            subprocess.run([binary, "build", cold / "softmax.cu"], env=variables, capture_output=True, check=True)
            return time.monotonic() - start

        cold_compile("zzzzzzzz")
        terminal, child = pty.openpty()
        termios.tcsetwinsize(child, (50, 200))
        edit(live, MARKS[0])
        start = time.monotonic()
        tui = subprocess.Popen([binary, live / "softmax.cu"], env=variables, stdin=child, stdout=child, stderr=child)
        try:
            read(terminal, MARKS[0].encode(), 60)
            first = time.monotonic() - start
            pairs = []
            for mark in MARKS[1:]:
                read(terminal, None, 1)
                start = time.monotonic()
                edit(live, mark)
                read(terminal, mark.encode(), 60)
                warm = time.monotonic() - start
                # Stopped, the TUI starts no background work beside the cold compile.
                tui.send_signal(signal.SIGSTOP)
                read(terminal, None, 3)
                pairs.append((warm, cold_compile(mark)))
                tui.send_signal(signal.SIGCONT)
        finally:
            tui.send_signal(signal.SIGCONT)
            tui.terminate()
    warm, cold_time = (statistics.median(times) for times in zip(*pairs))
    print(f"cold compile {cold_time:.2f} s, first result in the TUI {first:.2f} s, after an edit {warm:.2f} s")
    print(f"edit over cold: {warm / cold_time:.2f} (target: at most 0.5)")
    return int(warm > cold_time / 2)


if __name__ == "__main__":
    sys.exit(main(str(Path(sys.argv[1]).resolve())))
