#!/usr/bin/env python3
"""Takes warpdial's own side of each figure in docs/figures.md for two binaries, which take turns.

    python3 benches/releases.py OLD NEW [compiling] [diffing] [static] [timing] [tuning]

`timing` and `tuning` need a GPU. Each figure is a median. Exits 1 if NEW is more than 10% worse in any.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import diff as diff_bench
import sweep as sweep_bench
import timing as timing_bench

import compile as compile_bench

MOST = 1.10

Binaries = list[str]
# Takes some figures once for a binary. Less is better in each.
Measure = Callable[[str], list[float]]


def compare(binaries: Binaries, names: list[str], measure: Measure, runs: int) -> bool:
    taken: list[list[list[float]]] = [[], []]
    for run in range(runs):
        # Neither binary always runs on the caches that the other has warmed.
        for side in (0, 1) if run % 2 else (1, 0):
            taken[side].append(measure(binaries[side]))
    old, new = ([statistics.median(column) for column in zip(*rows)] for rows in taken)
    for name, before, after in zip(names, old, new, strict=True):
        ratio = f"{after / before:.2f}" if before else "-"
        print(f"{name:<58} {before:>10.4g} {after:>10.4g} {ratio:>6}{'  WORSE' if after > MOST * before else ''}")
    return all(after <= MOST * before for before, after in zip(old, new))


def scratch(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=folder))


def compiling(binaries: Binaries, folder: Path) -> list[bool]:
    benches = {binary: compile_bench.Bench(binary, folder) for binary in binaries}

    def build(binary: str) -> list[float]:
        return compile_bench.time_build(benches[binary])

    def toggle(source: str, option: str, toggled: object, binary: str) -> list[float]:
        return compile_bench.time_toggle(benches[binary], source, option, toggled)

    def edit(binary: str) -> list[float]:
        return compile_bench.time_edit(benches[binary])

    met = [compare(binaries, ["build, empty cache (s)", "build, cached (s)"], build, 21)]
    for source, option, value in compile_bench.TOGGLES:
        toggled = compile_bench.toggled_build(benches[binaries[0]], source, option, value)
        names = [f"{source}, {what} (s)" for what in ("first frame", "key to new figures", "key to known figures")]
        met.append(compare(binaries, names, partial(toggle, source, option, toggled), 7))
    names = ["softmax.cu, save to new figures (s)", "softmax.cu, cold build (s)", "idle (cores)"]
    return [*met, compare(binaries, names, edit, 3)]


def diffing(binaries: Binaries, folder: Path) -> list[bool]:
    benches = {binary: diff_bench.Bench(binary, folder) for binary in binaries}

    def whole_command(cubins: list[Path], binary: str) -> list[float]:
        rows = benches[binary].json("diff", *cubins, "--summary", "--timeout", "3600")["rows_changed"]
        return [diff_bench.seconds([binary, "diff", *cubins]), rows]

    met = []
    for size in diff_bench.SIZES:
        names = [f"diff of {size} instructions ({unit})" for unit in ("s", "rows")]
        met.append(compare(binaries, names, partial(whole_command, benches[binaries[0]].long_cubins(size)), 3))

    tuis = {binary: bench.open_sass(diff_bench.SIZES[0]) for binary, bench in benches.items()}
    page_down = lambda binary: [diff_bench.page_down(tuis[binary][1])]
    met.append(compare(binaries, ["paging through the SASS (s)"], page_down, diff_bench.KEYS))
    for tui, _ in tuis.values():
        tui.terminate()
        tui.wait()
    return met


def static(binaries: Binaries, folder: Path) -> list[bool]:
    def shapes(binary: str) -> list[float]:
        # The cached run is too short to be watched for its memory, which is looked at every 2 ms.
        os.environ["WARPDIAL_CACHE_DIR"] = str(scratch(folder))
        cold, *cached = (compile_bench.wall(sweep_bench.static_command(binary)) for _ in range(10))
        return [cold, statistics.median(cached)]

    def scaled(shifts: int, binary: str) -> list[float]:
        run = sweep_bench.run(sweep_bench.scaled_command(binary, folder, shifts), scratch(folder))
        return [run.seconds, run.peak_mb]

    met = [compare(binaries, ["tune --no-run, 32 shapes (s)", "the same, cached (s)"], shapes, 7)]
    for shifts, runs in ((20, 5), (200, 2)):
        names = [f"tune --no-run, {50 * shifts + 1} variants ({unit})" for unit in ("s", "MB")]
        met.append(compare(binaries, names, partial(scaled, shifts), runs))
    return met


def timing(binaries: Binaries, folder: Path) -> list[bool]:
    def saxpy(binary: str) -> list[float]:
        bench, started = timing_bench.Bench(binary, scratch(folder)), time.perf_counter()
        results = [bench(timing_bench.EXAMPLES / "saxpy.cu", "-s", f"param.n={1 << n}") for n in timing_bench.POWERS]
        return [*(result["variants"][0]["time_us"]["median"] for result in results), time.perf_counter() - started]

    def sampling(file: Path, flags: list[str], verdict: str, binary: str) -> list[float]:
        result = timing_bench.Bench(binary, scratch(folder))(file, *flags, "--repeat", "40")
        mean = statistics.mean(run["sampling_s"] for run in result["runs"])
        return [mean, len(result["runs"]) - timing_bench.verdicts(result)[verdict]]

    names = [*(f"saxpy.cu, n = 2^{power} (us)" for power in timing_bench.POWERS), "bench of those four sizes (s)"]
    met = [compare(binaries, names, saxpy, 5)]
    for file, flags, verdict in (
        (timing_bench.EXAMPLES / "sgemm.cu", ["--self-check"], "same"),
        (timing_bench.CASES / "one_percent.cu", ["--self-check"], "same"),
        (timing_bench.CASES / "one_percent.cu", [], "slower"),
    ):
        names = [f"{file.name}, sampling for `{verdict}` (s)", f"{file.name}, other verdicts (of 40)"]
        met.append(compare(binaries, names, partial(sampling, file, flags, verdict), 5))
    return met


def tuning(binaries: Binaries, folder: Path) -> list[bool]:
    def sgemm(binary: str) -> list[float]:
        cache = scratch(folder)
        cold, cached = (sweep_bench.run([binary, "tune", "--json", str(sweep_bench.SGEMM)], cache) for _ in range(2))
        winner = next(variant for variant in cold.result["variants"] if variant["name"] == cold.result["best"])
        return [cold.seconds, cached.seconds, winner["time_us"]["median"]]

    return [compare(binaries, ["tune, 360 variants (s)", "the same, cached (s)", "its winner (us)"], sgemm, 5)]


def main() -> None:
    parts = {part.__name__: part for part in (compiling, diffing, static, timing, tuning)}
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(parts):
        sys.exit(__doc__)
    binaries, environment, met = [os.path.abspath(path) for path in sys.argv[1:3]], dict(os.environ), []
    print(f"{'':<58} {'OLD':>10} {'NEW':>10} {'ratio':>6}")
    for name in sys.argv[3:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            met += parts[name](binaries, Path(folder))
            # A part may point the working folder and warpdial's own folders into its temporary one.
            os.chdir("/")
            os.environ.clear()
            os.environ.update(environment)
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
