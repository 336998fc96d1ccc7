"""Damage is a fault that names its file, costs only the episodes that it reaches, and is never a name for our bugs."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from prebake.core.damage import Decoder
from prebake.core.findings import DatasetError
from prebake.core.storage import Location
from prebake.pipeline import render
from prebake.pipeline.inspection.locate import scans_for_episode
from prebake.pipeline.sources.dataset import reader
from prebake.pipeline.sources.dataset.parts import FrameParts
from prebake.pipeline.sources.dataset.scan import DataFile, ExtraColumns
from prebake.pipeline.sources.dataset.scanner import scan_file
from support.datasets import Episode, dataset_of, read_samples, row, speech, write_dataset
from support.forms import Form

FILE = "data/chunk-000/file-000.parquet"
FLIPS = int(os.environ.get("PREBAKE_FOOTER_FLIPS", "1500"))


def one_file(folder, episodes, length, rows, **options):
    steps = [[row("subtask", f"step {e:03d}.{n:02d}", at=n) for n in range(rows)] for e in range(episodes)]
    frames = dataset_of(*(Episode(length, persistent=own, events={1: [speech("On it")]}) for own in steps))
    write_dataset(folder, frames, Form(file_frames=10**6))
    pq.write_table(pq.read_table(folder / FILE), folder / FILE, compression="none", **options)
    return folder


def what_is_read(folder):
    dataset, parts = Location.of(folder), FrameParts()
    file = DataFile(FILE, (dataset / FILE).entry())
    scans_for_episode(dataset, 1, ExtraColumns())
    if (scan := scan_file(dataset, file, ExtraColumns())).faults:
        raise DatasetError(scan.faults)
    with reader.open_data_file(dataset, file) as opened:
        opened.read_frames(0, sum(scan.group_rows), parts)
    keys, lists, events = parts.frames()
    return (
        [column.tolist() for column in keys],
        lists.rows.table.to_pylist(),
        events.table.drop_columns("timestamp").to_pylist(),
    )


def outcomes_of_flips(folder):
    good, expected = (folder / FILE).read_bytes(), what_is_read(folder)
    bits = range(8 * (len(good) - 8 - int.from_bytes(good[-8:-4], "little")), 8 * len(good))
    outcomes = {}
    for bit in Random(0).sample(bits, min(FLIPS, len(bits))):
        data = bytearray(good)
        data[bit // 8] ^= 1 << bit % 8
        (folder / FILE).write_bytes(data)
        try:
            outcomes[bit] = "harmless" if what_is_read(folder) == expected else "misread"
        except DatasetError as error:
            outcomes[bit] = "refused" if FILE in str(error) else "unnamed"
    return outcomes


def test_a_flipped_footer_bit_never_ends_the_process_or_raises_anything_but_a_fault(tmp_path):
    dataset = one_file(tmp_path, 2, 100, 30, row_group_size=100)
    with ProcessPoolExecutor(1, get_context("fork")) as pool:  # An abort would take the tests with it.
        outcomes = list(pool.submit(outcomes_of_flips, dataset).result().values())
    assert "unnamed" not in outcomes
    assert outcomes.count("refused") > len(outcomes) / 4
    # A footer has no checksum, so a flip that makes another valid footer, as of a list's levels, cannot be noticed.
    assert outcomes.count("misread") < len(outcomes) / 500


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("rows", [2, 30], ids=["decoded", "proved"])
def test_a_text_that_fails_its_checksum_never_reaches_a_shard(tmp_path, version, rows):
    options = {"write_page_checksum": True, "data_page_version": version, "row_group_size": 200}
    dataset = one_file(tmp_path / "dataset", 3, 200, rows, **options)
    (dataset / FILE).write_bytes((dataset / FILE).read_bytes().replace(b"step 001.01", b"stop 001.01", 1))
    with pytest.raises(DatasetError, match="checksum"):
        render(dataset, "subtask_joint", tmp_path / "out", workers=1)
    manifest = render(dataset, "subtask_joint", tmp_path / "out", workers=1, skip_bad_episodes=True).manifest
    assert [skipped.episode for skipped in manifest.skipped] == [1]


def test_a_damaged_page_costs_the_rest_of_its_row_group_and_is_not_decoded_again_for_each_episode(
    tmp_path, monkeypatch
):
    options = {"use_dictionary": False, "row_group_size": 400, "max_rows_per_page": 10}
    dataset = one_file(tmp_path / "dataset", 50, 10, 2, **options)
    (dataset / FILE).write_bytes(
        (dataset / FILE).read_bytes().replace(b"\x0b\0\0\0step 020.01", b"\xff\xff\xff\x7f" * 3 + b"...")
    )
    starts, start = tmp_path / "starts", Decoder.iter_batches

    def counted(*arguments, **options):
        with starts.open("a") as log:
            log.write(".")
        return start(*arguments, **options)

    monkeypatch.setattr(Decoder, "iter_batches", counted)
    render(dataset, "subtask_joint", tmp_path / "out", workers=1, skip_bad_episodes=True)
    assert [sample["index"] for sample in read_samples(tmp_path / "out")] == [*range(200), *range(400, 500)]
    assert len(starts.read_text()) < 200


def test_a_bug_in_reading_is_not_a_reason_to_skip_episodes(tmp_path, monkeypatch):
    def broken(_lists):
        raise pa.ArrowInvalid("a bug")

    monkeypatch.setattr(reader, "all_rows", broken)
    with pytest.raises(Exception, match="a bug") as raised:
        render(one_file(tmp_path / "dataset", 2, 5, 2), "subtask", tmp_path / "out", workers=1, skip_bad_episodes=True)
    assert not isinstance(raised.value, DatasetError)
