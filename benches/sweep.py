#!/usr/bin/env python3
"""Times `warpdial tune` beside its peers, each from an empty cache and one after the other.

    python3 benches/sweep.py target/release/warpdial [reference] [budget] [static] [scaling] [ranking] [record]

`reference` needs a GPU and `pip install kernel-tuner cuda-python`, and takes about six minutes.
`budget` needs a GPU, and takes about two minutes.
`static` needs `pip install cuxray==0.6.0`, and WARPDIAL_TOOLCHAIN set to a folder with bin/nvcc and bin/cuobjdump.
`ranking` needs neither, and takes about three minutes on two cores.
`record` needs a GPU, and measures each space that tests/spaces lacks. Exits 1 if a target is missed.
"""

import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SGEMM, SAXPY = ROOT / "assets/examples/sgemm.cu", ROOT / "assets/examples/saxpy.cu"
BLUR = ROOT / "benches/kernels/blur.cu"
PEER = "--as-kernel-tuner"
BUDGET = 4
# Times within this factor are the same to `bench`.
MARGIN = 1.005

Json = dict[str, Any]
Axes = dict[str, list[int]]

# The reference sweep, as in sgemm.warpdial.toml.
N = 2048
TILES: Axes = {"BM": [64, 128], "BN": [64, 128], "BK": [8, 16, 32], "TM": [4, 8], "TN": [4, 8, 16]}
CAPS = [64, 96, 128, 168, 255]
SHAPES: Axes = {"BM": [64, 128], "BN": [64, 128], "BK": [8, 16], "TM": [4, 8], "TN": [4, 8]}
WIDER: Axes = {"BM": [32, 64, 128], "BN": [32, 64, 128], "BK": [4, 8, 16, 32], "TM": [2, 4, 8], "TN": [2, 4, 8]}


@dataclass
class Run:
    seconds: float
    peak_mb: float
    result: Any


def run(command: list[str], cache: Path, **variables: str) -> Run:
    """Runs a command that prints JSON. The peak is that of its own process, without its children."""
    folders = {name: str(cache / name) for name in ["WARPDIAL_CACHE_DIR", "CUDA_CACHE_PATH", "CUXRAY_CACHE"]}
    with tempfile.TemporaryFile() as output:
        started, peak_kb = time.perf_counter(), 0
        child = subprocess.Popen(command, env=os.environ | folders | variables, stdout=output)
        status = Path(f"/proc/{child.pid}/status")
        while child.poll() is None:
            peaks = [line.split()[1] for line in status.read_text().splitlines() if line.startswith("VmHWM")]
            peak_kb = max([peak_kb, *map(int, peaks)])
            time.sleep(0.002)
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read().decode()
    if child.returncode:
        sys.exit(f"{' '.join(command)} failed: {text[-2000:]}")
    return Run(seconds, peak_kb / 1024, json.loads(text))


def listed(values: list[int]) -> str:
    return ",".join(map(str, values))


def vary(macros: Axes) -> list[str]:
    return [f"--vary=define.{name}={listed(values)}" for name, values in macros.items()]


def target(what: str, ratio: float, least: float) -> bool:
    print(f"  {what}: {ratio:.1f}x (target {least}x){'' if ratio >= least else '  MISSED'}")
    return ratio >= least


def winner(sweep: Json) -> Json:
    return next(variant for variant in sweep["variants"] if variant["name"] == sweep["best"])


def side_by_side(warpdial: str, source: Path, variants: dict[str, Json], folder: Path) -> dict[str, float]:
    """The time of each of these settings in one comparison, in microseconds."""
    project = source.with_suffix(".warpdial.toml").read_text().replace(f'"{source.name}"', json.dumps(str(source)))
    for name, settings in variants.items():
        project += f"\n[variants.{name}]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())
    (file := folder / "winners.warpdial.toml").write_text(project)
    command = [warpdial, "bench", "--json", str(file), *(f"--variant={name}" for name in variants)]
    timed = run(command, folder / "ours").result["variants"]
    return {variant["name"]: variant["time_us"]["median"] for variant in timed}


def be_kernel_tuner() -> None:
    """The peer's process: Kernel Tuner with its defaults. It takes compiler options once a call, so a call a cap."""
    import numpy
    from kernel_tuner import tune_kernel

    a, b = numpy.random.default_rng(0).uniform(-1, 1, (2, N, N)).astype(numpy.float32)
    product, timed = a @ b, []
    for cap in CAPS:
        rows, _ = tune_kernel(
            "sgemm",
            SGEMM.read_text(),
            (N, N),
            [a, b, numpy.zeros_like(a), numpy.int32(N)],
            TILES | {"block_size_x": [2**power for power in range(5, 11)]},
            restrictions=["BM * BN == TM * TN * block_size_x"],
            grid_div_x=["BN"],
            grid_div_y=["BM"],
            compiler_options=["--std=c++17", f"--maxrregcount={cap}"],
            answer=[None, None, product, None],
            atol=1e-2,
            lang="nvcuda",
            quiet=True,
        )
        for row in (row for row in rows if isinstance(row.get("time"), float)):
            timed.append((float(row["time"]) * 1e3, cap, {name: int(row[name]) for name in TILES}))
        print(f"  Kernel Tuner has done the cap of {cap}", file=sys.stderr)
    time_us, cap, macros = min(timed, key=lambda entry: entry[0])
    print(json.dumps({"time_us": time_us, "cap": cap, "macros": macros}))


def reference(warpdial: str, folder: Path) -> bool:
    """18 times as fast as Kernel Tuner, 60 times when cached, and a winner that is no slower than its."""
    command = [warpdial, "tune", "--json", str(SGEMM)]
    cold, cached = (run(command, folder / "ours") for _ in range(2))
    print(f"  warpdial {cold.seconds:.2f} s, cached {cached.seconds:.2f} s, on {cold.result['timing']['gpu']['name']}")
    peer = run([sys.executable, __file__, PEER], folder / "peer", CUDA_CACHE_DISABLE="1")
    print(f"  Kernel Tuner {peer.seconds:.1f} s; its winner {peer.result}")
    met = [target("empty cache", peer.seconds / cold.seconds, 18), target("cached", peer.seconds / cached.seconds, 60)]

    # Both winners in one comparison. The peer's counts at its best: with the cap that it asked for, or without.
    theirs = {f"define.{name}": value for name, value in peer.result["macros"].items()}
    ours = winner(cold.result)
    winners = {"ours": ours["settings"], "uncapped": theirs, "capped": theirs | {"max_registers": peer.result["cap"]}}
    times = side_by_side(warpdial, SGEMM, winners, folder)
    print(f"  our winner {ours['name']}; side by side, in microseconds: {times}")
    return all(met) and times["ours"] <= min(times["uncapped"], times["capped"]) * MARGIN


def search(warpdial: str, source: Path, folder: Path) -> bool:
    command = [warpdial, "tune", "--json", str(source)]
    whole = run(command, folder / f"{source.stem}-whole")
    searches = {}
    for seed in range(10):
        name = f"{source.stem}-{seed}"
        searches[name] = run([*command, f"--budget={BUDGET}", f"--seed={seed}"], folder / name)
    winners = {name: winner(sweep.result)["settings"] for name, sweep in (searches | {"whole": whole}).items()}
    times = side_by_side(warpdial, source, winners, folder)
    ratios = [times[name] / times["whole"] for name in searches]
    near, longest = sum(ratio <= 1.02 for ratio in ratios), max(sweep.seconds for sweep in searches.values())
    tried = [len(sweep.result["variants"]) - 1 for sweep in searches.values()]
    print(f"  {source.name}: all {whole.result['combinations']} take {whole.seconds:.1f} s; searches try {tried}")
    print(f"  {near} of 10 are within 2%: {[round(ratio, 3) for ratio in ratios]}; the longest took {longest:.2f} s")
    return near >= 8 and longest <= BUDGET * 1.1


def budget(warpdial: str, folder: Path) -> bool:
    """Within 2% of the whole sweep's winner for 8 of 10 seeds, and no more than 10% over the budget."""
    met = [search(warpdial, source, folder) for source in (SGEMM, BLUR)]
    return all(met)


def static_command(warpdial: str) -> list[str]:
    return [warpdial, "tune", "--json", "--no-run", "--arch=sm_90", str(SGEMM), *vary(SHAPES)]


def static(warpdial: str, folder: Path) -> bool:
    """32 tile shapes without a GPU: 5 times as fast as cuxray, and 100 times when cached."""
    tools = Path(os.environ["WARPDIAL_TOOLCHAIN"]) / "bin"
    ours = static_command(warpdial)
    theirs = [sys.executable, "-m", "cuxray", "tune", str(SGEMM), "--arch=sm_90", "--threads=256", "--json"]
    theirs += [word for name, values in SHAPES.items() for word in ("-D", f"{name}={listed(values)}")]
    found = {"PATH": f"{tools}:{os.environ['PATH']}", "CUXRAY_TOOLCHAIN": str(tools), "CUXRAY_NO_FETCH": "1"}
    cold, cached = (run(ours, folder / "ours").seconds for _ in range(2))
    peer = run(theirs, folder / "peer", **found).seconds
    print(f"  warpdial {cold:.2f} s, cached {cached:.3f} s; cuxray {peer:.1f} s; {len(os.sched_getaffinity(0))} cores")
    return all([target("empty cache", peer / cold, 5), target("cached", peer / cached, 100)])


def scaled_command(warpdial: str, folder: Path, shifts: int) -> list[str]:
    """A sweep of a small kernel, with 50 variants for each of `shifts`."""
    (source := folder / "scaled.cu").write_text(SAXPY.read_text().replace("a *", "(a + SHIFT) *"))
    axes = [f"--vary=define.SHIFT=1..{shifts}", "--vary=ptxas.max_registers=24..73"]
    return [warpdial, "tune", "--json", "--no-run", "--arch=sm_90", "-DSHIFT=0", str(source), *axes]


def scaling(warpdial: str, folder: Path) -> bool:
    """Ten times the variants in at most eleven times the time, and 10,000 of them in under 300 MB."""
    runs = []
    for shifts in (20, 200):
        runs.append(last := run(scaled_command(warpdial, folder, shifts), folder / f"scaled-{shifts}"))
        print(f"  {len(last.result['variants'])} variants: {last.seconds:.2f} s, {last.peak_mb:.0f} MB")
    growth = runs[1].seconds / runs[0].seconds
    print(f"  {growth:.1f} times the time (target 11), in {runs[1].peak_mb:.0f} MB (target 300)")
    return growth <= 11 and runs[1].peak_mb < 300


def measured_spaces() -> dict[str, list[str]]:
    """The arguments of `tune` for each file of tests/spaces."""
    return {
        "sgemm": [str(SGEMM)],
        "sgemm-wider": [str(SGEMM), "-s", "param.n=1024", *vary(WIDER), "--vary=ptxas.max_registers=40,64,96,168"],
        "blur": [str(BLUR)],
    }


def ranking(warpdial: str, folder: Path) -> bool:
    """The first ten of `--no-run` hold a variant within 10% of the measured best."""
    met = True
    for name, arguments in measured_spaces().items():
        sweep = run([warpdial, "tune", "--json", "--no-run", "--arch=sm_90", *arguments], folder / "ranked").result
        keys, values = zip(*((axis["key"], axis["values"]) for axis in sweep["axes"]))
        words = " ".join((ROOT / f"tests/spaces/{name}.txt").read_text().splitlines()[1 + len(keys) :]).split()
        times = {point: float(word) for point, word in zip(itertools.product(*values), words) if word != "-"}
        best = min(times.values())
        points = (tuple(variant["settings"][key] for key in keys) for variant in sweep["variants"][1:])
        ratios = [times.get(point, math.inf) / best for point in points]
        near = [rank for rank, ratio in enumerate(ratios, 1) if ratio <= 1.1]
        print(f"  {name}: {len(near)} of {len(ratios)} are within 10%, the first at rank {near[0]}", end="; ")
        print(f"rank 1 takes {ratios[0]:.2f}x the best time, and the fastest of ten {min(ratios[:10]):.2f}x")
        met &= near[0] <= 10
    return met


def record(warpdial: str, folder: Path) -> bool:
    """Writes each space's axes, then its times in microseconds with the last axis turning fastest."""
    for name, arguments in measured_spaces().items():
        if (file := ROOT / f"tests/spaces/{name}.txt").exists():
            continue
        sweep = run([warpdial, "tune", "--json", *arguments], folder / "recorded")
        keys, values = zip(*((axis["key"], axis["values"]) for axis in sweep.result["axes"]))
        ranked = (variant for variant in sweep.result["variants"][1:] if variant["ranked"])
        times = {tuple(v["settings"][key] for key in keys): f"{v['time_us']['median']:.1f}" for v in ranked}
        lines = [f"# Measured on {sweep.result['timing']['gpu']['name']} by benches/sweep.py record."]
        lines += [f"{key}={listed(axis)}" for key, axis in zip(keys, values)]
        for outer in itertools.product(*values[:-2]):
            lines.append(" ".join(times.get(outer + inner, "-") for inner in itertools.product(*values[-2:])))
        file.write_text("\n".join(lines) + "\n")
        print(f"  {name}: {len(times)} variants timed in {sweep.seconds:.1f} s; best {sweep.result['best']}")
    return True


def main() -> None:
    if sys.argv[1:] == [PEER]:
        return be_kernel_tuner()
    functions = (reference, budget, static, scaling, ranking, record)
    parts: dict[str, Callable[[str, Path], bool]] = {function.__name__: function for function in functions}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    met = True
    for name in sys.argv[2:] or ["reference", "static", "scaling"]:
        print(f"{name}: {parts[name].__doc__}")
        with tempfile.TemporaryDirectory() as folder:
            met &= parts[name](os.path.abspath(sys.argv[1]), Path(folder))
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
