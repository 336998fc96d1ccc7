import json
import os
import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from prebake.pipeline import export
from prebake.pipeline.report import choosing
from prebake.pipeline.report.inline import data_url
from prebake.training import StorageError
from support.baked import BROKEN, SMALL, bake, edit_column, episode_file, generate_with_gaps
from support.datasets import Episode
from support.exporting import rows_of
from support.inspecting import snapshot, written
from support.reports import page_of, pictures, section, words

FORMAT_1 = Path(__file__).parents[1] / "output/format-1"
SHEET = "Episode,Start (s),End (s),Description\n0,0.2,0.5,reach\n0,1,1.5,pour\n"


@pytest.fixture
def output(tmp_path):
    (tmp_path / "sheet.csv").write_text(SHEET)
    dataset = written(tmp_path, Episode(20, "tea"), Episode(20, "tea"))
    return bake(dataset, tmp_path / "out", "subtask", annotations=tmp_path / "sheet.csv")


def test_timelines_have_the_segments_and_gaps_of_the_sheet_and_nothing_is_written_to_the_output(output, tmp_path):
    before, page = snapshot(output), page_of(output, tmp_path)
    assert "From all 2 episodes." in words(section(page, "labels"))
    assert "subtask 20.0% 1 of 2 2 2 0.30 s 0.40 s 0.50 s" in words(section(page, "labels"))
    timelines = section(page, "timelines")
    assert re.findall(r"left:([\d.]+)%;width:([\d.]+)%", timelines) == [("10.0", "15.0"), ("50.0", "25.0")]
    assert list(map(words, re.findall("<figcaption>(.*?)</figcaption>", timelines, re.DOTALL))) == [
        "gap: no subtask 0.00–0.20 s frames 0–1",
        "1 reach 0.20–0.50 s frames 2–4",
        "gap: no subtask 0.50–1.00 s frames 5–9",
        "2 pour 1.00–1.50 s frames 10–14",
        "gap: no subtask 1.50–2.00 s frames 15–19",
    ]
    assert "5 thumbnails left out" in timelines
    assert snapshot(output) == before


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda root: (root / "sheet.csv").write_text(SHEET.replace("pour", "newer")), "the annotations changed"),
        (lambda root: (root / "sheet.csv").write_text("newer"), "cannot be read"),
        (lambda root: (root / "sheet.csv").unlink(), "cannot read the annotations"),
        (lambda root: (root / "sheet.csv").unlink() or os.mkfifo(root / "sheet.csv"), "from a pipe"),
        (lambda root: shutil.rmtree(root / "dataset"), "cannot be read"),
        (lambda root: edit_column(episode_file(root / "dataset", 0), "timestamp", lambda t: 2 * t), "file changed"),
    ],
)
def test_labels_are_left_out_once_their_sources_change_or_go(output, tmp_path, change, reason):
    change(tmp_path)
    page = page_of(output, tmp_path)
    assert re.search(f"timelines are left out, because .*{reason}", words(section(page, "labels")))
    assert not section(page, "timelines")
    assert "newer" not in words(section(page, "samples"))
    assert str(tmp_path) not in page
    assert "distinct samples" in section(page, "mix")


def test_a_dataset_that_has_moved_can_be_named(output, tmp_path):
    moved = (tmp_path / "dataset").rename(tmp_path / "moved")
    assert "2 pour" in words(section(page_of(output, tmp_path, dataset=moved), "timelines"))
    with pytest.raises(StorageError, match="typo"):
        page_of(output, tmp_path, dataset=tmp_path / "typo")


def test_an_output_of_format_1_has_a_report_with_and_without_its_dataset(tmp_path):
    output = shutil.copytree(FORMAT_1 / "output", tmp_path / "out")
    assert "pour" in section(page_of(output, tmp_path, dataset=FORMAT_1 / "dataset"), "timelines")
    assert "left out" in section(page := page_of(output, tmp_path), "labels")
    assert "pour" in section(page, "samples")


def test_a_slip_that_format_1_allowed_in_a_recipe_does_not_cost_the_report_its_labels(tmp_path):
    manifest = shutil.copytree(FORMAT_1 / "output", tmp_path / "out") / "_manifest.json"
    stored = json.loads(manifest.read_text())
    assert "${subtask}" in stored["recipe"]["text"]
    stored["recipe"]["text"] = stored["recipe"]["text"].replace("${subtask}", "{subtask}")
    manifest.write_text(json.dumps(stored))
    assert "pour" in section(page_of(manifest.parent, tmp_path, dataset=FORMAT_1 / "dataset"), "timelines")


def test_figures_from_some_episodes_say_so(tmp_path, monkeypatch):
    monkeypatch.setattr(choosing, "COUNTED_FRAMES", 50)
    (tmp_path / "sheet.csv").write_text("episode,start,text\n" + "".join(f"{n},0,step {n}\n" for n in range(12)))
    dataset = written(tmp_path, *[Episode(10, "tea")] * 12)
    bake(dataset, tmp_path / "out", "subtask_joint", annotations=tmp_path / "sheet.csv", shard_frames=1)
    page = page_of(tmp_path / "out", tmp_path)
    assert "From a sample of 5 of the 12 episodes (50 frames)" in words(section(page, "labels"))
    assert re.search(r"A sample of (\d) of the 12 episodes has \1 distinct samples", words(section(page, "mix")))


def test_a_label_on_every_frame_leaves_the_page_small(tmp_path):
    rows = "".join(f"{episode},{frame},step {episode} {frame}\n" for episode in range(2) for frame in range(2000))
    (tmp_path / "sheet.csv").write_text(f"episode,frame,text\n{rows}")
    bake(written(tmp_path, *[Episode(2000, "tea")] * 2), tmp_path / "out", annotations=tmp_path / "sheet.csv")
    page = page_of(tmp_path / "out", tmp_path)
    assert "subtask: 2,000 segments, of which the first 30 are here" in words(page)
    assert len(page) < 60_000


def test_a_thumbnail_is_the_middle_frame_of_its_segment(studio, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("episode,start,end,text\n3,0.4,0.7,reach\n")  # frames 12 to 20
    options = {"annotations": sheet, "episodes": "3"}
    page = page_of(bake(studio.dataset, studio.output, "subtask", **options), tmp_path)
    [thumbnail] = pictures(re.search('<figure class="labelled">.*?</figure>', page, re.DOTALL)[0])
    (sheet := tmp_path / "all.csv").write_text("episode,start,text\n3,0,reach\n")
    options |= {"annotations": sheet, "rate": 30, "max_size": 176, "workers": 1}
    export(studio.dataset, "subtask", tmp_path / "frames", **options)
    frames = {row["frame_index"]: data_url(row["images"][0]["bytes"], 176) for row in rows_of(tmp_path / "frames")}
    alike = {frame for frame, url in frames.items() if pictures(f'src="{url}"') == [thumbnail]}
    assert alike == {15, 16}  # The scene stands still between these two.


def test_a_thumbnail_from_a_data_file_is_its_own_frame_after_a_skipped_episode(tmp_path):
    dataset = generate_with_gaps(tmp_path / "dataset")
    output = bake(dataset, tmp_path / "out", skip_bad_episodes=True, shard_frames=10_000)
    timelines = section(page_of(output, tmp_path), "timelines")
    assert f"Episode {BROKEN} " not in timelines
    card = re.search(f"Episode {SMALL.episodes - 1} .*?(<figure.*?</figure>)", timelines, re.DOTALL)[1]
    first, last = map(int, re.search(r"frames (\d+)–(\d+)", card).groups())
    stored = pq.read_table(episode_file(dataset, SMALL.episodes - 1))["observation.images.front"]
    assert pictures(card) == [stored[(first + last + 1) // 2]["bytes"].as_py()]


@pytest.mark.parametrize(
    ("harm", "reason"),
    [(Path.unlink, "the video is missing"), (lambda file: file.write_bytes(b"?" * 999), "the video is damaged")],
)
def test_a_bad_video_costs_only_its_thumbnails(studio, tmp_path, harm, reason):
    output = bake(studio.dataset, studio.output)
    whole = section(page_of(output, tmp_path), "timelines")
    harm(studio.videos()[0])
    harmed = section(page_of(output, tmp_path), "timelines")
    lost = int(re.search(rf"(\d+) thumbnails left out: {reason}", harmed)[1])
    assert len(pictures(harmed)) == len(pictures(whole)) - lost
    assert harmed.count("<figure") == whole.count("<figure") == len(pictures(whole))
