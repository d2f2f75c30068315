#!/usr/bin/env python3
"""Times `scan` and the diff of two libraries beside cuobjdump and nvcc, which must be on the PATH. Needs no GPU.

    python3 benches/scan.py target/release/warpdial library libcurand.so.10
    python3 benches/scan.py target/release/warpdial memory LARGE.so
    python3 benches/scan.py target/release/warpdial diff OLD.so NEW.so
    python3 benches/scan.py target/release/warpdial project build/compile_commands.json

All is for sm_90, and warpdial starts each run with an empty cache. Exits 1 if a target is missed.
"""

import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ARCH = "sm_90"
RUNS = 11
# From sm_90 on, cuobjdump counts the shared memory that the system reserves.
RESERVED_SHARED = 1024
MOST_PRIVATE_MB = 300


def wall(command: list[str], folder: str | None = None) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def cold(command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["WARPDIAL_CACHE_DIR"] = cache
        return wall(command)


def output(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def report(what: str, ours: float, peer: str, theirs: float, most: float) -> bool:
    print(f"{what}: {ours:.3f} s; {peer}: {theirs:.3f} s; ratio {ours / theirs:.3f}, of at most {most}")
    return ours / theirs <= most


def library(warpdial: str, path: str) -> bool:
    scan, peer = [warpdial, "scan", path, "--arch", ARCH], ["cuobjdump", "-res-usage", "-arch", ARCH, path]
    ours: Counter[tuple[str, int, int, int]] = Counter()
    for kernel in json.loads(output([*scan, "--json"]))["kernels"]:
        ours[kernel["symbol"], kernel["registers"], kernel["stack_bytes"], kernel["shared_bytes"]] += 1
    theirs: Counter[tuple[str, int, int, int]] = Counter()
    for symbol, registers, stack, shared in re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)", output(peer)):
        # cuobjdump lists device functions too, with no registers.
        if registers != "0":
            theirs[symbol, int(registers), int(stack), max(int(shared) - RESERVED_SHARED, 0)] += 1
    print(f"registers, stack and shared memory agree for {(ours & theirs).total()} of {theirs.total()} kernels")
    turns = [(cold(scan), wall(peer)) for _ in range(RUNS)]
    our_time, their_time = (statistics.median(side) for side in zip(*turns, strict=True))
    return report("scan", our_time, "cuobjdump -res-usage", their_time, 1) and ours == theirs


def memory(warpdial: str, path: str) -> bool:
    """Reads the private memory each millisecond. The resident size counts the file's mapped pages too."""
    scan = subprocess.Popen([warpdial, "scan", path, "--arch", ARCH, "--json"], stdout=subprocess.DEVNULL)
    peaks = {"RssAnon": 0.0, "VmHWM": 0.0}
    while scan.poll() is None:
        for name, size in re.findall(r"(RssAnon|VmHWM):\s+(\d+) kB", Path(f"/proc/{scan.pid}/status").read_text()):
            peaks[name] = max(peaks[name], int(size) * 1024 / 1e6)
        time.sleep(0.001)
    private, resident = peaks.values()
    print(f"scan of {Path(path).stat().st_size / 1e6:.0f} MB: at most {private:.0f} MB private, {resident:.0f} MB resident")
    return scan.returncode == 0 and private < MOST_PRIVATE_MB


def diff(warpdial: str, old: str, new: str) -> bool:
    command = [warpdial, "diff", old, new, "--arch", ARCH]
    ours = statistics.median(cold(command) for _ in range(3))
    print(Counter(kernel["verdict"] for kernel in json.loads(output([*command, "--json"]))["kernels"]))
    theirs = sum(wall(["cuobjdump", "-sass", "-arch", ARCH, path]) for path in (old, new))
    return report("diff", ours, "cuobjdump -sass of both", theirs, 0.1)


def as_cubin(entry: dict[str, str]) -> float:
    """Runs a command of the database with -cubin in place of -c, and writes nothing."""
    words = shlex.split(entry["command"])
    words[words.index("-c")] = "-cubin"
    words[words.index("-o") + 1] = os.devnull
    return wall(words, entry["directory"])


def project(warpdial: str, database: str) -> bool:
    entries = [entry for entry in json.loads(Path(database).read_text()) if entry["file"].endswith(".cu")]
    start = time.perf_counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(as_cubin, entries))
    theirs = time.perf_counter() - start
    ours = cold([warpdial, "scan", database, "--arch", ARCH, "--no-objects", "--trust"])
    return report(f"scan of {len(entries)} sources", ours, "nvcc -cubin", theirs, 1.1)


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    warpdial, what, *paths = sys.argv[1:]
    benchmark = {"library": library, "memory": memory, "diff": diff, "project": project}[what]
    sys.exit(0 if benchmark(warpdial, *paths) else 1)


if __name__ == "__main__":
    main()
