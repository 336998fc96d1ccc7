"""A proof must never give a list that a frame does not have, and must be found in what the usual tools write."""

import os
from random import Random

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from prebake.core.parquet import open_parquet
from prebake.core.storage import Location
from prebake.pipeline import render
from prebake.pipeline.sources.dataset import pages
from prebake.pipeline.sources.dataset.repeats import Prover
from prebake.pipeline.sources.dataset.row_fields import provable_leaves, row_leaves
from prebake.pipeline.synthetic import Shape, generate
from support.datasets import Episode, dataset_of, read_samples, row, write_dataset

COLUMN = "language_persistent"
ROUNDS = int(os.environ.get("PREBAKE_PROOF_ROUNDS", "12"))
ROW = pa.struct({"content": pa.string(), "role": pa.string(), "timestamp": pa.float64(), "camera": pa.string()})


def proved(file, passed=(), wanted=None, group=0):
    """The lists as pyarrow would give them, without null rows; or None."""
    with open_parquet(Location.of(file), file.stat().st_size, file.name) as parquet:
        leaves = provable_leaves(parquet.layout, COLUMN, tuple(row_leaves(parquet, COLUMN, [group])))
        prover = Prover(parquet, group, leaves, parquet.groups[group].column(0).compression)
        lists = prover.lists(passed, wanted or [parquet.group_rows[group]])
    return lists and [
        [dict.fromkeys(ROW.names) | dict(zip(own, values, strict=True)) for values in zip(*own.values(), strict=True)]
        for own in lists
    ]


def with_pyarrow(**options):
    return lambda table, file: pq.write_table(table, file, **options)


WRITERS = {
    f"{name}, version {version}": with_pyarrow(data_page_version=version, **options)
    for version in ("1.0", "2.0")
    for name, options in {
        "defaults": {},
        "small pages": {"data_page_size": 300, "write_batch_size": 997, "compression": "zstd"},
        "a dictionary that overflows": {"dictionary_pagesize_limit": 400, "data_page_size": 20_000},
        "plain": {"use_dictionary": False, "compression": "none", "write_statistics": False},
        "checksums": {"compression": "gzip", "write_page_checksum": True, "write_page_index": True},
        "lz4": {"compression": "lz4", "max_rows_per_page": 77},
    }.items()
} | {
    "polars": lambda table, file: pl.from_arrow(table).write_parquet(file, data_page_size=20_000),
    "duckdb": lambda table, file: duckdb.from_arrow(table).write_parquet(str(file)),
}
EDITS = [
    lambda rows: [*rows[:-1], (rows[-1] or {}) | {"content": "edited"}],
    lambda rows: [rows[-1], *rows[1:]],
    lambda rows: [(rows[0] or {}) | {"timestamp": -1.0}, *rows[1:]],
    lambda rows: [(rows[0] or {}) | {"content": None}, *rows[1:]],
    lambda rows: [(rows[0] or {}) | {"camera": "side"}, *rows[1:]],
    lambda rows: [None, *rows[1:]],
    lambda rows: rows[::-1],
    lambda rows: rows[1:],
    lambda rows: rows * 2,
]


def random_list(random):
    if random.random() < 0.15:
        return random.choice([None, [], [None]])
    gaps, words = random.choice([0, 0, 0.2]), random.choice([1, 3, 1000])
    rows = [
        {
            "content": None if random.random() < gaps else f"thé {random.randrange(words)}",
            "role": "user" if number < 11 else "assistant",
            "timestamp": number // 3 / 2,
            "camera": "front" if random.random() < gaps else None,
        }
        for number in range(random.choice([1, 2, 8, 34, random.randint(1, 70)]))
    ]
    return [None if random.random() < gaps / 2 else fields for fields in rows]


def write(writer, file, lists, chosen):
    writer(pa.table({COLUMN: pa.array(lists, pa.list_(ROW)).take(chosen)}), file)


def without_null_rows(rows):
    return [dict.fromkeys(ROW.names) | fields for fields in rows or [] if fields is not None]


@pytest.mark.parametrize("name", WRITERS)
def test_a_proved_list_is_the_list_of_every_frame(tmp_path, monkeypatch, name):
    random, file, found = Random(name), tmp_path / "file.parquet", 0
    monkeypatch.setattr(pages, "_BLOCK_BYTES", 40_000)
    for _ in range(ROUNDS):
        lists = [random_list(random) for _ in range(5)]
        lengths = [random.choice([1, 2, 50, random.randint(100, 500)]) for _ in lists]
        chosen, first = np.repeat(range(5), lengths), random.randrange(5)
        write(WRITERS[name], file, lists, chosen)
        if result := proved(file, lengths[:first], lengths[first:]):
            assert result == list(map(without_null_rows, lists[first:]))
            found += 1
        for edit in random.sample(EDITS, 3):
            episode = random.randrange(5)
            start, stop = sum(lengths[:episode]), sum(lengths[: episode + 1])
            frame, edited = random.choice([start, stop - 1, random.randrange(start, stop)]), chosen.copy()
            edited[frame : random.choice([frame + 1, stop])] = 5
            write(WRITERS[name], file, known := [*lists, edit(lists[episode] or [None])], edited)
            if result := proved(file, lengths[:first], lengths[first:]):
                expected = [without_null_rows(rows) for rows in known]
                pairs = set(zip(chosen.tolist(), edited.tolist(), strict=True))
                assert all(result[own - first] == expected[actual] for own, actual in pairs if own >= first)
    assert found > ROUNDS * 0.6


@pytest.mark.parametrize("name", WRITERS)
def test_episodes_that_are_stored_alike_each_get_their_own_list(tmp_path, name):
    """With a row group each, episodes of one length differ only in their dictionaries."""
    random, file, found = Random(name), tmp_path / "file.parquet", 0
    for _ in range(ROUNDS):
        rows, frames = random_list(random), random.choice([2, 50, 300])
        reworded = [
            fields and fields | {"content": fields["content"] and fields["content"][::-1]} for fields in rows or []
        ]
        for own in (rows, reworded):
            write(WRITERS[name], file, [own], [0] * frames)
            result = proved(file)
            assert result in (None, [without_null_rows(own)])
            found += result is not None
        chosen, edited = [0] * frames, random.choice(EDITS)(rows or [None])
        chosen[random.randrange(frames)] = 1
        write(WRITERS[name], file, [rows, edited], chosen)
        if result := proved(file):
            assert result == [without_null_rows(rows)] == [without_null_rows(edited)]
    assert found > ROUNDS


def test_equal_values_cut_into_other_lists_are_not_proved(tmp_path):
    lists = [[{"role": "a"}] * size for size in (30, 29, 31)]
    for chosen, wanted in ([0] * 200 + [1, 2] + [0] * 200, None), ([0] * 200 + [2, 0], [201]):
        write(with_pyarrow(), tmp_path / "file.parquet", lists, chosen)
        assert proved(tmp_path / "file.parquet", (), [200])
        assert not proved(tmp_path / "file.parquet", (), wanted)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("checksums", [True, False])
def test_from_damaged_pages_a_proof_gives_only_what_pyarrow_would_or_what_was_written(tmp_path, version, checksums):
    random, file = Random(0), tmp_path / "file.parquet"
    rows = [{"role": "ab"[n > 10], "content": f"row {n}", "timestamp": n // 9, "camera": None} for n in range(30)]
    options = {"compression": "none", "max_rows_per_page": 40, "write_page_checksum": checksums}
    write(with_pyarrow(data_page_version=version, **options), file, [rows], [0] * 60)
    good = file.read_bytes()
    assert proved(file) == [rows]
    for _ in range(40 * ROUNDS):
        data = bytearray(good)
        data[random.randrange(4, len(good) - 8 - int.from_bytes(good[-8:-4], "little"))] ^= 1 << random.randrange(8)
        file.write_bytes(data)
        if (result := proved(file)) not in (None, [rows]):
            assert not checksums
            assert list(map(without_null_rows, pq.read_table(file)[COLUMN].to_pylist())) == result * 60


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_the_annotators_episodes_are_proved_in_their_own_row_groups_and_in_one(tmp_path, version):
    generate(tmp_path / "dataset", Shape(episodes=20))
    file = next(tmp_path.glob("dataset/data/*/*"))
    episodes = list(map(pq.ParquetFile(file).read_row_group, range(20)))
    expected = [own[COLUMN][0].as_py() for own in episodes]
    with pq.ParquetWriter(tmp_path / "own.parquet", episodes[0].schema, data_page_version=version) as writer:
        for episode in episodes:
            writer.write_table(episode)
    options = {"data_page_version": version, "dictionary_pagesize_limit": 10_000}
    pq.write_table(pa.concat_tables(episodes), tmp_path / "one.parquet", **options)
    lengths, own = list(map(len, episodes)), [proved(tmp_path / "own.parquet", group=n)[0] for n in range(20)]
    assert [[fields | {"tool_calls": None} for fields in rows] for rows in own] == expected
    assert proved(tmp_path / "one.parquet", (), lengths) == own
    assert proved(tmp_path / "one.parquet", lengths[:13], lengths[13:]) == own[13:]


@pytest.mark.parametrize("group_frames", [50, 100, 130])
def test_a_list_goes_on_over_row_groups_only_until_it_or_the_episode_changes(tmp_path, group_frames):
    rows = [row("subtask", f"step {number}", at=number) for number in range(30)]
    frames = dataset_of(*[Episode(300, persistent=rows)] * 3)
    for frame in [*frames.frames[400:500], frames.frames[720]]:
        frame["language_persistent"] = [fields | {"content": "edited"} for fields in rows]
    files = sorted(write_dataset(tmp_path / "dataset", frames).glob("data/*/*"))
    table = pa.concat_tables(map(pq.read_table, files))
    for file in files:
        file.unlink()
    pq.write_table(table, files[0], row_group_size=group_frames)
    summary = render(tmp_path / "dataset", "subtask_joint", tmp_path / "out")
    said = [sample["messages"][1]["content"] for sample in read_samples(tmp_path / "out")]
    assert said == ["edited" if 400 <= n < 500 or n == 720 else f"step {n % 300 // 10}" for n in range(900)]
    assert summary.manifest.counts.episodes_by_style == {"subtask": 3}


def test_a_frame_with_its_own_list_is_rendered_from_it_among_proved_episodes(tmp_path):
    rows = [row("subtask", f"step {number}", at=number) for number in range(30)]
    frames = dataset_of(*[Episode(300, persistent=rows)] * 3)
    frames.frames[450]["language_persistent"] = [fields | {"content": "edited"} for fields in rows]
    dataset = write_dataset(tmp_path / "dataset", frames)
    assert [bool(proved(file)) for file in sorted(dataset.glob("data/*/*"))] == [True, False, True]
    render(dataset, "subtask_joint", tmp_path / "out")
    said = [sample["messages"][1]["content"] for sample in read_samples(tmp_path / "out")]
    assert said == ["edited" if index == 450 else f"step {index % 300 // 10}" for index in range(900)]
