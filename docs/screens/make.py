#!/usr/bin/env python3
"""Makes the README's screens, by driving the real binary in tmux and drawing what it shows as SVG.

    python3 docs/screens/make.py target/release/warpdial                  # the scenes that need no GPU
    python3 docs/screens/make.py target/release/warpdial record --raw     # needs a GPU and nvcc
    python3 docs/screens/make.py target/release/warpdial record --redraw  # from the capture that --raw kept
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from html import escape
from itertools import groupby
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent.parent / "assets/examples"
# The first line clears whatever the system's own bashrc has printed.
BASHRC = r"""printf '\e[H\e[2J'
PS1='\[\e[32m\]$\[\e[0m\] '
PROMPT_COMMAND='echo $? >> ~/statuses'
"""


@dataclass
class Frame:
    """A screen as `tmux capture-pane -e` gives it. In an animation, it stays for `seconds` above its caption."""

    screen: str
    caption: str = ""
    seconds: float = 0


class SceneError(Exception):
    """A command failed, or the screen did not come to show what was expected."""


@dataclass
class Terminal:
    """A shell in a tmux server of its own, and the frames that were taken of it."""

    home: Path
    environment: dict[str, str]
    deadline: float
    frames: list[Frame] = field(default_factory=list)

    def tmux(self, *arguments: str) -> str:
        command = ["tmux", "-u", "-f", os.devnull, "-S", str(self.home / "tmux"), *arguments]
        return subprocess.check_output(command, env=self.environment, encoding="utf-8", timeout=10)

    def open(self, columns: int, rows: int, *examples: str) -> None:
        for name in examples:
            shutil.copy(EXAMPLES / name, self.home / "work")
        (self.home / "bashrc").write_text(BASHRC)
        size = ["-x", str(columns), "-y", str(rows)]
        shell = ["bash", "--noprofile", "--rcfile", str(self.home / "bashrc")]
        self.tmux("set", "-g", "status", "off", ";", "new", "-d", *size, "-c", str(self.home / "work"), *shell)
        self.wait("the shell", lambda: len(self.statuses()) == 1)

    def statuses(self) -> list[str]:
        """The shell adds one before each prompt."""
        return (self.home / "statuses").read_text().split()

    def wait(self, what: str, is_done: Callable[[], bool]) -> None:
        while not is_done():
            if time.monotonic() > self.deadline:
                raise SceneError(f"gave up waiting for {what}")
            time.sleep(0.05)

    def expect(self, *patterns: str) -> None:
        """Waits until the screen shows all the patterns, and no work in progress."""

        def is_shown() -> bool:
            text = self.tmux("capture-pane", "-p")
            is_busy = re.search("compiling|disassembling|reading the SASS", text)
            return not is_busy and all(re.search(pattern, text) for pattern in patterns)

        self.wait(" and ".join(patterns), is_shown)

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def start(self, command: str) -> None:
        self.press("-l", command)
        self.press("Enter")

    def run(self, command: str) -> None:
        earlier = len(self.statuses())
        self.start(command)
        self.wait(f"`{command}`", lambda: len(self.statuses()) > earlier)
        if self.statuses()[-1] != "0":
            raise SceneError(f"`{command}` exited with {self.statuses()[-1]}")

    def take(self, caption: str = "", seconds: float = 0) -> None:
        self.frames.append(Frame(self.tmux("capture-pane", "-p", "-e", "-N"), caption, seconds))


@contextmanager
def new_terminal(binary: Path, seconds: float) -> Iterator[Terminal]:
    """It has the user's toolchains, and none of the user's configuration, cache or history."""
    data = Path(os.environ.get("XDG_DATA_HOME", Path.home() / ".local/share")) / "warpdial"
    toolchains = Path(os.environ.get("WARPDIAL_DATA_DIR", data)).absolute() / "toolchains"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        home = Path(folder).resolve()
        for name in ["bin", "work", "data"]:
            (home / name).mkdir()
        (home / "bin/warpdial").symlink_to(binary.resolve(strict=True))
        if toolchains.exists():
            (home / "data/toolchains").symlink_to(toolchains)
        (home / "statuses").touch()
        (home / ".gitconfig").write_text("[user]\nname = Example\nemail = example@example.com\n")

        environment = {name: value for name, value in os.environ.items() if name not in ["NO_COLOR", "TMUX"]}
        environment |= {f"WARPDIAL_{name.upper()}_DIR": str(home / name) for name in ["cache", "data", "config"]}
        environment |= {"HOME": str(home), "LC_ALL": "C.UTF-8", "COLORTERM": "truecolor"}
        environment["PATH"] = f"{home / 'bin'}:{os.environ['PATH']}:/usr/local/cuda/bin"
        terminal = Terminal(home, environment, time.monotonic() + seconds)
        try:
            yield terminal
        finally:
            if (home / "tmux").exists():
                terminal.tmux("kill-server")


# The scenes

EFFECTS_ARE_DONE = r"(?m)^[┗╰][━─]+[┛╯]"


def open_nbody(terminal: Terminal) -> None:
    """The block size is given, since there is no project file to say it."""
    terminal.open(128, 30, "nbody.cu")
    terminal.run("git init -q && git add nbody.cu && git commit -qm 'Add the kernel'")
    terminal.start("warpdial nbody.cu --arch sm_90 --block 256")
    terminal.expect("fast_math +●", EFFECTS_ARE_DONE)


def demo(terminal: Terminal) -> None:
    open_nbody(terminal)
    terminal.take("warpdial nbody.cu: a green dot marks each option that changes this kernel", 3.5)
    terminal.press("Space")
    terminal.expect("SASS changed", EFFECTS_ARE_DONE)
    terminal.take("space: toggle fast_math, and read what it did", 4)
    terminal.press("2")
    terminal.expect(r"change 1/\d+")
    terminal.take("2: the diff of the SASS", 3.5)
    terminal.press("4")
    terminal.expect("vs A")
    terminal.take("4: the instructions that each source line gained or lost", 3.5)
    terminal.press("5")
    terminal.expect("Occupancy by registers")
    terminal.take("5: live registers and occupancy", 3.5)


def flag(terminal: Terminal) -> None:
    open_nbody(terminal)
    terminal.press("Down", "Down", "Down", "Space", "2")
    terminal.expect("B v1: prec_sqrt=false", r"change 1/\d+", EFFECTS_ARE_DONE)
    terminal.take()


def commit(terminal: Terminal) -> None:
    open_nbody(terminal)
    source = terminal.home / "work/nbody.cu"
    source.write_text(source.read_text().replace("/ (r2 * sqrtf(r2))", "* rsqrtf(r2 * r2 * r2)"))
    terminal.expect("SASS changed")
    terminal.press("H")
    terminal.expect("A HEAD", "SASS changed", EFFECTS_ARE_DONE)
    terminal.take()


def record(terminal: Terminal) -> None:
    terminal.open(128, 80, "neighbours.cu")
    terminal.run("nvcc -arch=native -lineinfo neighbours.cu -o neighbours")
    terminal.run("warpdial record -o rec -- ./neighbours")
    terminal.run("warpdial tune rec/distances.warpdial.toml --vary define.PAD=0,1 --vary define.DEPTH=32,64,128")
    terminal.run("printf '[variants.padded]\\ndefine.PAD = 1\\n' >> rec/distances.warpdial.toml")
    terminal.run("warpdial run rec/distances.warpdial.toml --variant padded -- ./neighbours")
    terminal.take()


SCENES = {"demo": demo, "flag": flag, "commit": commit, "record": record}

# Reading a capture

GROUND, INK, GREY = "#14161b", "#d5dae3", "#838c9e"
EIGHT_COLOURS = [GREY, "#f2777a", "#8fd175", "#e6c46c", "#74a8f7", "#c49af0", "#62c8d3", INK]
ATTRIBUTES = {1: "bold", 2: "faint", 3: "italic", 4: "underlined", 7: "reversed"}
ENDED_ATTRIBUTES = {22: {"bold", "faint"}, 23: {"italic"}, 24: {"underlined"}, 27: {"reversed"}}


@dataclass(frozen=True)
class Style:
    ink: str = INK
    ground: str = GROUND
    attributes: frozenset[str] = frozenset()


Row = tuple[tuple[str, Style], ...]


def restyle(style: Style, parameters: str) -> Style:
    """Applies one SGR sequence."""
    codes = [int(code or 0) for code in parameters.split(";")]
    while codes:
        code = codes.pop(0)
        layer = "ink" if code // 10 in [3, 9] else "ground"
        if code == 0:
            style = Style()
        elif code in ATTRIBUTES:
            style = replace(style, attributes=style.attributes | {ATTRIBUTES[code]})
        elif code in ENDED_ATTRIBUTES:
            style = replace(style, attributes=style.attributes - ENDED_ATTRIBUTES[code])
        elif code in [39, 49]:
            style = replace(style, **{layer: getattr(Style(), layer)})
        elif code in [38, 48] and codes[0] == 2:
            style = replace(style, **{layer: "#" + bytes(codes[1:4]).hex()})
            del codes[:4]
        elif code in [38, 48] and codes[1] < 16:
            style = replace(style, **{layer: EIGHT_COLOURS[codes[1] % 8]})
            del codes[:2]
        elif code // 10 in [3, 4, 9, 10] and code % 10 < 8:
            style = replace(style, **{layer: EIGHT_COLOURS[code % 10]})
        else:
            raise ValueError(f"cannot draw the style {parameters}")
    return style


def read_rows(screen: str) -> list[Row]:
    """Leaves out a shell's last prompt and the empty rows below it."""
    rows: list[Row] = []
    style = Style()
    for line in screen.splitlines():
        cells = []
        for parameters, character in re.findall(r"\x1b\[([0-9;]*)m|(.)", line):
            if not character:
                style = restyle(style, parameters)
            elif "reversed" in style.attributes:
                cells.append((character, Style(style.ground, style.ink, style.attributes - {"reversed"})))
            else:
                cells.append((character, style))
        rows.append(tuple(cells))
    while rows and text_of(rows[-1]).strip() in ["", "$"]:
        rows.pop()
    return rows


def text_of(row: Row) -> str:
    return "".join(character for character, _ in row)


# Drawing

WIDTH, HEIGHT, MARGIN = 9, 18, 8
CSS = """text{font:15px "DejaVu Sans Mono",Menlo,Consolas,"Liberation Mono",monospace}path{fill:none}
.bold{font-weight:bold}.faint{opacity:.6}.italic{font-style:italic}.underlined{text-decoration:underline}"""

# Fonts leave gaps between box characters, so these are drawn: each is a path from the middle of its cell.
CORNERS = ["m5 0h-5v9", "m-5 0h5v9", "m5 0h-5v-9", "m-5 0h5v-9"]
THIN = dict(zip("─│╭╮╰╯┌┐└┘", ["m-4.5 0h9", "m0-9v18", *CORNERS, *CORNERS], strict=True))
THICK = dict(zip("━┃┏┓┗┛", ["m-4.5 0h9", "m0-9v18", *CORNERS], strict=True))


def draw_row(row: Row) -> str:
    shapes = []
    column = 0
    for ground, cells in groupby(row, lambda cell: cell[1].ground):
        count = len(list(cells))
        if ground != GROUND:
            shapes.append(f'<rect x="{column * WIDTH}" width="{count * WIDTH}" height="{HEIGHT}" fill="{ground}"/>')
        column += count
    column = 0
    for style, cells in groupby(row, lambda cell: cell[1]):
        text = text_of(tuple(cells))
        # A character beyond ASCII may come from a font of another width, so it is placed by itself.
        for piece in re.finditer(r"[!-~]+(?: [!-~]+)*|─+|━+|\S", text):
            shapes.append(draw_piece(piece[0], (column + piece.start()) * WIDTH, style))
        column += len(text)
    return "".join(shapes)


def draw_piece(text: str, x: int, style: Style) -> str:
    if text[0] in THIN | THICK:
        path = f"m-4.5 0h{len(text) * WIDTH}" if len(text) > 1 else (THIN | THICK)[text]
        stroke = ' stroke-width="2"' if text[0] in THICK else ""
        return f'<path d="M{x + WIDTH / 2} {HEIGHT // 2}{path}" stroke="{style.ink}"{stroke}/>'
    length = f' textLength="{len(text) * WIDTH}"' if len(text) > 1 else ""
    classes = f' class="{" ".join(sorted(style.attributes))}"' if style.attributes else ""
    return f'<text x="{x}" y="14"{length} fill="{style.ink}"{classes}>{escape(text, quote=False)}</text>'


def draw(frames: list[Frame]) -> str:
    """Several frames make an animation. A row that they share is stored once."""
    screens = [read_rows(frame.screen) for frame in frames]
    columns = max(len(text_of(row).rstrip()) + 1 for rows in screens for row in rows)
    columns = min(columns, max(len(row) for rows in screens for row in rows))
    total, elapsed = sum(frame.seconds for frame in frames), 0.0
    ids: dict[Row, int] = {}
    css, groups = [CSS], []
    for number, (frame, rows) in enumerate(zip(frames, screens, strict=True)):
        if frame.caption:
            style = Style(GROUND, INK, frozenset(["bold"]))
            rows += [(), tuple((character, style) for character in frame.caption.center(columns))]
        uses = [f'<use href="#r{ids.setdefault(row, len(ids))}" y="{y * HEIGHT}"/>' for y, row in enumerate(rows)]
        groups.append(f'<g id="f{number}" opacity="{int(number == 0)}">{"".join(uses)}</g>')
        if len(frames) > 1:
            start, end = elapsed / total, (elapsed + frame.seconds) / total
            css.append(f"@keyframes f{number}{{0%{{opacity:0}}{start:.2%}{{opacity:1}}{end:.2%},to{{opacity:0}}}}")
            css.append(f"#f{number}{{animation:f{number} {total:g}s step-end infinite}}")
            elapsed += frame.seconds

    width, height = columns * WIDTH + 2 * MARGIN, max(map(len, screens)) * HEIGHT + 2 * MARGIN
    box = f'width="{width}" height="{height}"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {box} viewBox="{-MARGIN} {-MARGIN} {width} {height}">']
    lines += ["<style>", *css, "rect{shape-rendering:crispEdges}</style>", "<defs>"]
    lines += [f'<g id="r{number}">{draw_row(row)}</g>' for row, number in ids.items()]
    lines += ["</defs>", f'<rect x="{-MARGIN}" y="{-MARGIN}" {box} fill="{GROUND}"/>', *groups, "</svg>\n"]
    return "\n".join(lines)


def play(scene: str, binary: Path, seconds: float, raw: Path | None) -> list[Frame]:
    with new_terminal(binary, seconds) as terminal:
        try:
            SCENES[scene](terminal)
        except SceneError as error:
            terminal.take()
            sys.exit(f"{terminal.tmux('capture-pane', '-p').rstrip()}\n\n{scene}: {error}")
        finally:
            if raw:
                raw.write_text(json.dumps([asdict(frame) for frame in terminal.frames]))
        return terminal.frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("warpdial", type=Path)
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=", ".join(SCENES))
    parser.add_argument("-o", "--output", type=Path, default=HERE, metavar="DIR")
    parser.add_argument("--timeout", type=float, default=120, metavar="SECONDS", help="for each scene")
    parser.add_argument("--raw", action="store_true", help="keep the capture as SCENE.json, even if the scene fails")
    parser.add_argument("--redraw", action="store_true", help="run nothing, and draw SCENE.json")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.scenes) - set(SCENES):
        parser.error(f"no scene is called {', '.join(unknown)}; there are {', '.join(SCENES)}")

    arguments.output.mkdir(parents=True, exist_ok=True)
    for scene in arguments.scenes or ["demo", "flag", "commit"]:
        raw = arguments.output / f"{scene}.json"
        if arguments.redraw:
            frames = [Frame(**frame) for frame in json.loads(raw.read_text())]
        else:
            frames = play(scene, arguments.warpdial, arguments.timeout, raw if arguments.raw else None)
        raw.with_suffix(".svg").write_text(draw(frames), encoding="utf-8")
        print(raw.with_suffix(".svg"))


if __name__ == "__main__":
    main()
