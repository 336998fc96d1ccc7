"""Planning time, launcher memory and graph size as a dataset grows to 100,000 files and 990M frames.

The metadata is real, and so is the listing, of empty files. Scanning is parallel work that is not measured here, so
the planner is given the scans that files of 11 episodes of 900 frames would have.

Exits 1 if the launcher takes over 1 GB, or the graph grows, also with spans in the metadata of 110,000 episodes.
"""

import argparse
import json
import pickle
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from label_layouts import Segment, put_spans_in_episode_list, put_spans_in_info
from measure import PREBAKE, measure, median_seconds, note, peak_megabytes, print_setting, print_table
from prebake.core.identity import data_files
from prebake.core.parquet import DIGEST_BYTES
from prebake.core.storage import Location
from prebake.pipeline.base.settings import load_settings
from prebake.pipeline.output.cache import Cache
from prebake.pipeline.output.claims import make_claim
from prebake.pipeline.output.workspace import Workspace
from prebake.pipeline.sources.dataset.scan import DataFile, FileScan
from prebake.pipeline.stages.plan_shards import plan_shards
from prebake.pipeline.stages.run import Run
from prebake.pipeline.synthetic import Shape, generate
from prebake.pipeline.synthetic.meta import DATA_PATH, FILES_PER_CHUNK

EPISODES_PER_FILE, FRAMES_PER_EPISODE = 11, 900
RECIPE = "subtask_mem_vqa_speech"
SPANS = {"info.json": put_spans_in_info, "the episode list": put_spans_in_episode_list}
FILES_WITH_SPANS, SPANS_PER_EPISODE = 10_000, 9
MOST_LAUNCHER_MEGABYTES = 1000
MOST_GRAPH_GROWTH = 1.05  # against the graph for one file


def lay_out(dataset: Path, files: int, spans: str | None) -> None:
    generate(dataset, Shape(episodes=1, frames=3, language=not spans))
    episodes = files * EPISODES_PER_FILE
    lengths = pa.table({"episode_index": np.arange(episodes), "length": np.full(episodes, FRAMES_PER_EPISODE)})
    pq.write_table(lengths, dataset / "meta/episodes/chunk-000/file-000.parquet")
    info = json.loads((dataset / "meta/info.json").read_text())
    totals = {"total_episodes": episodes, "total_frames": episodes * FRAMES_PER_EPISODE}
    (dataset / "meta/info.json").write_text(json.dumps(info | totals))
    for number in range(files):
        chunk_index, file_index = divmod(number, FILES_PER_CHUNK)
        file = dataset / DATA_PATH.format(chunk_index=chunk_index, file_index=file_index)
        file.parent.mkdir(exist_ok=True)
        file.touch()
    if spans:
        SPANS[spans](dataset, {episode: segments(episode) for episode in range(episodes)})


def segments(episode: int) -> list[Segment]:
    """No two have the same text."""
    frames = FRAMES_PER_EPISODE // SPANS_PER_EPISODE
    starts = range(0, FRAMES_PER_EPISODE, frames)
    return [Segment(f"Move item {start} of batch {episode} onto the shelf.", start, start + frames) for start in starts]


def scan_of(number: int, file: DataFile) -> FileScan:
    episodes = range(number * EPISODES_PER_FILE, (number + 1) * EPISODES_PER_FILE)
    return FileScan(
        file,
        spans=[(episode, FRAMES_PER_EPISODE) for episode in episodes],
        tasks=[(episode, 0) for episode in episodes],
        index_runs=[(e * FRAMES_PER_EPISODE, (e + 1) * FRAMES_PER_EPISODE, e) for e in episodes],
        group_rows=[FRAMES_PER_EPISODE] * EPISODES_PER_FILE,
        digests=Random(number).randbytes(DIGEST_BYTES * EPISODES_PER_FILE),
    )


def plan(folder: Path) -> None:
    """Run PlanShards, and print its seconds, its shards, the bytes of its largest element and whether it has labels."""
    settings, workspace = load_settings(folder / "dataset", RECIPE), Workspace(Location.of(folder / "out"))
    scans = [scan_of(number, DataFile(*file)) for number, file in enumerate(data_files(settings.dataset).items())]
    run, claim = Run(settings, cache=Cache(workspace)), make_claim(workspace)
    started = time.perf_counter()
    groups, whole = plan_shards([scans], run, claim)
    seconds = time.perf_counter() - started
    if whole.faults:
        sys.exit(f"the plan has faults: {whole.faults}")
    print(
        json.dumps(
            [seconds, len(whole.shards), max(len(pickle.dumps(e)) for e in (*groups, whole)), bool(whole.source.labels)]
        )
    )


def row(files: int, spans: str | None, runs: int, usual_graph: int | None) -> tuple[list[str], int]:
    """With the bytes of its graph."""
    note(f"{files:,} files" + (f", spans in {spans}" if spans else ""))
    with tempfile.TemporaryDirectory() as folder:
        lay_out(Path(folder) / "dataset", files, spans)
        places = f"{folder}/dataset", "--recipe", RECIPE, "--output", f"{folder}/out"
        launcher = [measure(PREBAKE, "render", *places, "--dry_run=true", "--json") for _ in range(runs)]
        planner = [measure(sys.executable, __file__, "--plan", folder) for _ in range(runs)]
    seconds, shards, largest, labelled = sorted(json.loads(run.stdout) for run in planner)[runs // 2]
    graph, episodes = json.loads(launcher[0].stdout)["graph_bytes"], files * EPISODES_PER_FILE
    faults = {
        "TOO MUCH MEMORY": peak_megabytes(launcher) > MOST_LAUNCHER_MEGABYTES,
        "GRAPH GREW": graph > MOST_GRAPH_GROWTH * (usual_graph or graph),
        "SPANS NOT READ": bool(spans) != labelled,
    }
    return [
        *(f"{count:,}" for count in (files, episodes, episodes * FRAMES_PER_EPISODE)),
        spans or "",
        f"{shards:,}",
        f"{median_seconds(launcher):.1f} s, {peak_megabytes(launcher):,.0f} MB",
        f"{graph / 1e3:.1f} kB",
        f"{seconds:.2f} s, {peak_megabytes(planner):,.0f} MB",
        f"{largest / 1e6:.1f} MB",
        ", ".join(fault for fault, holds in faults.items() if holds) or "ok",
    ], graph


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--plan", type=Path, help=argparse.SUPPRESS)  # A process of its own has a peak of its own.
    arguments = parser.parse_args()
    if arguments.plan:
        plan(arguments.plan)
        return 0
    print_setting(arguments.runs)
    first, usual_graph = row(1, None, arguments.runs, None)
    cases = [*((files, None) for files in arguments.files), *((FILES_WITH_SPANS, spans) for spans in SPANS)]
    rows = [first, *(row(*case, arguments.runs, usual_graph)[0] for case in cases)]
    sizes = ["Files", "Episodes", "Frames", "Spans in", "Shards"]
    print_table([*sizes, "Launcher (dry run)", "Graph", "PlanShards", "Largest element", "Verdict"], rows)
    return 0 if all(cells[-1] == "ok" for cells in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
