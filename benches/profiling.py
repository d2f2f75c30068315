#!/usr/bin/env python3
"""Holds `warpdial profile` to Nsight Compute, in figures and in time. Needs a GPU, `ncu`, and access to the counters.

    python3 benches/profiling.py target/release/warpdial [PART]... [--with FILE]... -- PROGRAM [ARG]...

The parts are `agreement`, `findings` and `speed`, which all run by default, and `fixtures`, which writes the tests' profiles.
The hottest kernel of PROGRAM is recorded, and joins the examples in `agreement`, as does each project or recording FILE.
Nsight Compute collects only its SourceCounters section, and leaves the clocks alone. Exits 1 if a target is missed.
"""

import argparse
import csv
import io
import json
import os
import re
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from compile import Bench, Tui, wall

Json = dict[str, Any]

CASES = Path(__file__).resolve().parent.parent / "tests/cases"
NCU = ["ncu", "--clock-control=none", "--section=SourceCounters", "--force-overwrite", "--export=report"]
RUNS = 3
MOST_POINTS = 5.0
COUNTS = {
    "executed": "Instructions Executed",
    "thread_executed": "Thread Instructions Executed",
    "sectors": "L2 Theoretical Sectors Global",
    "ideal_sectors": "L2 Theoretical Sectors Global Ideal",
    "wavefronts": "L1 Wavefronts Shared",
    "ideal_wavefronts": "L1 Wavefronts Shared Ideal",
    "local_sectors": "L2 Theoretical Sectors Local",
}
# Nsight Compute shortens these of CUPTI's names.
REASONS = {
    "dispatch": "dispatch_stall",
    "gmma": "warpgroup_arrive",
    "imc": "imc_miss",
    "lg": "lg_throttle",
    "long_sb": "long_scoreboard",
    "math": "math_pipe_throttle",
    "mio": "mio_throttle",
    "no_inst": "no_instructions",
    "short_sb": "short_scoreboard",
    "sleep": "sleeping",
    "tex": "tex_throttle",
}


def profile_json(bench: Bench, *arguments: str) -> Json:
    done = subprocess.run([bench.binary, "profile", "--json", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"profile {' '.join(arguments)} failed: {json.loads(done.stdout)['diagnostics']}")
    result: Json = json.loads(done.stdout)
    return result


def by_name(result: Json) -> dict[str, Json]:
    return {variant["name"]: variant for variant in result["variants"]}


def profile(bench: Bench, *arguments: str) -> dict[str, Json]:
    return by_name(profile_json(bench, *arguments))


def ncu_command(bench: Bench, file: str, variant: str) -> list[str]:
    return [*NCU, bench.binary, "launch", file, f"--variant={variant}"]


def ncu_rows(bench: Bench, file: str, variant: str) -> dict[int, dict[str, str]]:
    """Nsight Compute's row for each instruction, by its address in the kernel."""
    wall(ncu_command(bench, file, variant))
    page = subprocess.check_output(["ncu", "--import=report.ncu-rep", "--page=source", "--csv"], text=True)
    rows = list(csv.DictReader(io.StringIO(page.split("\n", 1)[1])))
    return {int(row["Address"], 16) - int(rows[0]["Address"], 16): row for row in rows}


def stall_shares(rows: dict[int, dict[str, str]]) -> tuple[dict[str, float], int]:
    columns = [name for name in rows[0] if name.startswith("stall_") and "Not Issued" not in name]
    samples = {name.removeprefix("stall_"): sum(int(row[name]) for row in rows.values()) for name in columns}
    total = sum(samples.values())
    return {REASONS.get(name, name): count / max(total, 1) for name, count in samples.items()}, total


def agrees(bench: Bench, file: str, variant: Json) -> bool:
    rows = ncu_rows(bench, file, variant["name"])
    ours = {instruction["address"]: instruction for instruction in variant["instructions"]}
    unequal = []
    for address, row in rows.items():
        # Nsight Compute lists the padding too, and leaves out a column that is zero throughout.
        for field, column in COUNTS.items():
            own, theirs = ours[address][field] if address in ours else 0, int(row.get(column, "0"))
            if own != theirs:
                unequal.append(f"{address:04x} {row['Source'].strip()}: {field} {own} against {theirs}")
    theirs, samples = stall_shares(rows)
    points = {name: 100 * abs(variant["stalls"].get(name, 0) - theirs.get(name, 0)) for name in theirs | variant["stalls"]}
    worst = max(points, key=lambda name: points[name])
    is_met = not unequal and ours.keys() <= rows.keys() and points[worst] <= MOST_POINTS
    print(
        f"  {Path(file).name} {variant['name']}: {len(unequal)} counts differ in {len(ours)} instructions; stalls differ by "
        f"{points[worst]:.1f} points at most ({worst}; {variant['stall_samples']} samples against {samples})"
        f"{'' if is_met else '  MISSED'}"
    )
    for line in unequal[:3]:
        print(f"    {line}")
    return is_met


def agreement(bench: Bench, options: argparse.Namespace) -> bool:
    """Every count of every instruction is equal, and each stall reason's share is within 5 points."""
    record = [bench.binary, "record", "--json", "-o", "recorded", "--", *options.program]
    kernels = json.loads(subprocess.run(record, capture_output=True, check=True).stdout)["kernels"]
    recorded = next(kernel["project"] for kernel in kernels if kernel.get("project"))
    files = ["transpose.cu", "nbody.cu", "sgemm.cu", "softmax.cu", recorded, *options.files]
    met = [agrees(bench, file, variant) for file in files for variant in profile(bench, file).values()]
    return all(met)


def findings(bench: Bench, _: argparse.Namespace) -> bool:
    """The transposes have their known faults, and fast math gains on the line of nbody's division and root."""
    found = {}
    for name, variant in profile(bench, "transpose.cu").items():
        found[name] = [(finding["code"], finding["line"]) for finding in variant["findings"]]
        print(f"  {name}: {found[name]}")
    difference = profile(bench, "nbody.cu", "--variant=fast")["fast"]["difference"]
    first = difference["lines"][0]
    share = first["difference_us"] / difference["total_us"]
    print(f"  nbody: line {first['line']} has {share:.0%} of the gain of {-difference['total_us']:.0f} us")
    is_division = "sqrtf" in Path("nbody.cu").read_text().splitlines()[first["line"] - 1]
    return found == {"base": [("uncoalesced", 5)], "tiled": [("bank-conflict", 13)], "padded": []} and is_division


class Screen(Tui):
    """A TUI writes only the cells that change, so a word is looked for on the screen that its writes add up to."""

    def __init__(self, bench: Bench, *arguments: str) -> None:
        self.cells: dict[tuple[int, int], str] = {}
        self.row, self.column, self.pending = 0, 0, b""
        super().__init__(bench, *arguments)

    def read(self) -> None:
        # Each frame ends by hiding the cursor.
        frames, _, self.pending = (self.pending + os.read(self.master, 1 << 16)).rpartition(b"\x1b[?25l")
        for row, column, text in re.findall(r"\x1b\[(\d+);(\d+)H|\x1b\[[^a-zA-Z]*.|([^\x1b]+)", frames.decode()):
            if row:
                self.row, self.column = int(row), int(column)
            for character in text:
                self.cells[self.row, self.column] = character
                self.column += 1

    def until(self, word: str) -> float:
        while not re.search(word, screen := "".join(self.cells[place] for place in sorted(self.cells))):
            assert select.select([self.master], [], [], 10)[0], f"no {word} in {screen}"
            self.read()
        return time.perf_counter()

    def rest(self, seconds: float = 1.0) -> None:
        while select.select([self.master], [], [], seconds)[0]:
            self.read()
            seconds /= 2


def key_times(bench: Bench, file: str) -> list[float]:
    """From the key to the stalls and to the counts: on a TUI that has not used the GPU yet, and then for the next variant."""
    tui = Screen(bench, file)
    times = []
    for _ in range(2):
        os.write(tui.master, b">")
        tui.rest(1.0)
        tui.until("SASS changed")
        start = time.perf_counter()
        tui.answer("W", "profile: ")
        times.append(tui.until("counting the|profiled") - start)
        times.append(tui.until("profiled") - start)
    tui.close()
    return times


def speed(bench: Bench, _: argparse.Namespace) -> bool:
    """A key takes at most a tenth of Nsight Compute's time for one kernel, and `profile` of three less than all of it."""
    met = []
    for file in ["transpose.cu", "sgemm.cu", "nbody.cu"]:
        runs = []
        for _ in range(RUNS):
            command = wall([bench.binary, "profile", file])
            runs.append([wall(ncu_command(bench, file, "base")), command, *key_times(bench, file)])
        ncu, command, *keys = (statistics.median(column) for column in zip(*runs))
        print(f"  {file}: Nsight Compute {ncu:.2f} s")
        names = ["first key to stalls", "first key to counts", "later key to stalls", "later key to counts"]
        for name, seconds, most in [("profile of three", command, 1.0), *zip(names, keys, [0.1] * len(keys))]:
            met.append(seconds / ncu <= most)
            print(f"    {name}: {seconds:.2f} s, {seconds / ncu:.2f} of it{'' if met[-1] else '  MISSED'}")
    return all(met)


def write_fixture(path: Path, variants: dict[str, Json], copy_gb_per_s: float) -> None:
    """Keeps what was measured, with one instruction on each line, and nothing that warpdial concludes from it."""
    kept = []
    for variant in variants.values():
        own = {field: variant[field] for field in ["name", "time_us", "ratio", "verdict", "sampled_launches", "idle_share"]}
        own["instructions"] = [
            [row["address"], row["text"], row["stalls"], [row[field] for field in [*COUNTS, "diverged"]]]
            for row in variant["instructions"]
        ]
        kept.append(own)
    text = json.dumps({"copy_gb_per_s": copy_gb_per_s, "variants": kept}, separators=(",", ":"))
    path.write_text(text.replace("]],[", "]],\n[").replace(":[[", ":[\n[") + "\n")


def fixtures(bench: Bench, _: argparse.Namespace) -> bool:
    """Writes the real profiles that the tests read into tests/cases/profile."""
    planted = CASES / "profile/planted.cu"
    runs = {"transpose": ["transpose.cu"], "nbody": ["nbody.cu", "--variant=fast"]}
    for kernel in re.findall(r"(\w+)\(float\*", planted.read_text()):
        runs[kernel] = [str(planted), f"--set=kernel={kernel}"]
    for name, arguments in runs.items():
        result = profile_json(bench, *arguments)
        write_fixture(CASES / f"profile/{name}.json", by_name(result), result["copy_gb_per_s"])
    return True


def main() -> None:
    parts = {part.__name__: part for part in (agreement, findings, speed, fixtures)}
    own, program = sys.argv[1:], []
    if "--" in own:
        own, program = own[: own.index("--")], own[own.index("--") + 1 :]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("warpdial")
    parser.add_argument("parts", nargs="*", choices=[*parts, []], metavar="PART")
    parser.add_argument("--with", dest="files", action="append", default=[], type=os.path.abspath)
    options = parser.parse_args(own)
    chosen = options.parts or ["agreement", "findings", "speed"]
    if "agreement" in chosen and not program:
        parser.error("`agreement` needs a program to record")
    options.program = [os.path.abspath(word) if os.path.exists(word) else word for word in program]
    met = True
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(options.warpdial, Path(work))
        bench.forget()
        for file in CASES.glob("transpose.*"):
            shutil.copy(file, work)
        for name in chosen:
            print(f"{name}: {parts[name].__doc__}")
            met &= parts[name](bench, options)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
