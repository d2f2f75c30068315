#!/usr/bin/env python3
"""Holds `--via` and `tune --shard` to a plain local run on a real GPU.

    python3 benches/remote.py target/release/warpdial [links] [sweeps] [shards] [merge]

Exits 1 if a target is missed.
"""

import copy
import json
import os
import queue
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES, CASES = ROOT / "assets/examples", ROOT / "tests/cases"
SGEMM = EXAMPLES / "sgemm.cu"
COMPARISONS = [
    EXAMPLES / "nbody.cu",
    SGEMM,
    EXAMPLES / "saxpy.cu",
    CASES / "transpose.warpdial.toml",
    CASES / "one_percent.warpdial.toml",
]
DELAY = "--as-delay"
ROUND_TRIP_S = 0.05
RUNS = 5
SHARDS = 4
MERGED_ROWS = 100_000

Json = dict[str, Any]


@dataclass
class Outcome:
    json: Json
    wall_s: float
    cpu_s: float


class Warpdial:
    """Runs the binary with folders of its own."""

    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.prompt_prefix = shlex.join(["env", f"WARPDIAL_CACHE_DIR={folder / 'far'}"])
        self.slow_prefix = f"{shlex.join([sys.executable, __file__, DELAY])} {self.prompt_prefix}"

    def __call__(self, *arguments: str | Path, cache: str = "cache") -> Outcome:
        folders = {"WARPDIAL_CACHE_DIR": str(self.folder / cache), "WARPDIAL_DATA_DIR": str(self.folder / "data")}
        cpu_before, started = children_cpu_s(), time.perf_counter()
        done = subprocess.run(
            [self.binary, *arguments, "--json"], env=os.environ | folders, capture_output=True, check=False
        )
        wall_s = time.perf_counter() - started
        result = json.loads(done.stdout)
        if not result["ok"]:
            sys.exit(json.dumps(result["diagnostics"], indent=1))
        return Outcome(result, wall_s, children_cpu_s() - cpu_before)

    def entries(self, cache: str, stage: str) -> int:
        return len(list((self.folder / cache / "entries" / stage).iterdir()))


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def be_delay(command: list[str]) -> None:
    """A command prefix that holds all data back by half of the round trip, each way."""
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert child.stdin and child.stdout

    def carry(source: int, sink: int) -> None:
        under_way: queue.Queue[tuple[float, bytes]] = queue.Queue()

        def read() -> None:
            while True:
                data = os.read(source, 1 << 20)
                under_way.put((time.perf_counter() + ROUND_TRIP_S / 2, data))
                if not data:
                    return

        threading.Thread(target=read, daemon=True).start()
        with open(sink, "wb") as stream:
            while True:
                due, data = under_way.get()
                time.sleep(max(0, due - time.perf_counter()))
                if not data:
                    return
                stream.write(data)
                stream.flush()

    to_child = os.dup(child.stdin.fileno())
    child.stdin.close()
    threading.Thread(target=carry, args=(0, to_child), daemon=True).start()
    carry(child.stdout.fileno(), 1)
    os._exit(child.wait())


def in_turns(warpdial: Warpdial, file: Path, prefixes: list[str]) -> list[list[Outcome]]:
    """The runs of `bench` for each prefix, after one that fills the caches."""
    turns = [[warpdial("bench", file, "--via", prefix) for prefix in prefixes] for _ in range(RUNS + 1)]
    return [list(runs) for runs in zip(*turns[1:], strict=True)]


def medians(runs: list[Outcome], field: str) -> list[float]:
    by_variant = zip(*[run.json["variants"] for run in runs], strict=True)
    return [statistics.median(variant[field]["median"] for variant in results) for results in by_variant]


def worst_percent(ours: list[float], local: list[float]) -> float:
    return max(abs(a / b - 1) for a, b in zip(ours, local, strict=True)) * 100


def links(warpdial: Warpdial) -> bool:
    print("file, variants: worst difference of a ratio and of a time from the local run, and the wall time")
    is_met = True
    many = warpdial.folder / "many.warpdial.toml"
    caps = "".join(f"\n[variants.cap{cap}]\nptxas.max_registers = {cap}\n" for cap in range(32, 76, 4))
    many.write_text((EXAMPLES / "sgemm.warpdial.toml").read_text() + caps)
    shutil.copy(SGEMM, warpdial.folder)
    for file in [*COMPARISONS, many]:
        local, again, prompt, slow = in_turns(
            warpdial, file, ["local", "local", warpdial.prompt_prefix, warpdial.slow_prefix]
        )
        local_s = statistics.median(run.wall_s for run in local)
        print(f"{file.name}, {len(local[0].json['variants'])}: local {local_s:.2f} s")
        for name, runs in [("local again", again), ("prefix", prompt), ("50 ms", slow)]:
            ratio, time_us = (worst_percent(medians(runs, it), medians(local, it)) for it in ["ratio", "time_us"])
            longer_s = statistics.median(run.wall_s for run in runs) - local_s
            print(f"  {name:12} ratio {ratio:.2f}%  time {time_us:.2f}%  {longer_s:+.2f} s")
            is_met &= ratio <= 1 and longer_s <= 1
    return is_met


def describe(name: str, run: Outcome) -> float:
    best = next(row for row in run.json["variants"] if row["name"] == run.json["best"])
    print(f"  {name:12} {run.wall_s:5.1f} s  ratio {best['ratio']['median']:.4f}  {best['name']}")
    return float(best["ratio"]["median"])


def sweeps(warpdial: Warpdial) -> bool:
    print("tune sgemm.cu from an empty cache: the wall time and the winner")
    ways = {"local": ["--via", "local"], "prefix": ["--via", warpdial.prompt_prefix]}
    ways["50 ms"] = ["--via", warpdial.slow_prefix]
    ways["two workers"] = ways["local"] + ways["prefix"]
    ratios = [describe(name, warpdial("tune", SGEMM, *flags, cache=name)) for name, flags in ways.items()]
    return worst_percent(ratios[1:3], [ratios[0]] * 2) <= 1


def facts(sweep: Json) -> Json:
    """All of each row that no clock has a part in."""
    fields = ["settings", "status", "kernel", "same_as", "ranked", "pareto", "outputs", "front_end", "arch"]
    return {row["name"]: [row[field] for field in fields] for row in sweep["variants"]}


def run_shards(warpdial: Warpdial, name: str, *flags: str) -> tuple[list[Outcome], list[Path]]:
    """Each has a cache of its own, which is empty if `name` is new."""
    files = [warpdial.folder / f"{index}.json" for index in range(1, SHARDS + 1)]
    runs = []
    for index, file in enumerate(files, 1):
        runs.append(warpdial("tune", SGEMM, *flags, "--shard", f"{index}/{SHARDS}", "-o", file, cache=f"{name}-{index}"))
    return runs, files


def shards(warpdial: Warpdial) -> bool:
    print(f"sgemm.cu in {SHARDS} shards that share no cache, beside one sweep")
    whole = warpdial("tune", SGEMM, "--no-run", cache="whole")
    runs, files = run_shards(warpdial, "untimed", "--no-run")
    work = sum(run.cpu_s for run in runs) / whole.cpu_s
    for stage in ["ptx", "cubin"]:
        counts = [warpdial.entries(f"untimed-{index}", stage) for index in range(1, SHARDS + 1)]
        print(f"  runs that made a {stage}: {sum(counts)} {counts}, beside {warpdial.entries('whole', stage)}")
    rows = warpdial("results", *files, "--merge").json["variants"]
    is_same = [{key: it for key, it in row.items() if key != "launch_key"} for row in rows] == whole.json["variants"]
    print(f"  --no-run: {work:.3f} of its {whole.cpu_s:.1f} s of CPU; equal rows in equal order: {is_same}")

    whole = warpdial("tune", SGEMM, "--fresh", cache="whole")
    _, files = run_shards(warpdial, "timed")
    merged = warpdial.folder / "merged.json"
    warpdial("results", *files, "--merge", "-o", merged)
    final = warpdial("tune", SGEMM, "--final", merged, cache="final")
    has_same_facts = facts(final.json) == facts(whole.json)
    times = [{row["name"]: row["time_us"] for row in run.json["variants"] if row["time_us"]} for run in [final, whole]]
    gaps = sorted(abs(times[0][name]["median"] / own["median"] - 1) * 100 for name, own in times[1].items())
    print(f"  timed: equal but for the times: {has_same_facts}; those differ by {statistics.median(gaps):.2f}%", end="")
    print(f" in the median and {gaps[-1]:.2f}% at most")
    winners = [describe("one sweep", whole), describe("the final", final)]
    return work <= 1.1 and is_same and has_same_facts and worst_percent(winners[:1], winners[1:]) <= 1


def merge(warpdial: Warpdial) -> bool:
    """The rows are those of real shards, repeated along a further axis as if each had code of its own."""
    _, files = run_shards(warpdial, "timed")
    repeats = -(-MERGED_ROWS // json.loads(files[0].read_text())["combinations"])
    for file in files:
        shard = json.loads(file.read_text())
        base, *own = shard["variants"]
        shard["axes"].append({"key": "define.REPEAT", "values": list(range(repeats))})
        shard["combinations"] *= repeats
        shard["shard"]["combinations"] *= repeats
        shard["variants"] = [base]
        for repeat in range(repeats):
            for row in map(copy.copy, own):
                row["name"] += f" REPEAT={repeat}"
                row["settings"] = row["settings"] | {"define.REPEAT": repeat}
                if "launch_key" in row:
                    row["launch_key"] = f"{repeat:08x}{row['launch_key'][8:]}"
                shard["variants"].append(row)
        file.write_text(json.dumps(shard, indent=2))
    started = time.perf_counter()
    for file in files:
        json.loads(file.read_text())
    python_s = time.perf_counter() - started
    merged = warpdial("results", *files, "--merge")
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print(f"merging {len(merged.json['variants'])} rows of {megabytes:.0f} MB, saving and printing them as JSON:")
    print(f"  {merged.wall_s:.1f} s, beside {python_s:.1f} s for Python to read the files")
    print(f"  opening the saved merge: {warpdial('results').wall_s:.1f} s")
    return merged.wall_s < 10


def main() -> None:
    if sys.argv[1:2] == [DELAY]:
        be_delay(sys.argv[2:])
    parts: dict[str, Callable[[Warpdial], bool]] = {"links": links, "sweeps": sweeps, "shards": shards, "merge": merge}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        warpdial = Warpdial(str(Path(sys.argv[1]).resolve()), Path(folder))
        missed = [name for name in sys.argv[2:] or parts if not parts[name](warpdial)]
    if missed:
        sys.exit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
