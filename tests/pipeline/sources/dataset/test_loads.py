"""Frames count for more than themselves only where their annotations take much memory."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from prebake.core.identity import data_files
from prebake.core.storage import Location
from prebake.pipeline import render
from prebake.pipeline.sources.dataset.scan import DataFile, ExtraColumns
from prebake.pipeline.sources.dataset.scanner import scan_file
from prebake.pipeline.synthetic import Shape, generate
from support.datasets import row


def weight_of_a_frame(folder):
    dataset = Location.of(folder)
    scans = [scan_file(dataset, DataFile(*file), ExtraColumns()) for file in data_files(dataset).items()]
    return sum(sum(scan.weights()) for scan in scans) / sum(sum(scan.group_rows) for scan in scans)


def test_the_annotators_frames_weigh_one_and_those_with_events_throughout_more(tmp_path):
    generate(tmp_path / "usual", Shape(episodes=20))
    generate(tmp_path / "dense", Shape(episodes=2, vqa_per_second=30))
    assert weight_of_a_frame(tmp_path / "usual") == 1
    assert 5 < weight_of_a_frame(tmp_path / "dense") < 6


def test_heavy_frames_get_smaller_shards(tmp_path):
    generate(tmp_path / "dense", Shape(episodes=4, frames=100, vqa_per_second=30))
    assert len(render(tmp_path / "dense", "subtask", tmp_path / "out", shard_frames=600).manifest.shards) > 1


@pytest.mark.parametrize(("file_frames", "group_frames"), [(32_768, 32_768), (32_768, 512), (2048, 2048)])
def test_lists_that_differ_on_every_frame_weigh_by_their_rows_in_any_layout(tmp_path, file_frames, group_frames):
    index = np.arange(32_768)
    lists = pa.array([[row("subtask", text, at=0)] * 30 for text in "ab"]).take(index % 2)
    keys = {"index": index, "episode_index": index // 512, "task_index": index * 0, "timestamp": index / 30}
    table = pa.table(keys | {"language_persistent": lists})
    (tmp_path / "data/chunk-000").mkdir(parents=True)
    for start in range(0, len(table), file_frames):
        file = tmp_path / f"data/chunk-000/{start:06d}.parquet"
        pq.write_table(table.slice(start, file_frames), file, row_group_size=group_frames)
    assert 6 < weight_of_a_frame(tmp_path) < 8


def test_copied_images_close_a_shard_sooner_and_copied_numbers_do_not(tmp_path):
    generate(tmp_path / "data", Shape(episodes=4))
    for file in (tmp_path / "data/data").rglob("*.parquet"):
        table = pq.read_table(file)
        images = pa.array(b"%4000d" % index for index in table["index"].to_pylist())
        pq.write_table(table.append_column("image", images), file)

    def shards(column):
        return render(
            tmp_path / "data", "subtask", tmp_path / column, columns=column, shard_frames=8000
        ).manifest.shards

    assert (len(shards("action")), len(shards("image"))) == (1, 4)
