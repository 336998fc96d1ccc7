"""Short files are decoded once, by the scan, and give the same shards as when they are read later."""

from random import Random

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from prebake.core.findings import DatasetError
from prebake.core.identity import data_files
from prebake.core.storage import Location
from prebake.pipeline import render
from prebake.pipeline.sources.dataset import scanner
from prebake.pipeline.sources.dataset.scan import DataFile, ExtraColumns
from prebake.pipeline.stages import handover, reading, scan_files
from prebake.pipeline.synthetic import Shape, generate


def names(dataset, output, **options):
    return [shard.name for shard in render(dataset, "subtask_mem", output, workers=1, **options).manifest.shards]


def cut_anew(dataset, seed):
    """The same frames in files that end within episodes."""
    [file] = dataset.glob("data/*/*.parquet")
    table, random = pq.read_table(file), Random(seed)
    cuts = [0, *sorted(random.sample(range(1, len(table)), 39)), len(table)]
    for number in range(40):
        pq.write_table(table[cuts[number] : cuts[number + 1]], file.with_name(f"file-{number:03}.parquet"))


def test_short_files_are_not_opened_again(tmp_path, monkeypatch):
    generate(tmp_path / "data", Shape(episodes=20, frames=60, episodes_per_file=1))
    expected = names(tmp_path / "data", tmp_path / "read", force=True)
    monkeypatch.setattr(reading, "open_data_file", None)
    assert names(tmp_path / "data", tmp_path / "out") == expected


@pytest.mark.parametrize("seed", range(3))
def test_bundles_shards_and_files_may_end_anywhere(tmp_path, monkeypatch, seed):
    generate(tmp_path / "data", Shape(episodes=6, frames=200))
    cut_anew(tmp_path / "data", seed)
    monkeypatch.setattr(scan_files, "_FILES_PER_GROUP", 17)
    monkeypatch.setattr(handover, "_MOST_FRAMES", 40)  # Longer files then lie between those of a bundle.
    expected = names(tmp_path / "data", tmp_path / "read", shard_frames=300, force=True)
    assert names(tmp_path / "data", tmp_path / "out", shard_frames=300) == expected


def test_files_that_are_scanned_in_step_are_not_kept_open(tmp_path):
    generate(tmp_path / "data", Shape(episodes=40, frames=20, episodes_per_file=1))
    dataset, counts = Location.of(tmp_path / "data"), []

    def count_descriptors(*_):
        counts.append(sum(file.path.startswith(dataset.url) for file in psutil.Process().open_files()))
        yield

    files = [DataFile(*file) for file in data_files(dataset).items()]
    assert len(list(scanner.scan_files(dataset, files, ExtraColumns(), count_descriptors))) == len(counts) == 40
    assert not any(counts)


def test_a_fault_met_in_the_scan_is_reported_as_the_read_reports_it(tmp_path):
    generate(tmp_path / "data", Shape(episodes=20, frames=60, episodes_per_file=1))
    table = pq.read_table(file := tmp_path / "data/data/chunk-000/file-007.parquet")
    table = table.drop_columns("timestamp").append_column("timestamp", pa.array(["soon"] * len(table)))
    pq.write_table(table, file)
    with pytest.raises(DatasetError, match=r"file-007\.parquet"):
        names(tmp_path / "data", tmp_path / "out")
    skipped = render(tmp_path / "data", "subtask_mem", tmp_path / "rest", skip_bad_episodes=True).manifest.skipped
    assert [entry.episode for entry in skipped] == [7]
