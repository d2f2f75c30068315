#!/usr/bin/env python3
"""Times work on one kernel of a large file beside the bare tools, and checks that the code is theirs. Needs no GPU.

    python3 benches/one_kernel.py target/release/warpdial PART 'FILE.cu [NVCC_FLAG]...'...

`assemble`  An option of the assembler on five kernels of each file, beside ptxas on the whole file.
`front`     A toggle and a save in the TUI, up to the first figures, beside `nvcc -cubin`.
`previews`  Whether the TUI's preview of a toggle has the code that the whole file then gives.

Paths in the flags must be absolute. Exits 1 if any code differs.
"""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from compile import Bench, Tui, wall

CAPS = [40, 56, 72, 96, 128]
LONGEST_WAIT = 600
READY, PREVIEW_READY = "a build is ready", "a preview is ready"
ALONE = "of the file's"
CONFIRMED, REFUTED = "gives the code of its preview", "gives other code"


class Source:
    """A copy of one file that may be edited, with the flags that build it."""

    def __init__(self, bench: Bench, original: Path, flags: list[str]) -> None:
        self.bench, self.name = bench, original.name
        self.flags = ["-arch=sm_90", f"-I{original.parent}", *flags]
        shutil.copy(original, self.name)
        # An example of the same name has one.
        Path(self.name).with_suffix(".warpdial.toml").unlink(missing_ok=True)
        self.arguments = [self.name, "--nvcc-line", shlex.join(["nvcc", *self.flags, self.name])]
        bench.forget()

    def build(self, *more: str) -> Any:
        return self.bench.build(*self.arguments, *more)

    def assembles_alone(self, symbol: str) -> bool:
        command = [self.bench.binary, "-v", "build", "--arch=sm_90", *self.arguments, "-k", symbol]
        return ALONE in subprocess.run(command, capture_output=True, check=True, text=True).stderr

    def nvcc(self, *more: str) -> float:
        return wall([self.bench.tools["nvcc"], "-cubin", *self.flags, *more, self.name])


class LoggedTui:
    """A TUI whose log says when a result has reached the screen."""

    def __init__(self, source: Source) -> None:
        # The log calls a failed build ready too.
        source.build()
        self.log = Path(os.environ["WARPDIAL_CACHE_DIR"]) / "tui.log"
        self.log.unlink(missing_ok=True)
        self.tui, self.seen = Tui(source.bench, "-v", *source.arguments), ""
        self.until(READY)
        self.tui.rest(3)

    def until(self, *lines: str) -> float:
        """When one of `lines` is next logged."""
        deadline = time.perf_counter() + LONGEST_WAIT
        while not any(line in self.log.read_text()[len(self.seen) :] for line in lines):
            assert time.perf_counter() < deadline, f"none of {lines} in {self.log.read_text()}"
            self.tui.rest(0.01)
        return time.perf_counter()

    def answer(self, change: Callable[[], object]) -> tuple[float, float, str]:
        """The time to the first figures and to the confirmed ones, and what was logged meanwhile."""
        self.seen, start = self.log.read_text(), time.perf_counter()
        change()
        first, last = self.until(READY, PREVIEW_READY), self.until(READY)
        self.tui.rest(3)
        return first - start, last - start, self.log.read_text()[len(self.seen) :]

    def toggle(self) -> tuple[float, float, str]:
        return self.answer(lambda: os.write(self.tui.master, b"sfmad=off\r"))


def assemble(source: Source) -> bool:
    symbols = [kernel["symbol"] for kernel in source.build("--emit=ptx", "-o", "whole.ptx")["kernels"]]
    if not source.assembles_alone(symbols[0]):
        print(f"{source.name}, {len(symbols)} kernels: assembled whole")
        return True
    ours, theirs, equal = [], [], 0
    for index, cap in enumerate(CAPS):
        symbol, setting = symbols[index * len(symbols) // len(CAPS)], f"ptxas.max_registers={cap}"
        start = time.perf_counter()
        (alone,) = source.build("-k", symbol, "-s", setting)["kernels"]
        ours.append(time.perf_counter() - start)
        theirs.append(wall([source.bench.tools["ptxas"], "-arch=sm_90", f"-maxrregcount={cap}", "whole.ptx"]))
        equal += alone in source.build("-s", setting)["kernels"]
    one, whole = statistics.median(ours), statistics.median(theirs)
    print(f"{source.name}, {len(symbols)} kernels: {one:.2f} s; ptxas {whole:.2f} s; {whole / one:.1f}x", end="; ")
    print(f"{equal} of {len(CAPS)} have the whole file's code and figures")
    return equal == len(CAPS)


def front(source: Source) -> bool:
    def save() -> None:
        with open(source.name, "a") as file:
            file.write("// edited\n")

    tui = LoggedTui(source)
    # The first preview of a file also finds out how to name its kernels.
    answers = {"first save": tui.answer(save), "save": tui.answer(save), "toggle": tui.toggle()}
    tui.tui.close()
    plain, unfused = source.nvcc(), source.nvcc("-fmad=false")
    for name, (first, last, _) in answers.items():
        nvcc = unfused if name == "toggle" else plain
        print(f"{source.name}, {name}: {first:.2f} s, confirmed at {last:.2f} s; nvcc {nvcc:.2f} s; {nvcc / first:.1f}x")
    return not any(REFUTED in log for _, _, log in answers.values())


def previews(source: Source) -> bool:
    os.environ["WARPDIAL_PREVIEW_MS"] = "1"
    tui = LoggedTui(source)
    _, _, log = tui.toggle()
    tui.tui.close()
    print(f"{source.name}: {'OTHER CODE' if REFUTED in log else 'the same code' if CONFIRMED in log else 'no preview'}")
    return REFUTED not in log


def main() -> None:
    parts = {part.__name__: part for part in (assemble, front, previews)}
    if len(sys.argv) < 4 or sys.argv[2] not in parts:
        sys.exit(__doc__)
    lines = [shlex.split(line) for line in sys.argv[3:]]
    files = [(Path(file).resolve(), flags) for file, *flags in lines]
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(sys.argv[1], Path(work))
        results = [parts[sys.argv[2]](Source(bench, file, flags)) for file, flags in files]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
