"""Bad data stops a render with one message that says what, where and how to mend it; or is skipped whole."""

import json
import shutil
from math import nan

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from prebake.core.identity import file_digest, read_tasks
from prebake.core.storage import Location
from prebake.pipeline import DatasetError, check, render
from prebake.pipeline.cli.main import main
from support.datasets import Episode, dataset_of, read_samples, row, speech, vqa, write_dataset
from support.forms import Form

SECOND = "data/chunk-000/file-001.parquet"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


def three_episodes():
    rows = [row("subtask", "reach", at=0), row("subtask", "grasp", at=0.3)]
    return dataset_of(*(Episode(6, persistent=rows, events={1: [speech("On it")]}) for _ in range(3)))


def in_frame(**changes):
    """Change frame 2 of episode 1."""

    def write(folder):
        dataset = three_episodes()
        dataset.frames[8] |= changes
        return write_dataset(folder, dataset, Form(calls="string"))

    return write


def in_bytes(change, form=None):
    def write(folder):
        file = write_dataset(folder, three_episodes(), form or Form()) / SECOND
        data = change(file.read_bytes())
        file.unlink() if data is None else file.write_bytes(data)
        return folder

    return write


def in_table(change):
    def rewritten(data):
        sink = pa.BufferOutputStream()
        pq.write_table(change(pq.read_table(pa.BufferReader(data))), sink, compression="none")
        return sink.getvalue().to_pybytes()

    return in_bytes(rewritten)


def replaced(name, values):
    return in_table(lambda table: table.drop_columns(name).append_column(name, pa.array(values)))


def with_damaged_language_pages(data):
    start = pq.read_metadata(pa.BufferReader(data)).row_group(0).to_dict()["columns"]
    start = next(c["data_page_offset"] for c in start if c["path_in_schema"].startswith("language_persistent"))
    return data[:start] + b"\xff" * 20 + data[start + 20 :]


def with_text_that_is_not_utf8(folder):
    file = in_table(lambda table: table)(folder) / SECOND
    file.write_bytes(file.read_bytes().replace(b"grasp", b"gr\xffsp"))
    return folder


PLACE = f"{SECOND}, episode 1, frame 2"
TWO_AT_ONCE = [row("subtask", "a", at=0), row("subtask", "b", at=0)]
SKIPPABLE = {
    "ambiguous": (in_frame(language_persistent=TWO_AT_ONCE), "ambiguous-binding", [PLACE, "'subtask'", "role="]),
    "null time": (in_frame(timestamp=None), "bad-timestamp", [PLACE]),
    "NaN time": (in_frame(timestamp=float("nan")), "bad-timestamp", [PLACE]),
    "NaN row time": (in_frame(language_persistent=[row("plan", "a", at=float("nan"))]), "bad-timestamp", [PLACE]),
    "unknown task": (in_frame(task_index=77), "unknown-task", [PLACE, "task_index 77"]),
    "null task": (replaced("task_index", [0, 0, None, 0, 0, 0]), "unknown-task", [PLACE, "task_index null"]),
    "null frame": (replaced("frame_index", [0, 1, None, 3, 4, 5]), "null-key", [SECOND, "episode 1"]),
    "call": (
        replaced("language_events", [[], [], [row(None, tool_calls=["say hi"])], [], [], []]),
        "bad-tool-call",
        [PLACE],
    ),
    "LFS pointer": (in_bytes(lambda _: LFS_POINTER), "unreadable-file", [SECOND, "git lfs pull"]),
    "no footer": (in_bytes(lambda data: data[:-30]), "unreadable-file", [SECOND, "never finalised"]),
    "empty file": (in_bytes(lambda _: b""), "unreadable-file", [SECOND, "empty"]),
    "web page": (in_bytes(lambda _: b"<html>404</html>"), "unreadable-file", [SECOND, "not parquet"]),
    "damaged page": (in_bytes(with_damaged_language_pages), "unreadable-file", [SECOND, "damaged"]),
    "not UTF-8": (with_text_that_is_not_utf8, "unreadable-file", [SECOND, "UTF8"]),
    "missing file": (in_bytes(lambda _: None), "missing-frames", ["episode 1 has 0 of 6"]),
    "short episode": (in_table(lambda table: table.slice(0, 4)), "missing-frames", ["episode 1 has 4 of 6"]),
    "no key column": (in_table(lambda table: table.drop_columns("timestamp")), "missing-column", [SECOND, "timestamp"]),
    "null index": (replaced("index", [6, 7, None, 9, 10, 11]), "null-key", [PLACE, "null index"]),
    "null episode": (replaced("episode_index", [1, 1, None, 1, 1, 1]), "bad-column", [f"{SECOND}, row 3"]),
    "text for times": (replaced("timestamp", ["soon"] * 6), "bad-column", [SECOND, "'timestamp'"]),
    "booleans for times": (replaced("timestamp", [False] + [True] * 5), "bad-column", [SECOND, "'timestamp'"]),
    "booleans for episodes": (replaced("episode_index", [True] * 6), "bad-column", [SECOND, "'episode_index'"]),
    "text for rows": (replaced("language_events", ["[]"] * 6), "bad-column", [SECOND, "language_events"]),
}


def refusal(dataset, output, **options):
    with pytest.raises(DatasetError) as raised:
        render(dataset, "subtask_joint", output, workers=1, **options)
    assert not list(output.glob("*.parquet"))
    assert not (output / "_manifest.json").exists()
    return raised.value


@pytest.mark.parametrize("name", SKIPPABLE)
def test_a_fault_stops_the_run_and_skipping_drops_exactly_its_episode(tmp_path, name):
    write, kind, words = SKIPPABLE[name]
    dataset = write(tmp_path / "dataset")
    error = refusal(dataset, tmp_path / "out")
    assert error.faults[0].kind == kind
    assert [word for word in words if word not in str(error)] == []

    manifest = render(dataset, "subtask_joint", tmp_path / "out", workers=1, skip_bad_episodes=True).manifest
    assert [skipped.episode for skipped in manifest.skipped] == [1]
    assert [sample["index"] for sample in read_samples(tmp_path / "out")] == [*range(6), *range(12, 18)]


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (in_frame(index=3), ["duplicate index", "index 3 is in", SECOND]),
        (replaced("index", range(6)), ["duplicate index (6 frames)", "restarts"]),
        (in_bytes(lambda _: None, Form(episode_list=False)), ["missing frames", "promises 18", "have 12"]),
        (in_bytes(lambda _: LFS_POINTER, Form(episode_list=False)), ["git lfs pull"]),
    ],
)
def test_what_cannot_be_tied_to_episodes_cannot_be_skipped(tmp_path, write, words):
    message = str(refusal(write(tmp_path / "dataset"), tmp_path / "out", skip_bad_episodes=True))
    assert [word for word in words if word not in message] == []


def test_a_copied_file_is_named_as_the_cause_of_duplicates(tmp_path):
    dataset = write_dataset(tmp_path / "dataset", three_episodes())
    shutil.copy(dataset / SECOND, dataset / "data/chunk-000/file-001 (1).parquet")
    assert "remove the copy" in str(refusal(dataset, tmp_path / "out"))
    checked = CliRunner().invoke(main, ["check", str(dataset), "--recipe", "subtask", "--workers", "1"]).output
    assert "remove the copy" in checked and "All frames are rendered" not in checked


def test_one_run_reports_every_kind_of_fault_grouped(tmp_path):
    frames = dataset_of(*(Episode(4, persistent=TWO_AT_ONCE) for _ in range(7)))
    frames.frames[0]["task_index"] = 9
    dataset = write_dataset(tmp_path / "dataset", frames)
    (dataset / SECOND).write_bytes(LFS_POINTER)
    faults = {fault.kind: fault for fault in refusal(dataset, tmp_path / "out", shard_frames=8).faults}
    assert set(faults) == {"unreadable-file", "missing-frames", "unknown-task", "ambiguous-binding"}
    assert (faults["ambiguous-binding"].count, len(faults["ambiguous-binding"].places)) == (24, 3)


def test_a_run_that_would_give_nothing_leaves_a_good_output_alone(tmp_path):
    good, output = write_dataset(tmp_path / "good", three_episodes()), tmp_path / "out"
    bad = write_dataset(tmp_path / "bad", dataset_of(Episode(3, persistent=TWO_AT_ONCE)))
    render(good, "subtask_joint", output)
    with pytest.raises(DatasetError, match="every episode would be skipped"):
        render(bad, "subtask_joint", output, skip_bad_episodes=True)
    with pytest.raises(DatasetError, match="It has episodes 0-2"):
        render(good, "subtask_joint", output, episodes="7")
    assert len(read_samples(output)) == 18


def test_selected_episodes_render_from_a_download_that_has_only_them(tmp_path):
    dataset = in_bytes(lambda _: LFS_POINTER)(tmp_path / "dataset")
    manifest = render(dataset, "subtask_joint", tmp_path / "out", episodes="0,2").manifest
    assert manifest.counts.rows == 12
    assert [warning.kind for warning in manifest.warnings] == ["unreadable-file"]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("dataset/data/chunk-000", "inside a dataset"),
        ("lerobot/pusht", "hf://datasets/lerobot/pusht"),
        ("nowhere", "no such folder"),
        (".", "folder of datasets"),
        ("empty", "holds `meta` and `data`"),
    ],
)
def test_a_path_that_is_no_dataset_gets_its_likely_cause(tmp_path, monkeypatch, path, words):
    write_dataset(tmp_path / "dataset", three_episodes())
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    assert words in str(refusal(path, tmp_path / "out"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("meta/info.json", b'{"features": {},}', "not valid JSON"),
        ("meta/info.json", b"[]", "Expected `object`"),
        ("meta/info.json", '{"features": {}}'.encode("utf-16"), "not UTF-8"),
        ("meta/info.json", LFS_POINTER, "git lfs pull"),
        ("meta/tasks.jsonl", b'{"task_index": 0, "task": "a"}\n{"task_index": 0, "task": "b"}', "both 'a' and 'b'"),
        ("meta/episodes.jsonl", b'\n{"episode_index": 0}', "line 2"),
    ],
)
def test_bad_metadata_is_named_with_its_file(tmp_path, name, content, words):
    dataset = write_dataset(tmp_path / "dataset", three_episodes(), Form(version="v2.1"))
    (dataset / name).write_bytes(content)
    message = str(refusal(dataset, tmp_path / "out"))
    assert name in message
    assert words in message


def test_what_leaves_the_samples_defined_is_a_warning(tmp_path):
    persistent = [
        row("subtask", "", at=0, camera="front"),
        row("interjection", "stop", at=0),
        row("mood", "calm", at=0),
    ]
    frames = dataset_of(Episode(4, persistent=persistent, events={0: vqa("what?", "that", camera="elbow")}))
    frames.frames[3]["language_persistent"] = persistent[:1]
    dataset = write_dataset(tmp_path / "dataset", frames, Form(declare_language=False))
    info = json.loads((dataset / "meta/info.json").read_text())
    (dataset / "meta/info.json").write_text(json.dumps(info | {"total_frames": 99}))
    pq.write_table(
        pa.table({"episode_index": [0], "length": [3]}), dataset / "meta/episodes/chunk-000/file-000.parquet"
    )
    mix = check(dataset, "subtask_joint")
    assert (mix.faults, mix.counts.rows, mix.counts.branches["default"].with_target) == ([], 4, 0)
    assert sorted(warning.kind for warning in mix.warnings) == [
        "camera-rule",
        "camera-rule",
        "empty-target",
        "extra-frames",
        "lists-differ",
        "stale-totals",
        "undeclared-columns",
        "unknown-style",
        "wrong-column",
    ]


def test_a_bad_file_is_not_passed_over_if_it_may_hold_an_episode_that_was_asked_for(tmp_path):
    dataset = in_bytes(lambda data: data[:-30])(tmp_path / "dataset")
    listed = pa.table({"episode_index": [0, 2], "length": [6, 6]})
    pq.write_table(listed, dataset / "meta/episodes/chunk-000/file-000.parquet")
    assert "no footer" in str(refusal(dataset, tmp_path / "out", episodes="0-2"))


def test_a_skipped_episodes_reason_names_the_bad_file_as_it_is_now(tmp_path):
    dataset = write_dataset(tmp_path / "dataset", three_episodes())
    for content, cause in ((b"", "empty"), (LFS_POINTER, "Git LFS")):
        (dataset / SECOND).write_bytes(content)
        [skipped] = render(dataset, "subtask", tmp_path / "out", skip_bad_episodes=True).manifest.skipped
        assert SECOND in skipped.reason
        assert cause in skipped.reason


def test_a_skipped_files_digest_is_the_one_that_training_compares(tmp_path):
    dataset = in_table(lambda table: table.drop_columns("timestamp"))(tmp_path / "dataset")
    source = render(dataset, "subtask", tmp_path / "out", skip_bad_episodes=True).manifest.source
    assert source.files[SECOND].digest == file_digest(Location.of(dataset / SECOND), (dataset / SECOND).stat().st_size)


@pytest.mark.parametrize(
    ("column", "values", "said"),
    [
        ("language_events", pa.nulls(6, pa.float64()), "reach"),
        ("language_events", pa.array([[]] * 6, pa.list_(pa.string())), "reach"),
        ("language_persistent", [[row("subtask", nan, at=0, camera=nan, tool_calls=nan)]] * 6, ""),
    ],
)
def test_what_pandas_puts_in_place_of_nothing_is_nothing(tmp_path, column, values, said):
    summary = render(replaced(column, values)(tmp_path / "dataset"), "subtask_joint", tmp_path / "out")
    assert read_samples(tmp_path / "out")[6]["messages"][1] == {"role": "assistant", "content": said}
    assert "camera-rule" not in [warning.kind for warning in summary.warnings]


@pytest.mark.parametrize(
    "tasks",
    [
        pd.DataFrame({"task": ["a", "b"]}).rename_axis("task_index"),
        pd.DataFrame({"task": ["b", "a"]}, index=pd.Index([1, 0], name="task_index")),
        pd.DataFrame({"task_index": [0, 1]}, index=pd.Index(["a", "b"], name="instruction")),
        pd.DataFrame({"task_index": [[0], [1]], "task": [["a"], ["b"]]}),
    ],
)
def test_tasks_are_read_wherever_pandas_puts_them(tmp_path, tasks):
    (tmp_path / "meta").mkdir()
    tasks.to_parquet(tmp_path / "meta/tasks.parquet")
    assert read_tasks(Location.of(tmp_path)) == {0: "a", 1: "b"}
