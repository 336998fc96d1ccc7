from collections import Counter

import pyarrow.parquet as pq
import pytest

from prebake.core.manifest import NO_MESSAGES
from prebake.core.shards import ShardRow
from prebake.pipeline import render
from prebake.pipeline.cli.chat import sample_lines
from prebake.pipeline.cli.frame_view import frame_lines
from prebake.pipeline.cli.terminal import indented
from prebake.pipeline.inspection.episode import load_episode
from prebake.pipeline.inspection.frame import explain_frame
from prebake.pipeline.inspection.overview import collisions, distinct_samples, timeline
from prebake.pipeline.synthetic import Shape, generate
from support.datasets import Episode, dataset_of, read_samples, row, write_dataset
from support.forms import LANGUAGE_COLUMNS, Form
from support.inspecting import STEPS, TEA, RandomCase, write_recipe, written


def stored_sample(stored):
    lists = (stored[name] or [] for name in ("messages", "message_streams", "target_message_indices"))
    return ShardRow(stored["branch"] or NO_MESSAGES, *lists)


def assert_story_holds_together(story):
    trials = [*story.routed, *filter(None, [story.drawn])]
    if story.sample and (yielding := [trial.branch.name for trial in trials if trial.yields]):
        assert story.sample.branch in yielding
        [trial] = [trial for trial in trials if trial.branch.name == story.sample.branch]
        assert len(story.sample.messages) == len(trial.branch.turns) - len(trial.skipped)
    for draw in filter(None, [story.draw, story.routed_draw]):
        assert draw.winner == next(name for name, edge in draw.edges.items() if edge > draw.point)
    assert all(bool(found.rows) != bool(found.absence) for trial in trials for found in trial.bindings)


@pytest.mark.parametrize("seed", range(10))
def test_show_prints_the_sample_that_is_in_the_shard(tmp_path, seed):
    case = RandomCase(seed, tmp_path)
    manifest = render(case.dataset, case.recipe, case.output, workers=1, **case.options).manifest
    stored = {sample["index"]: stored_sample(sample) for sample in read_samples(case.output)}
    for number, length in Counter(frame["episode_index"] for frame in case.data.frames).items():
        episode = load_episode(case.dataset, case.recipe, number, **case.options)
        assert bool(episode.faults) == (number in [skipped.episode for skipped in manifest.skipped])
        assert bool(episode.faults) == any(collisions(episode))
        assert all(len(collision.resolution.rows) > 1 for collision in collisions(episode))
        listed = {f: each.sample for group in distinct_samples(episode).values() for each in group for f in each.frames}
        assert len(listed) == (0 if episode.faults else length)
        for frame in range(length):
            story = explain_frame(episode, frame)
            assert story.sample == listed.get(frame) == stored.get(story.index_)
            assert_story_holds_together(story)
            printed = list(frame_lines(episode, story))
            if story.sample and story.sample.messages:
                assert printed[-len(story.sample.messages) :] == indented(sample_lines(stored[story.index_]))


def test_an_episode_is_found_among_many_files_and_a_broken_one_is_named(tmp_path):
    generate(tmp_path / "data", Shape(episodes=150, frames=20, subtasks=1, episodes_per_file=1))
    (tmp_path / "data/data/chunk-000/file-140.parquet").write_bytes(b"not parquet")
    episode = load_episode(tmp_path / "data", "subtask", 70)
    stored = pq.read_table(tmp_path / "data/data/chunk-000/file-070.parquet")
    assert episode.rendered.frames.keys.index_.tolist() == stored["index"].to_pylist()
    assert "data/chunk-000/file-140.parquet" in [place for warning in episode.warnings for place in warning.places]


def test_other_episodes_language_columns_are_never_read(tmp_path):
    dataset = write_dataset(tmp_path / "dataset", dataset_of(TEA, TEA, TEA, TEA), Form(file_frames=50))
    for file, groups in (("file-000.parquet", (0, 1)), ("file-001.parquet", (1,))):  # Episode 2 is in both.
        path = dataset / "data/chunk-000" / file
        data, metadata = bytearray(path.read_bytes()), pq.read_metadata(path)
        for chunk in (metadata.row_group(g).column(leaf) for g in groups for leaf in range(metadata.num_columns)):
            if chunk.path_in_schema.startswith(LANGUAGE_COLUMNS):
                start = chunk.dictionary_page_offset or chunk.data_page_offset
                data[start : start + chunk.total_compressed_size] = b"\xff" * chunk.total_compressed_size
        path.write_bytes(data)
    episode = load_episode(dataset, "subtask_joint", 2)
    assert (len(episode.rendered.draft.pieces), episode.faults, episode.warnings) == (2, [], [])
    assert [each.frames for each in distinct_samples(episode)["default"]] == [[0, 1], [*range(2, 10)], [*range(10, 20)]]


@pytest.mark.parametrize(
    ("expression", "frame", "reason"),
    [
        ("active_at(t, style=subtask)", 1, "the first such row comes later, at 0.2 s"),
        ("active_at(t, style=plan)", 1, "the episode has no such row"),
        (
            "active_at(t, style=subtask, role=user)",
            5,
            "the episode has subtask rows, but none passes the other filters",
        ),
        ("emitted_at(t, style=subtask)", 7, "the nearest such row, at 1.0 s, is over 0.1 s away"),
        ("emitted_at(t, tool_name=say)", 19, "this frame has no such row; the nearest is on frame 7"),
        ("nth_prev(style=subtask)", 5, "of 2 such rows the current one is number 1, and none comes 1 place before it"),
        ("nth_prev(style=subtask, offset=-3)", 0, "of 2 such rows none has begun yet"),
    ],
)
def test_an_absent_binding_says_why(tmp_path, expression, frame, reason):
    turn = {"role": "user", "stream": "low_level", "content": "${x}"}
    recipe = write_recipe(tmp_path / "r.yaml", {"bindings": {"x": expression}, "messages": [turn]})
    [found] = explain_frame(load_episode(written(tmp_path, TEA), recipe, 0), frame).drawn.bindings
    assert (found.rows, found.absence) == ([], reason)


@pytest.mark.parametrize(
    ("expression", "colliding"),
    [
        ("active_at(t, style=plan)", {("b", "c"): [5, 6, 7, 8]}),
        ("emitted_at(t, style=plan)", {("b", "c"): [4, 5]}),
        ("emitted_at(t, style=interjection)", {("x", "y"): [2]}),
    ],
)
def test_a_collision_has_the_rows_that_collide_and_no_others(tmp_path, expression, colliding):
    plans = [row("plan", text, at=time) for text, time in zip("abcd", (0, 0.45, 0.45, 0.85), strict=True)]
    events = {2: [row("interjection", "x"), row("interjection", "y")], 3: [row("interjection", "z")]}
    turn = {"role": "user", "stream": "low_level", "content": "${x}"}
    recipe = write_recipe(tmp_path / "r.yaml", {"bindings": {"x": expression}, "messages": [turn]})
    episode = load_episode(written(tmp_path, Episode(12, "t", plans, events)), recipe, 0)
    assert {tuple(r.content for r in c.resolution.rows): c.frames for c in collisions(episode)} == colliding


def test_the_timeline_has_each_row_once_and_says_which_frames_have_it(tmp_path):
    data = dataset_of(Episode(20, "t", STEPS))
    for frame in data.frames[15:]:
        frame["language_persistent"] = [*STEPS, STEPS[0]]
    marks = timeline(load_episode(write_dataset(tmp_path / "dataset", data), "subtask_joint", 0))
    assert [(mark.frame, mark.row.content, mark.only_on) for mark in marks] == [
        (2, "boil water", None),
        (2, "boil water", [15, 16, 17, 18, 19]),
        (10, "pour", None),
        (10, "water is hot", None),
    ]
