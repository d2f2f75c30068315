#!/usr/bin/env python3
"""Times `build` beside nvcc, and the TUI's answer to a key beside the bare compilers. Needs no GPU.

    python3 benches/compile.py target/release/warpdial

The two sides of each ratio take turns, and each figure is a median. Exits 1 if a target is missed.
"""

import ctypes
import json
import os
import pty
import re
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parent.parent / "assets/examples"
RUNS = 11
FRAME = 1 / 60
TOGGLES = [("sgemm.cu", "fmad", "off"), ("nbody.cu", "fast_math", "on")]


class Bench:
    def __init__(self, binary: str, work: Path) -> None:
        self.binary, self.work = str(Path(binary).resolve()), work
        shutil.copytree(EXAMPLES, work, dirs_exist_ok=True)
        doctor = json.loads(subprocess.run([self.binary, "doctor", "--json"], capture_output=True, check=True).stdout)
        self.tools = {tool["tool"]: tool["path"] for tool in doctor["tools"]}
        # The effect map would have compiled the toggled option already.
        (work / "config.toml").write_text("effect_map = false\n")
        os.chdir(work)
        os.environ.update(WARPDIAL_TOOLCHAIN=doctor["toolchain"]["path"], WARPDIAL_CONFIG_DIR=str(work))
        os.environ["TERM"] = "xterm-256color"

    def forget(self) -> None:
        """An empty cache, and no unsaved variants."""
        os.environ.update(WARPDIAL_CACHE_DIR=str(self.work / "cache"), WARPDIAL_DATA_DIR=tempfile.mkdtemp(dir=self.work))
        subprocess.run([self.binary, "cache", "clear"], capture_output=True, check=True)

    def build(self, *arguments: str) -> Any:
        command = [self.binary, "build", "--arch=sm_90", "--json", *arguments]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def bare(self, source: str, commands: list[Any]) -> float:
        """Loading NVRTC and compiling, in a fresh process whose start is not counted, and then ptxas."""
        nvrtc, ptxas = (command["args"] for command in commands)
        child = [sys.executable, __file__, "--nvrtc", self.tools["nvrtc"], source, *nvrtc]
        return float(subprocess.run(child, capture_output=True, check=True).stdout) + wall([self.tools["ptxas"], *ptxas])


def bare_nvrtc(library: str, source: str, options: list[str]) -> None:
    text, start = Path(source).read_bytes(), time.perf_counter()
    for builtins in Path(library).parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins), os.RTLD_LAZY)
    nvrtc, program, size = ctypes.CDLL(library, os.RTLD_LAZY), ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, source.encode(), 0, None, None)
    flags = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    assert nvrtc.nvrtcCompileProgram(program, len(options), flags) == 0
    nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size))
    ptx = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetPTX(program, ptx)
    print(time.perf_counter() - start)
    Path("kernel.ptx").write_bytes(ptx.value)


def wall(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


class Tui:
    def __init__(self, bench: Bench, *arguments: str) -> None:
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (44, 160))
        start = time.perf_counter()
        self.process = subprocess.Popen([bench.binary, "--arch=sm_90", *arguments], stdin=slave, stdout=slave)
        os.close(slave)
        self.first_frame = self.until("quit") - start

    def until(self, word: str) -> float:
        """When `word` is next written."""
        seen = b""
        while not re.search(rf"\b{word}\b".encode(), re.sub(rb"\x1b\[[0-9;?]*[a-zA-Z]", b" ", seen)):
            assert select.select([self.master], [], [], 60)[0], f"no {word} in {seen!r}"
            seen += os.read(self.master, 1 << 16)
        return time.perf_counter()

    def rest(self, seconds: float = 1.0) -> None:
        end = time.perf_counter() + seconds
        while select.select([self.master], [], [], max(end - time.perf_counter(), 0))[0]:
            os.read(self.master, 1 << 16)

    def answer(self, key: str, word: str) -> float:
        start = time.perf_counter()
        os.write(self.master, key.encode())
        return self.until(word) - start

    def cpu(self) -> float:
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        ticks = sum(sum(map(int, (task / "stat").read_text().rsplit(")", 1)[1].split()[11:13])) for task in tasks)
        return ticks / os.sysconf("SC_CLK_TCK")

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        os.close(self.master)


def medians(run: Callable[[], list[float]], runs: int = RUNS) -> list[float]:
    return [statistics.median(column) for column in zip(*(run() for _ in range(runs)))]


def report(what: str, ours: float, peer: str, theirs: float, most: float) -> bool:
    ratio = f"{ours / theirs:.2f} of it" if most >= 0.5 and peer != "nvcc" else f"{theirs / ours:.1f} times as fast"
    verdict = "met" if ours / theirs <= most else "MISSED"
    print(f"{what}: {ours * 1e3:.1f} ms; {peer}: {theirs * 1e3:.1f} ms; {ratio}; {verdict}")
    return verdict == "met"


def time_build(bench: Bench) -> list[float]:
    """From an empty cache, and again."""
    bench.forget()
    command = [bench.binary, "build", "sgemm.cu"]
    return [wall(command), wall(command)]


def builds(bench: Bench) -> list[bool]:
    command = [bench.tools["nvcc"], "-cubin", "-arch=sm_90", "-Xptxas", "-v", "sgemm.cu"]
    cold, cached, nvcc = medians(lambda: [*time_build(bench), wall(command)])
    return [report("build, empty cache", cold, "nvcc", nvcc, 1 / 2), report("build, cached", cached, "nvcc", nvcc, 1 / 20)]


def toggled_build(bench: Bench, source: str, option: str, value: str) -> Any:
    base, toggled = (bench.build(source, "--no-project", *more) for more in [[], ["-s", f"{option}={value}"]])
    counts = [build["kernels"][0]["instructions"] for build in (base, toggled)]
    assert counts[0] != counts[1], "the count is what tells the new figures from the old"
    return toggled


def time_toggle(bench: Bench, source: str, option: str, toggled: Any) -> list[float]:
    """The first frame, a key to new figures, and a key to figures seen before."""
    count = str(toggled["kernels"][0]["instructions"])
    bench.forget()
    tui = Tui(bench, source, "--no-project")
    # Under the Log tab, only the table shows the count.
    tui.answer(f"8/{option}\r", "Commands")
    tui.rest()
    new = tui.answer(" ", count)
    tui.rest()
    tui.answer("u", "base")
    tui.rest(0.2)
    seen = tui.answer(" ", count)
    tui.close()
    return [tui.first_frame, new, seen]


def toggles(bench: Bench, source: str, option: str, value: str) -> list[bool]:
    toggled = toggled_build(bench, source, option, value)
    first, new, seen, bare = medians(
        lambda: [*time_toggle(bench, source, option, toggled), bench.bare(source, toggled["commands"])], 7
    )
    print(f"{source}, first frame: {first * 1e3:.1f} ms")
    return [
        report(f"{source}, key to new figures", new, "bare NVRTC and ptxas", bare, 1.2),
        report(f"{source}, key to known figures", seen, "a frame", FRAME, 1),
    ]


def time_edit(bench: Bench) -> list[float]:
    """From a save to new figures, a cold build of that file, and the share of a core that the idle TUI uses."""
    original = (EXAMPLES / "softmax.cu").read_text()
    bench.forget()
    Path("softmax.cu").write_text(original)
    cold = wall([bench.binary, "build", "--arch=sm_90", "softmax.cu"])
    tui = Tui(bench, "softmax.cu")
    tui.answer("8", "Commands")
    tui.rest(2 * cold)
    start = time.perf_counter()
    Path("softmax.cu").write_text(original.replace("float total = 0.0f;", "float total = 1.0f; int spare;"))
    again = tui.until("spare") - start
    tui.rest()
    before = tui.cpu()
    tui.rest(3)
    idle = (tui.cpu() - before) / 3
    tui.close()
    return [again, cold, idle]


def edits(bench: Bench) -> list[bool]:
    again, cold, idle = medians(lambda: time_edit(bench), 3)
    print(f"idle: {idle:.1%} of a core")
    return [report("save to new figures, softmax.cu", again, "a cold build", cold, 0.5)]


def main() -> int:
    if sys.argv[1] == "--nvrtc":
        bare_nvrtc(sys.argv[2], sys.argv[3], sys.argv[4:])
        return 0
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(sys.argv[1], Path(work))
        met = builds(bench)
        for toggle in TOGGLES:
            met += toggles(bench, *toggle)
        return 0 if all(met + edits(bench)) else 1


if __name__ == "__main__":
    sys.exit(main())
