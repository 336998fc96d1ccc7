"""A tiny dataset, recipe and output to edit and render again, locally or in a bucket."""

import json
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from prebake.core.manifest import UNFINISHED_NAME
from prebake.core.storage import Location
from prebake.pipeline import render
from prebake.pipeline.base.settings import load_settings
from prebake.pipeline.beam.runner import Runner
from prebake.pipeline.cli.main import main
from prebake.pipeline.launch.lifecycle import conduct
from prebake.pipeline.launch.summary import summary_of
from prebake.pipeline.stages.plan_shards import plan_shards
from prebake.pipeline.stages.publish import publish_run
from prebake.pipeline.stages.scan_files import scan_group, start_and_list_files
from prebake.pipeline.stages.steps import through_steps
from prebake.pipeline.stages.write_shards import write_shard
from support.bucket import ANY_DEPTH, published
from support.datasets import Episode, dataset_of, row, write_dataset

FRAMES = 6
EPISODES_PER_SHARD = 2
PREBAKE = [sys.executable, "-c", "from prebake.pipeline.cli.main import main; main()"]
_RECIPE = """\
# {comment}
blend:
  ask:
    weight: 1
    messages:
      - {{role: user, stream: high_level, content: "{word} ${{task}}"}}
      - {{role: assistant, stream: high_level, content: "${{subtask}}", target: true}}
  act:
    weight: 1
    messages:
      - {{role: user, stream: low_level, content: "{word} ${{task}}: ${{subtask}}"}}
"""


class Stager(Runner):
    detached = needs_graph = True

    def submit(self, run, claim):
        groups, plan = plan_shards([scan_group(files, run) for files in start_and_list_files(run, claim)], run, claim)
        receipts = [write_shard(shard, run, claim) for group in groups for shard in through_steps(group, run)]
        return [*receipts, plan], run, claim


class Scene:
    """Change the attributes and call `save`, or call `edit`. Each episode has a file, and a shard takes two."""

    def __init__(self, root):
        self.root = Location.of(root)
        self.dataset, self.recipe, self.output = (self.root / name for name in ("dataset", "recipe.yaml", "out"))
        self.subtasks = [f"step {episode}" for episode in range(5)]
        self.tasks = ["make tea", "fold towels", "stack cups"]
        self.corrections = {}  # subtasks in the side annotations, by episode
        self.word, self.comment = "Please", "first draft"
        self.options = {"shard_frames": FRAMES * EPISODES_PER_SHARD}
        self.save()

    def task_of(self, episode):
        return self.tasks[episode % len(self.tasks)]

    def edit(self, **attributes):
        vars(self).update(attributes)
        self.save()

    def save(self):
        """Only files whose bytes differ are written."""
        episodes = [
            Episode(FRAMES, self.task_of(number), [row("subtask", text, at=0)])
            for number, text in enumerate(self.subtasks)
        ]
        with tempfile.TemporaryDirectory() as folder:
            wanted = _contents(Location.of(write_dataset(Path(folder), dataset_of(*episodes))))
        for name in self.dataset.files(ANY_DEPTH).keys() - wanted.keys():
            (self.dataset / name).delete()
        for name, data in wanted.items():
            _update(self.dataset / name, data)
        self.reword(self.word)
        if self.corrections:
            rows = [row("subtask", text, at=0) | {"episode_index": e} for e, text in self.corrections.items()]
            _update(self.root / "side.jsonl", "\n".join(map(json.dumps, rows)).encode())
        self.options["annotations"] = (self.root / "side.jsonl").url if self.corrections else None

    def reword(self, word):
        """Edit the recipe so that every sample changes."""
        self.word = word
        _update(self.recipe, _RECIPE.format(word=word, comment=self.comment).encode())

    def data_file(self, episode):
        return self.dataset / f"data/chunk-000/file-{episode:03d}.parquet"

    def shard(self, number):
        return self.output / next(name for name in self.output.children() if name.startswith(f"train-{number:06d}-"))

    def render(self, output=None, workers=1, **options):
        return render(self.dataset, self.recipe, output or self.output, workers=workers, **self.options | options)

    def arguments(self):
        """Those of `prebake` that do as `render`."""
        side = ["--annotations", self.options["annotations"]] if self.corrections else []
        places = [self.dataset.url, "--recipe", self.recipe.url, "--output", self.output.url]
        return ["render", *places, "--shard-frames", str(self.options["shard_frames"]), *side]

    def stage(self, output=None):
        """A run without Beam, up to its last stage: the arguments of `publish_run`."""
        settings = load_settings(self.dataset, self.recipe, **self.options)
        return conduct(settings, output or self.output, Stager()).submission

    def run_stages(self, output=None):
        results, run, claim = self.stage(output)
        publish_run(results, run, claim)
        return summary_of(claim)

    def fresh(self):
        """What a first render into an empty folder publishes."""
        with tempfile.TemporaryDirectory() as folder:
            self.run_stages(Location.of(folder))
            return published(folder)

    def move(self, attribute, name, copy=shutil.move):
        old, new = getattr(self, attribute), self.root / name
        copy(old.url, new.url)
        setattr(self, attribute, new)


def state_of(output, old, new):
    """Which of the three allowed states the output is in. Any other fails the test."""
    files = published(output)
    if UNFINISHED_NAME not in files:
        assert files in (old, new), sorted(files)
        return "old" if files == old else "new"
    if output.is_local:
        with pytest.raises(pa.ArrowInvalid):
            pq.read_table(output.url)
    return "unfinished"


def prebake(*arguments):
    """Run a command in this process."""
    return CliRunner().invoke(
        main, [a.url if isinstance(a, Location) else str(a) for a in arguments], catch_exceptions=False
    )


def _contents(folder):
    return {name: (folder / name).read() for name in folder.files(ANY_DEPTH)}


def _update(file, data):
    if not file.exists() or file.read() != data:
        file.write(data)


class Killed(BaseException):
    pass


def kill():
    raise Killed


@contextmanager
def before_write(number, event, once=True):
    """Call `event` before that write, which is after the check that precedes it. Gives the files written."""
    written = []

    def watched(method):
        def write(file, *arguments, **keywords):
            written.append(file)
            if len(written) == number + 1 or (len(written) > number and not once):
                event()
            return method(file, *arguments, **keywords)

        return write

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("prebake.pipeline.output.publish.each", lambda function, items: list(map(function, items)))
        for name in ("write", "write_over", "place_at", "delete"):
            patch.setattr(Location, name, watched(getattr(Location, name)))
        yield written
