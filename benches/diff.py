#!/usr/bin/env python3
"""Shows that the diff is short and quick, beside plain `diff` and nvdisasm. Needs no GPU.

    python3 benches/diff.py target/release/warpdial [rows] [speed] [frames]

Assembling the largest kernel takes minutes; set WARPDIAL_CACHE_DIR to keep it. Exits 1 if a target is missed.
"""

import json
import os
import pty
import random
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RUNS = 3
KEYS = 200
# Each frame ends by hiding the cursor.
END_OF_FRAME = b"\x1b[?25l"
SIZES = [20_000, 200_000]
# Two register caps, both low enough to make ptxas allocate and schedule anew.
CAPS = [64, 40]
SUMS = 24


def kernel(instructions: int) -> str:
    """PTX with about this many instructions: loops of loads and arithmetic, with stores between them."""
    choose = random.Random(1)
    body = [f"mov.f32 %s{i}, 0f00000000;" for i in range(SUMS)]
    for stage in range(instructions // 100):
        body += [f"mov.u32 %k, {stage % 7};", f"L{stage}:", '.pragma "nounroll";', "mad.wide.u32 %at, %k, 512, %base;"]
        body += [f"ld.global.f32 %v{i}, [%at+{4 * choose.randrange(4096)}];" for i in range(12)]
        for _ in range(82):
            total, x, y = choose.randrange(SUMS), choose.randrange(12), choose.randrange(12)
            body.append(f"fma.rn.f32 %s{total}, %v{x}, %v{y}, %s{total};")
        body += ["add.u32 %k, %k, 1;", "setp.lt.u32 %more, %k, %n;", f"@%more bra L{stage};"]
        body.append(f"st.global.f32 [%base+{4 * stage}], %s{stage % SUMS};")
    body += [f"st.global.f32 [%base+{-4 * (i + 1)}], %s{i};" for i in range(SUMS)]
    head = [
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry long(.param .u64 data, .param .u32 n)\n{",
        f".reg .f32 %s<{SUMS}>, %v<12>; .reg .u32 %k, %n; .reg .u64 %base, %at; .reg .pred %more;",
        "ld.param.u64 %base, [data]; ld.param.u32 %n, [n]; mov.u32 %k, %tid.x; mad.wide.u32 %base, %k, 4, %base;",
    ]
    return "\n".join([*head, *body, "ret;", "}", ""])


def seconds(command: list[Any]) -> float:
    """The median wall time, with the output thrown away."""
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Bench:
    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = str(Path(binary).resolve()), folder
        os.environ.setdefault("WARPDIAL_CACHE_DIR", str(folder / "cache"))
        root = Path(self.json("toolchain", "install")["path"])
        os.environ["WARPDIAL_TOOLCHAIN"] = str(root)
        self.nvdisasm = root / "bin/nvdisasm"

    def json(self, *words: Any) -> dict[str, Any]:
        return json.loads(subprocess.run([self.binary, *words, "--json"], stdout=subprocess.PIPE, check=True).stdout)

    def cubin(self, name: str, *words: Any) -> Path:
        path = self.folder / f"{name}.cubin"
        self.json("build", "--arch", "sm_90", "--timeout", "3600", "-o", path, *words)
        return path

    def long_cubins(self, instructions: int) -> list[Path]:
        source = self.folder / f"long{instructions}.ptx"
        source.write_text(kernel(instructions))
        return [self.cubin(f"{source.stem}-{cap}", source, "-s", f"max_registers={cap}") for cap in CAPS]

    def rows(self) -> bool:
        wide = [ROOT / "assets/examples/sgemm.cu", "--variant", "wide"]
        cubins = [self.cubin("wide", *wide), self.cubin("capped", *wide, "-s", "ptxas.max_registers=168")]
        texts = [cubin.with_suffix(".sass") for cubin in cubins]
        for cubin, text in zip(cubins, texts):
            text.write_bytes(subprocess.run([self.nvdisasm, "-c", cubin], stdout=subprocess.PIPE, check=True).stdout)
        lines = subprocess.run(["diff", *texts], stdout=subprocess.PIPE, text=True, check=False).stdout.splitlines()
        plain, own = sum(line[:1] in "<>" for line in lines), self.json("diff", *cubins)["rows_changed"]
        print(f"sgemm wide under a cap of 168: plain diff {plain} lines, warpdial {own} rows (target: a tenth)")
        return own * 10 <= plain

    def speed(self) -> bool:
        """The whole command, from the cached disassembly to the printed rows, against nvdisasm on one side."""
        times = []
        for instructions in SIZES:
            cubins = self.long_cubins(instructions)
            found = self.json("diff", *cubins, "--summary", "--timeout", "3600")
            own, peer = seconds([self.binary, "diff", *cubins]), seconds([self.nvdisasm, "-c", cubins[0]])
            sizes = " and ".join(str(found[side]["kernel"]["instructions"]) for side in "ab")
            print(f"{sizes} instructions, {found['rows_changed']} rows to read:", end=" ")
            print(f"warpdial {own:.3f} s, nvdisasm {peer:.3f} s, ratio {own / peer:.2f}")
            times.append((own, peer))
        growth = times[1][0] / times[0][0]
        print(f"ten times the size costs {growth:.1f} times as much (target: at most 20)")
        return times[0][0] < times[0][1] and growth <= 20

    def open_sass(self, instructions: int) -> tuple[subprocess.Popen[bytes], int]:
        """The TUI on a 200 by 50 terminal, with the SASS in focus."""
        main, child = pty.openpty()
        termios.tcsetwinsize(child, (50, 200))
        environment = os.environ | {"TERM": "xterm-256color", "WARPDIAL_DATA_DIR": str(self.folder / "data")}
        command = [self.binary, self.long_cubins(instructions)[0]]
        tui = subprocess.Popen(command, stdin=child, stdout=child, env=environment, start_new_session=True)
        read_until(main, b"Opcodes")
        os.write(main, b"\t\t2")
        read_until(main, b"LDC")
        return tui, main

    def frames(self) -> bool:
        """From a key that scrolls the SASS by a page to the end of the frame, for both lengths in turn."""
        tuis = [self.open_sass(instructions) for instructions in SIZES]
        times = [[page_down(terminal) for _, terminal in tuis] for _ in range(KEYS)]
        for tui, _ in tuis:
            tui.terminate()
            tui.wait()
        short, long = (statistics.median(column) * 1000 for column in zip(*times))
        print(f"a frame: {short:.2f} ms, and {long:.2f} ms at ten times the length, ratio {long / short:.2f}")
        return long < 1.5 * short


def page_down(terminal: int) -> float:
    while select.select([terminal], [], [], 0.02)[0]:
        os.read(terminal, 1 << 16)
    start = time.perf_counter()
    os.write(terminal, b"\x1b[6~")
    # Only a frame that shows new instructions counts.
    if END_OF_FRAME not in read_until(terminal, b"R"):
        read_until(terminal, END_OF_FRAME)
    return time.perf_counter() - start


def read_until(terminal: int, text: bytes) -> bytes:
    seen = b""
    while text not in seen:
        if not select.select([terminal], [], [], 40)[0]:
            sys.exit(f"the TUI never showed {text!r}")
        seen += os.read(terminal, 1 << 16)
    return seen[seen.index(text) :]


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(sys.argv[1], Path(folder))
        parts = {"rows": bench.rows, "speed": bench.speed, "frames": bench.frames}
        met = [parts[name]() for name in sys.argv[2:] or parts]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
