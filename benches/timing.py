#!/usr/bin/env python3
"""Shows on a real GPU that warpdial's timings can be trusted, with NVBench beside it.

    python3 benches/timing.py target/release/warpdial [accuracy] [self-check] [one-percent] [faults]

`accuracy` needs `pip install cuda-bench cupy-cuda13x`. Exits 1 if a target is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES, CASES = ROOT / "assets/examples", ROOT / "tests/cases"
POWERS = [16, 20, 22, 26]
PEER = "--as-nvbench"

Json = dict[str, Any]


class Bench:
    """Runs `warpdial bench`, with a cache that starts empty."""

    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        # The driver's own cache too: it compiles warpdial's checking kernels on first use.
        self.environment = os.environ | {
            "WARPDIAL_CACHE_DIR": str(folder / "cache"),
            "CUDA_CACHE_PATH": str(folder / "driver"),
        }

    def __call__(self, file: Path, *flags: str) -> Json:
        command = [self.binary, "bench", "--json", str(file), *flags]
        result = json.loads(subprocess.run(command, env=self.environment, stdout=subprocess.PIPE, check=False).stdout)
        if not result.get("gpu"):
            sys.exit(result["diagnostics"][0]["message"])
        return result


def be_nvbench(flags: list[str]) -> None:
    """The peer's process: NVBench with its defaults."""
    import cupy
    import numpy
    from cuda import bench

    kernel = cupy.RawKernel((EXAMPLES / "saxpy.cu").read_text(), "saxpy")

    def saxpy(state: bench.State) -> None:
        n = state.get_int64("n")
        random = numpy.random.default_rng(0)
        x, y = [cupy.asarray(random.random(n, dtype=numpy.float32)) for _ in "xy"]
        kernel.compile()
        cupy.cuda.runtime.deviceSynchronize()
        stream = cupy.cuda.ExternalStream(state.get_stream().addressof())
        arguments = (numpy.float32(0.001), x, y, numpy.int32(n))
        state.exec(lambda _: kernel((-(-n // 256),), (256,), arguments, stream=stream))

    bench.register(saxpy).add_int64_power_of_two_axis("n", POWERS)
    bench.run_all_benchmarks([sys.argv[0], *flags])


def accuracy(bench: Bench) -> bool:
    """Cold times of saxpy within 5% of NVBench's, in a fifth of its wall time."""
    report = bench.folder / "nvbench.json"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-Wignore", __file__, PEER, "--json", str(report)], stdout=subprocess.DEVNULL, check=True)
    halfway = time.perf_counter()
    ours = [bench(EXAMPLES / "saxpy.cu", "-s", f"param.n={1 << power}") for power in POWERS]
    our_wall, peer_wall = time.perf_counter() - halfway, halfway - started

    print(f"{ours[0]['gpu']['name']}, driver {ours[0]['gpu']['driver']}")
    close = True
    for power, result, state in zip(POWERS, ours, json.loads(report.read_text())["benchmarks"][0]["states"]):
        summaries = {summary["tag"]: summary["data"] for summary in state["summaries"]}
        peer = float(summaries["nv/cold/time/gpu/median"][0]["value"]) * 1e6
        own = result["variants"][0]["time_us"]["median"]
        close &= abs(own / peer - 1) <= 0.05
        print(f"n = 2^{power}: warpdial {own:.2f} µs, NVBench {peer:.2f} µs, {own / peer - 1:+.1%}")
    print(f"wall time: warpdial {our_wall:.2f} s, NVBench {peer_wall:.2f} s, {peer_wall / our_wall:.1f}× less")
    return close and our_wall <= peer_wall / 5


def verdicts(result: Json) -> Counter[str]:
    return Counter(run["variants"][1]["verdict"] for run in result["runs"])


def self_check(bench: Bench) -> bool:
    """At most 2 of 200 comparisons of a cubin with itself find a difference."""
    met = True
    for file in (EXAMPLES / "sgemm.cu", CASES / "one_percent.cu"):
        result = bench(file, "--self-check", "--repeat", "200")
        counts, sampling = verdicts(result), sum(run["sampling_s"] for run in result["runs"]) / 200
        print(f"{file.name}: {dict(counts)}, {sampling:.3f} s of sampling each")
        met &= counts["faster"] + counts["slower"] <= 2
    return met


def one_percent(bench: Bench) -> bool:
    """A kernel that is 1% longer is `slower` in 19 of 20 runs, each with under a second of sampling."""
    result = bench(CASES / "one_percent.cu", "--repeat", "20")
    ratios = [run["variants"][1]["ratio"]["median"] for run in result["runs"]]
    longest = max(run["sampling_s"] for run in result["runs"])
    print(f"{dict(verdicts(result))}, ratios {min(ratios):.4f} to {max(ratios):.4f}, sampling at most {longest:.3f} s")
    return verdicts(result)["slower"] >= 19 and longest < 1


def faults(bench: Bench) -> bool:
    """Each way to go wrong gets its status, and the run goes on."""
    statuses = {variant["name"]: variant["status"] for variant in bench(CASES / "faults.cu")["variants"]}
    print(statuses)
    wrong = dict.fromkeys(["half-written", "one-wrong", "past-the-end"], "wrong")
    return statuses == {"base": "ok", "right": "ok", "traps": "failed", "too-slow": "timeout"} | wrong


PARTS: dict[str, Callable[[Bench], bool]] = {
    "accuracy": accuracy,
    "self-check": self_check,
    "one-percent": one_percent,
    "faults": faults,
}


def main(binary: str, names: list[str]) -> int:
    missed = 0
    for name in names or PARTS:
        print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            met = PARTS[name](Bench(binary, Path(folder)))
        print("met" if met else "MISSED", flush=True)
        missed += not met
    return min(missed, 1)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [first, *rest] if first == PEER:
            be_nvbench(rest)
        case [binary, *names] if set(names) <= set(PARTS):
            sys.exit(main(binary, names))
        case _:
            sys.exit(__doc__)
