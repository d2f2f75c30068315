#!/usr/bin/env python3
"""Shows on a real GPU that `warpdial record` works on real programs, what it costs them, and what it saves.

    python3 benches/record.py target/release/warpdial batch './app 1' 'python3 train.py' @more-commands.txt
    python3 benches/record.py target/release/warpdial addresses recordings/*.warpdial.toml
    python3 benches/record.py target/release/warpdial overhead --listing './many-launches' --recording './much-data'
    python3 benches/record.py target/release/warpdial loop --build 'make app' --run ./app --edit app.cu OLD 'NEW {n}'

A command is one argument, and `@FILE` stands for the lines of a file. Exits 1 if a target is missed.
"""

import argparse
import codecs
import json
import os
import pty
import re
import select
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HOTTEST = 3
# Each changes the code of any kernel that loads from global memory, and none its result.
OPTIONS = [f"ptxas.force_load_cache={policy}" for policy in ("cg", "cs", "lu", "cv")]
VERDICT = re.compile(r"\b(faster|slower|same|unclear)\b")
NO_VERDICT = re.compile(r"\b(wrong|failed|timeout|unlaunchable|skipped|not ranked|error|absent)\b")

Json = dict[str, Any]


@dataclass
class Run:
    wall_s: float
    status: int
    stdout: str
    stderr: str


def run(command: list[str], timeout: float, environment: dict[str, str] | None = None) -> Run:
    """Past the time limit, the command is ended with all that it has started."""
    # Files, since a process that the command leaves behind would hold a pipe open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, process_group=0
        )
        try:
            # With a timeout, `wait` polls, and would be up to 50 ms late.
            with ThreadPoolExecutor(1) as waiter:
                try:
                    waiter.submit(process.wait).result(timeout)
                finally:
                    if process.returncode is None:
                        os.killpg(process.pid, signal.SIGKILL)
        except TimeoutError:
            stderr.write(f"\nended after {timeout:g} s".encode())
        wall_s = time.perf_counter() - start
        stdout.seek(0)
        stderr.seek(0)
        return Run(wall_s, process.wait(), *(file.read().decode(errors="replace") for file in (stdout, stderr)))


def wall(command: list[str], timeout: float) -> float:
    done = run(command, timeout)
    if done.status:
        sys.exit(f"{shlex.join(command)} ended with {done.status}:\n{done.stderr[-2000:]}")
    return done.wall_s


class Warpdial:
    """Runs warpdial with a cache that starts empty, and without unsaved variants."""

    def __init__(self, binary: str, work: Path, timeout: float) -> None:
        self.binary, self.timeout = binary, timeout
        self.folder = Path(tempfile.mkdtemp(dir=work))
        # The effect map would have compiled a changed option already.
        (self.folder / "config.toml").write_text("effect_map = false\n")
        self.environment = os.environ | {
            "WARPDIAL_CACHE_DIR": str(self.folder / "cache"),
            "WARPDIAL_DATA_DIR": str(self.folder / "data"),
            "WARPDIAL_CONFIG_DIR": str(self.folder),
            "TERM": "xterm-256color",
        }

    def afresh(self) -> "Warpdial":
        return Warpdial(self.binary, self.folder, self.timeout)

    def __call__(self, command: str, *arguments: str) -> Json:
        """Gives what was printed, with `wall_s` and the end of `stderr` added."""
        done = run([self.binary, command, "--json", *arguments], self.timeout, self.environment)
        try:
            result = json.loads(done.stdout)
        except json.JSONDecodeError:
            message = f"status {done.status} and no JSON: {' '.join(done.stderr[-300:].split())}"
            result = {"diagnostics": [{"severity": "error", "message": message}]}
        return result | {"wall_s": done.wall_s, "stderr": done.stderr[-4000:]}

    @contextmanager
    def recording(self, command: str, *flags: str) -> Iterator[Json]:
        """The recordings last as long as the context."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            output = [] if "--list" in flags else ["-o", f"{folder}/recordings"]
            yield self("record", *flags, *output, "--", *shlex.split(command))


def complaint(*results: Json) -> str:
    diagnostics = [diagnostic for result in results for diagnostic in result.get("diagnostics") or []]
    errors = [diagnostic for diagnostic in diagnostics if diagnostic["severity"] == "error"]
    return "; ".join(diagnostic["message"] for diagnostic in (errors or diagnostics)[:2]) or "no reason is given"


def program_failure(recorded: Json) -> str | None:
    if not recorded.get("kernels"):
        return f"no kernels: {complaint(recorded)}"
    return f"the program ended with {recorded['exit_status']}" if recorded["exit_status"] != 0 else None


def base_failure(bench: Json) -> str | None:
    base = next((variant for variant in bench.get("variants") or [] if variant["name"] == "base"), None)
    if base is None:
        return f"bench: {complaint(bench)}"
    return None if base["status"] == "ok" else f"bench says {base['status']}: {complaint(base, bench)}"


def replays(kernel: Json) -> bool:
    return kernel.get("replay") in ("exact", "close")


def tally(values: Iterable[object]) -> str:
    return ", ".join(f"{count} {value}" for value, count in Counter(map(str, values)).most_common())


def judge(what: str, met: bool) -> bool:
    print(f"{what}: {'met' if met else 'MISSED'}", flush=True)
    return met


def try_kernel(warpdial: Warpdial, kernel: Json, is_benched: bool) -> None:
    """Adds `failure`, and what is needed to understand it once the recording is gone."""
    kernel["failure"] = None
    if not kernel.get("project"):
        kernel["failure"] = f"not recorded: {kernel.get('reason')}"
        return
    kernel["project_text"] = Path(kernel["project"]).read_text()
    if not replays(kernel):
        kernel["failure"] = f"replay {kernel['replay']}: {kernel.get('reason')}"
    elif is_benched:
        kernel["bench"] = warpdial("bench", kernel["project"], "--time-limit", "0.01")
        kernel["failure"] = base_failure(kernel["bench"])


def try_program(warpdial: Warpdial, arguments: argparse.Namespace, index: int, command: str) -> list[Json]:
    start = time.perf_counter()
    with warpdial.recording(command) as recorded:
        kernels = recorded.get("kernels") or []
        for rank, kernel in enumerate(kernels):
            try_kernel(warpdial, kernel, rank < HOTTEST or not arguments.quick)
    if arguments.keep:
        (arguments.keep / f"{index:02}.json").write_text(json.dumps({"command": command} | recorded, indent=1))
    # A program that breaks under `record` counts against it, and with three kernels if none is known.
    if failure := program_failure(recorded):
        kernels = [kernel | {"failure": failure} for kernel in kernels or [{"name": "?"}] * HOTTEST]
    hottest = kernels[:HOTTEST]
    figures = f"{(recorded.get('bytes') or 0) / 1e6:.0f} MB, {time.perf_counter() - start:.1f} s"
    lines = [f"{index:02} {command}: {passes(hottest)} of {len(hottest)}; {passes(kernels)} of all {len(kernels)}; {figures}"]
    lines += [f"     {kernel['name'][:70]}: {kernel['failure'][:300]}" for kernel in hottest if kernel["failure"]]
    print("\n".join(lines), flush=True)
    return kernels


def passes(kernels: list[Json]) -> int:
    return sum(not kernel["failure"] for kernel in kernels)


def batch(warpdial: Warpdial, arguments: argparse.Namespace) -> bool:
    """Of the three hottest kernels of ten programs or more, 27 in 30 replay and are timed, with nothing written by hand."""
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        programs = list(pool.map(lambda entry: try_program(warpdial, arguments, *entry), enumerate(arguments.commands, 1)))
    hottest = [kernel for kernels in programs for kernel in kernels[:HOTTEST]]
    others = [kernel for kernels in programs for kernel in kernels[HOTTEST:]]
    title_of_all = "all, the others only replayed" if arguments.quick else "all"
    for title, kernels in ("hottest", hottest), (title_of_all, hottest + others):
        print(f"\n{title}: {passes(kernels)} of {len(kernels)} kernels")
        for key in "replay", "tunable", "reproduces":
            print(f"  {key}: {tally(kernel.get(key) for kernel in kernels)}")
    for failure, count in Counter(kernel["failure"][:150] for kernel in others if kernel["failure"]).most_common():
        print(f"  {count} beyond the hottest: {failure}")
    is_enough = len(programs) >= 10 and len(hottest) >= 30
    what = f"\n{passes(hottest)} of {len(hottest)} from {len(programs)} programs{'' if is_enough else ', which are too few'}"
    return judge(what, is_enough and passes(hottest) * 30 >= len(hottest) * 27)


def addresses(warpdial: Warpdial, arguments: argparse.Namespace) -> bool:
    """Every replay in a fresh process gets the addresses that were recorded."""
    files = [arguments.projects[index % len(arguments.projects)] for index in range(arguments.runs)]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(lambda file: base_failure(warpdial("bench", file, "--time-limit", "0.01")), files))
    for (file, failure), count in Counter(zip(files, failures)).items():
        print(f"{file}: {count} × {failure or 'ok'}")
    return judge(f"{failures.count(None)} of {len(files)} replays", not any(failures))


def time_overhead(warpdial: Warpdial, command: str) -> list[float]:
    bare = wall(shlex.split(command), warpdial.timeout)
    with warpdial.recording(command, "--list") as listed, warpdial.recording(command) as recorded:
        if failure := program_failure(listed) or program_failure(recorded):
            sys.exit(f"{command}: {failure}")
    total_us, launches = (sum(kernel[key] for kernel in listed["kernels"]) for key in ("total_us", "launches"))
    times = [result[key] for result in (listed, recorded) for key in ("wall_s", "program_s")]
    return [bare, *times, recorded["bytes"], total_us / launches]


def overhead(warpdial: Warpdial, arguments: argparse.Namespace) -> bool:
    """`--list` adds under 10% where kernels run 100 µs or more, and recording 100 MB adds under 1 s."""
    if not arguments.listing + arguments.recording:
        sys.exit("give --listing or --recording")
    met = []
    for command in dict.fromkeys(arguments.listing + arguments.recording):
        wall(shlex.split(command), warpdial.timeout)
        rounds = [time_overhead(warpdial, command) for _ in range(arguments.runs)]
        bare, list_wall, listed, record_wall, recorded, size, kernel_us = map(statistics.median, zip(*rounds))
        bares = [figures[0] for figures in rounds]
        print(f"{command}: bare {bare:.3f} s ({min(bares):.3f} to {max(bares):.3f}), {kernel_us:.0f} µs a launch")
        print(f"  --list: {list_wall:.3f} s in all, {list_wall / bare - 1:+.1%}; the program {listed / bare - 1:+.1%}")
        print(f"  record: {record_wall:.3f} s in all; the program {recorded - bare:+.3f} s, for {size / 1e6:.1f} MB")
        if command in arguments.listing:
            met.append(judge("  --list adds under 10% in all", list_wall < 1.1 * bare))
        if command in arguments.recording:
            met.append(judge("  100 MB or more add under 1 s", size >= 100e6 and recorded - bare < 1))
    return all(met)


class Tui:
    """The TUI on a terminal that knows just enough to tell what is on its screen."""

    ROWS, COLUMNS = 44, 220
    TOKEN = re.compile(r"\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\].*?(?:\x07|\x1b\\)|\x1b[^\[\]]|([^\x1b]+)", re.DOTALL)

    def __init__(self, warpdial: Warpdial, project: Path) -> None:
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (self.ROWS, self.COLUMNS))
        self.process = subprocess.Popen(
            [warpdial.binary, project],
            env=warpdial.environment,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
        )
        os.close(slave)
        self.timeout, self.decoder, self.unread = warpdial.timeout, codecs.getincrementaldecoder("utf-8")("replace"), ""
        self.cells: dict[tuple[int, int], str] = {}
        self.row = self.column = 0

    def read(self, seconds: float) -> None:
        while select.select([self.master], [], [], seconds)[0]:
            try:
                self.unread += self.decoder.decode(os.read(self.master, 1 << 16))
            except OSError:
                sys.exit(f"the TUI has ended:\n{self.screen()}")
            seconds = 0
        end = 0
        while token := self.TOKEN.match(self.unread, end):
            end, (numbers, action, text) = token.end(), token.groups()
            if action == "H":
                self.row, self.column = (int(number) - 1 for number in (numbers or "1;1").split(";"))
            elif action == "J":
                self.cells.clear()
            for letter in text or "":
                self.cells[self.row, self.column] = letter
                self.column += 1
        self.unread = self.unread[end:]

    def screen(self) -> str:
        rows = ("".join(self.cells.get((row, column), " ") for column in range(self.COLUMNS)) for row in range(self.ROWS))
        return "\n".join(row.rstrip() for row in rows)

    def variants(self) -> str:
        """The rows of the table of variants."""
        lines = self.screen().splitlines()
        top = next((row for row, line in enumerate(lines) if " Variants " in line), None)
        if top is None:
            return ""
        left = lines[top].index(" Variants ") - 1
        return "\n".join(line[left:] for line in lines[top + 2 :]).partition("──")[0].partition("━━")[0]

    def until(self, what: str, is_there: Callable[[str], object]) -> str:
        end = time.perf_counter() + self.timeout
        while not is_there(table := self.variants()):
            has_error = any(line.startswith(" ✗ ") for line in self.screen().splitlines())
            if has_error or NO_VERDICT.search(table) or time.perf_counter() > end:
                sys.exit(f"the TUI does not show {what}:\n{self.screen()}")
            self.read(0.1)
        return table

    def press(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def rest(self, seconds: float = 0.5) -> None:
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self.read(left)

    def warm_up(self) -> None:
        self.until("the base", lambda table: "press b" in table or "no GPU" in table)
        self.press("b")
        self.until("a first time", re.compile(r"base .*\d (µs|ms|s)\b").search)

    def verdict_after(self, change: Callable[[], object]) -> tuple[float, str]:
        self.rest()
        start = time.perf_counter()
        change()
        self.until("the change", lambda table: not VERDICT.search(table))
        self.press("b")
        table = self.until("a verdict", VERDICT.search)
        took = time.perf_counter() - start
        if "= base" in table or NO_VERDICT.search(table):
            sys.exit(f"the change must alter the code, and not its result:\n{table}")
        return took, VERDICT.findall(table)[0]

    def close(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        os.close(self.master)


class Loop:
    """A recorded kernel, and the two ways to change it. Each measurement has its own cache, which knows only the base."""

    def __init__(self, warpdial: Warpdial, arguments: argparse.Namespace, project: Path) -> None:
        self.warpdial, self.arguments, self.project, self.recorded = warpdial, arguments, project, project.read_text()
        self.source, self.old, self.new = Path(arguments.edit[0]), *(text.encode() for text in arguments.edit[1:])
        self.original = self.source.read_bytes()
        self.options = (arguments.option or OPTIONS)[: arguments.runs]
        self.numbers = range(2, 2 + arguments.runs)
        # An edit gets its verdict beside a variant that keeps the source as it was.
        self.before = f"[variants.before]\nsource = {json.dumps(shutil.copy(self.source, str(warpdial.folder)))}\n"

    def edit(self, number: int) -> None:
        self.source.write_bytes(self.original.replace(self.old, self.new.replace(b"{n}", b"%d" % number)))

    def restore(self) -> None:
        if self.source.read_bytes() != self.original:
            self.source.write_bytes(self.original)

    def start(self, variant: str = "") -> Warpdial:
        self.restore()
        self.project.write_text(f"{self.recorded}\n{variant}")
        return self.warpdial.afresh()

    def rebuild(self, number: int) -> list[float]:
        self.edit(number)
        commands = [["sh", "-c", self.arguments.build], shlex.split(self.arguments.run)]
        return [wall(command, self.warpdial.timeout) for command in commands]

    def warm_up(self, warpdial: Warpdial) -> set[str]:
        """Gives the hashes of the code that the cache now knows."""
        result = warpdial("bench", str(self.project), "--time-limit", "0.01")
        if failure := base_failure(result):
            sys.exit(failure)
        return {variant["kernel"]["code_hash"] for variant in result["variants"] if variant["kernel"]}

    def bench(self, warpdial: Warpdial, name: str, known: set[str]) -> tuple[float, str]:
        result = warpdial("bench", str(self.project))
        if failure := base_failure(result):
            sys.exit(failure)
        variants = {variant["name"]: variant for variant in result["variants"]}
        other = variants[name]
        if other["status"] != "ok" or not other["verdict"]:
            sys.exit(f"{name} is {other['status']}, with no verdict: {complaint(other, result)}")
        hashes = {variants[side]["kernel"]["code_hash"] for side in ("base", name)}
        if hashes <= known:
            sys.exit("each change must give the kernel code that it has not had before")
        known |= hashes
        return result["wall_s"], other["verdict"]

    def option_once(self) -> Iterator[tuple[float, str]]:
        known = self.warm_up(warpdial := self.start())
        for option in self.options:
            key, _, value = option.partition("=")
            literal = value if re.fullmatch(r"\d+|true|false", value) else json.dumps(value)
            self.project.write_text(f"{self.recorded}\n[variants.changed]\n{key} = {literal}\n")
            yield self.bench(warpdial, "changed", known)

    def edit_once(self) -> Iterator[tuple[float, str]]:
        known = self.warm_up(warpdial := self.start(self.before))
        for number in self.numbers:
            self.edit(number)
            yield self.bench(warpdial, "before", known)

    def option_in_tui(self) -> Iterator[tuple[float, str]]:
        with closing(Tui(self.start(), self.project)) as tui:
            tui.warm_up()
            for option in self.options:
                yield tui.verdict_after(lambda option=option: tui.press(f"s{option}\r"))

    def edit_in_tui(self) -> Iterator[tuple[float, str]]:
        with closing(Tui(self.start(self.before), self.project)) as tui:
            tui.warm_up()
            # Only a verdict that leaves the screen tells that the save has been noticed.
            tui.until("a first verdict", VERDICT.search)
            for number in self.numbers:
                yield tui.verdict_after(lambda number=number: self.edit(number))

    def measure(self) -> bool:
        # A program is rebuilt as a whole for an option as for an edit, so one figure stands beside both.
        rounds = [self.rebuild(number) for number in self.numbers]
        build, rerun, peer = map(statistics.median, [*zip(*rounds), map(sum, rounds)])
        print(f"rebuilding and rerunning: {peer:.2f} s ({build:.2f} s and {rerun:.2f} s)", flush=True)
        met = []
        for what, measurement, target in [
            ("an assembler option, one `bench`", self.option_once, 15),
            ("an edit, one `bench`", self.edit_once, 4),
            ("an assembler option, in the TUI", self.option_in_tui, 15),
            ("an edit, in the TUI", self.edit_in_tui, 4),
        ]:
            results = list(measurement())
            ours = statistics.median(took for took, _ in results)
            each = ", ".join(f"{took:.2f} {verdict}" for took, verdict in results)
            figures = f"{ours:.2f} s ({each}), {peer / ours:.1f} times as fast; the target of {target}"
            met.append(judge(f"{what}: {figures}", peer / ours >= target))
        return all(met)


def loop(warpdial: Warpdial, arguments: argparse.Namespace) -> bool:
    """A checked verdict beats rebuilding and rerunning 15 times for an assembler option, and 4 times for an edit."""
    source, old, new = arguments.edit
    if old not in Path(source).read_text() or "{n}" not in new:
        sys.exit(f"OLD must be in {source}, and {{n}} in NEW")
    wall(["sh", "-c", arguments.build], warpdial.timeout)
    with warpdial.recording(arguments.run, *shlex.split(arguments.record_flags)) as recorded:
        if failure := program_failure(recorded):
            sys.exit(failure)
        kernel = next((kernel for kernel in recorded["kernels"] if kernel["project"]), recorded["kernels"][0])
        print(f"{kernel['name']}: replay {kernel['replay']}; `record` took {recorded['wall_s']:.2f} s, once")
        if kernel["tunable"] != "source":
            sys.exit(f"its source was not found: {kernel['reason'] or complaint(recorded)}")
        changes = Loop(warpdial, arguments, Path(kernel["project"]))
        try:
            return changes.measure()
        finally:
            changes.restore()
            wall(["sh", "-c", arguments.build], warpdial.timeout)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, fromfile_prefix_chars="@"
    )
    parser.add_argument("binary")
    parts = parser.add_subparsers(required=True)

    def add(part: Callable[[Warpdial, argparse.Namespace], bool]) -> argparse.ArgumentParser:
        own = parts.add_parser(part.__name__, help=(part.__doc__ or "").replace("%", "%%"))
        own.set_defaults(part=part)
        own.add_argument("--timeout", type=float, default=120, help="seconds for each process")
        return own

    own = add(batch)
    own.add_argument("commands", nargs="+", metavar="COMMAND")
    own.add_argument("--jobs", type=int, default=4, help="programs at a time")
    own.add_argument("--keep", type=Path, metavar="DIR", help="write the JSON of each program here")
    own.add_argument("--quick", action="store_true", help="run `bench` on the hottest kernels only")
    own = add(addresses)
    own.add_argument("projects", nargs="+", metavar="FILE")
    own.add_argument("--jobs", type=int, default=4, help="replays at a time")
    own.add_argument("--runs", type=int, default=100, help="replays in all, of the files in turn")
    own = add(overhead)
    own.add_argument("--listing", action="append", default=[], metavar="COMMAND", help="one with kernels of 100 µs or more")
    own.add_argument("--recording", action="append", default=[], metavar="COMMAND", help="one with 100 MB to record")
    own.add_argument("--runs", type=int, default=5)
    own = add(loop)
    own.add_argument("--build", required=True, metavar="COMMAND", help="for the shell; it is run again after FILE is restored")
    own.add_argument("--run", required=True, metavar="COMMAND", help="its hottest recorded kernel is the one that is changed")
    own.add_argument("--edit", required=True, nargs=3, metavar=("FILE", "OLD", "NEW"), help="{n} in NEW is 2, 3, and so on")
    own.add_argument("--option", action="append", metavar="KEY=VALUE", help="one for each run, all of one key")
    own.add_argument("--record-flags", default="", metavar="FLAGS", help="such as --record-flags='-k gemm'")
    own.add_argument("--runs", type=int, default=3)
    return parser.parse_args()


def main() -> int:
    arguments = parse()
    # An edited source is restored on this way out too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    print(arguments.part.__doc__, flush=True)
    with tempfile.TemporaryDirectory() as work:
        warpdial = Warpdial(str(Path(arguments.binary).resolve()), Path(work), arguments.timeout)
        return 0 if arguments.part(warpdial, arguments) else 1


if __name__ == "__main__":
    sys.exit(main())
