"""Timing whole commands, and printing the results."""

import argparse
import os
import platform
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
PREBAKE = Path(sys.executable).with_name("prebake")
CORES = 2  # Every command is pinned to as many, so that a larger machine favours nobody.
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of the largest process
    stdout: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.megabytes:,.0f} MB"


Step = tuple[str, int, Timing]  # a command's name, and the frames or pictures that it wrote


class Results:
    """The runs of several commands, by name."""

    def __init__(self) -> None:
        self.timings: dict[str, list[Timing]] = {}
        self.sizes: dict[str, int] = {}

    def add(self, name: str, size: int, timing: Timing) -> None:
        self.timings.setdefault(name, []).append(timing)
        self.sizes[name] = size

    def seconds(self, name: str) -> float:
        return median_seconds(self.timings[name])

    def megabytes(self, name: str) -> float:
        return peak_megabytes(self.timings[name])

    def print(self, unit: str) -> None:
        header = ["Command", unit, "Runs", "Seconds", "Range", "CPU seconds", f"{unit}/s", "Peak MB"]
        print_table(header, list(map(self._row, self.timings)))

    def _row(self, name: str) -> list[str]:
        runs, size, each = self.timings[name], self.sizes[name], [run.seconds for run in self.timings[name]]
        return [
            name,
            f"{size:,}" if size else "",
            str(len(runs)),
            f"{self.seconds(name):.2f}",
            f"{min(each):.2f} to {max(each):.2f}",
            f"{median_cpu_seconds(runs):.2f}",
            f"{size / self.seconds(name):,.0f}" if size else "",
            f"{self.megabytes(name):,.0f}",
        ]


def measure(*command: object, cores: int = CORES, **environment: str) -> Timing:
    """A command that fails ends the benchmark: its time would mean nothing."""
    words = [str(word) for word in command]
    _read_through([word for word in command if isinstance(word, Path)])
    with tempfile.NamedTemporaryFile("r") as result:
        stopwatch = [sys.executable, "-IS", str(HERE / "stopwatch.py"), result.name, str(cores)]
        run = subprocess.run(stopwatch + words, env=os.environ | OFFLINE | environment, capture_output=True, text=True)
        if run.returncode:
            sys.exit(f"{shlex.join(words)} failed:\n{run.stderr}")
        seconds, cpu_seconds, peak = map(float, result.read().split())
    return Timing(seconds, cpu_seconds, peak / 1e6, run.stdout)


def _read_through(folders: Sequence[Path]) -> None:
    """Otherwise the first command of a pair would fill the page cache for the second."""
    for file in (file for folder in folders for file in folder.rglob("*") if file.is_file()):
        with file.open("rb") as stream:
            while stream.read(1 << 20):
                pass


def render(dataset: Path, recipe: object, output: Path, *options: object, cores: int = CORES) -> Timing:
    return measure(PREBAKE, "render", dataset, "--recipe", recipe, "--output", output, *options, cores=cores)


def export(dataset: Path, recipe: object, output: Path, *options: object) -> Timing:
    return measure(PREBAKE, "export", dataset, "--recipe", recipe, "--output", output, *options)


def shard_names(output: Path) -> set[str]:
    """They hold a hash of the content."""
    return {shard.name for shard in (*output.glob("*.parquet"), *output.glob("train/*.parquet"))}


def require_new_shards(before: set[str], output: Path) -> None:
    if kept := before & shard_names(output):
        sys.exit(f"the recipe edit was to change every shard, but left {len(kept)} as they were")


def median_seconds(timings: Sequence[Timing]) -> float:
    return statistics.median(timing.seconds for timing in timings)


def median_cpu_seconds(timings: Sequence[Timing]) -> float:
    return statistics.median(timing.cpu_seconds for timing in timings)


def peak_megabytes(timings: Sequence[Timing]) -> float:
    return max(timing.megabytes for timing in timings)


def argument_parser(description: str | None, frames: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--data", type=Path, default=HERE.parent / ".bench", help="where generated data is kept")
    parser.add_argument("--frames", type=int, default=frames, help="the size of the largest dataset")
    parser.add_argument("--runs", type=int, default=3, help="how often each command is timed")
    return parser


def print_setting(runs: int, *packages: str) -> None:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    cores = min(CORES, len(os.sched_getaffinity(0)))
    versions = ", ".join(f"{name} {version(name)}" for name in ("prebake", "apache-beam", "pyarrow", *packages))
    print(f"{cores} cores of {processor}; Python {platform.python_version()}, {versions}; medians of {runs} runs\n")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, to be pasted into the docs."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, ["-" * width for width in widths], *rows):
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)), "|")
    print(flush=True)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
