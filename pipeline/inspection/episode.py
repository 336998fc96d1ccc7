"""One episode, taken through the same steps as in a render."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prebake.core.arrays import Ints
from prebake.core.findings import DatasetError, Finding, grouped
from prebake.core.ranges import listed, parse_ranges, within
from prebake.core.shards import ShardRow
from prebake.pipeline.base.settings import Place, Settings, load_settings
from prebake.pipeline.inspection.locate import scans_for_episode
from prebake.pipeline.sources.annotations.filing import filed_temporarily
from prebake.pipeline.sources.dataset.meta import Meta, read_meta
from prebake.pipeline.sources.dataset.scan import FileScan
from prebake.pipeline.sources.labels.choice import extra_columns
from prebake.pipeline.stages.planner import make_plan
from prebake.pipeline.stages.render_messages import Rendered, task_texts
from prebake.pipeline.stages.run import Run
from prebake.pipeline.stages.steps import through_steps
from prebake.pipeline.stages.tally import receipt_of
from prebake.transforms.messages import NO_ROW
from prebake.transforms.resolve import Resolver
from prebake.transforms.tasks import TaskTexts


@dataclass(frozen=True)
class Episode:
    """`faults` would stop a render, or make it skip the episode. Frames are positions in `rendered`."""

    number: int
    settings: Settings
    rendered: Rendered
    tasks: TaskTexts
    faults: list[Finding]
    warnings: list[Finding]

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self.rendered.frames)

    @property
    def is_selected(self) -> bool:
        selection = self.settings.options.episodes
        return selection is None or bool(within([self.number], parse_ranges(selection)))

    def numbers(self, frames: Ints) -> list[int]:
        """The `frame_index` of each."""
        return self.rendered.frames.keys.frame_index[frames].tolist()

    def find(self, number: int) -> list[int]:
        """The frames with this `frame_index`: one, unless the dataset repeats it."""
        numbers = self.rendered.frames.keys.frame_index
        if found := np.flatnonzero(numbers == number).tolist():
            return found
        message, has = f"episode {self.number} has no frame {number}", f"It has frames {listed(numbers.tolist())}."
        raise DatasetError([Finding("unknown-frame", message, has), *self.faults])

    def sample(self, frame: int) -> ShardRow | None:
        """None if the frame is left out, or if faults kept the episode from being rendered."""
        samples = self.rendered.samples
        if samples is None or samples.of_frame[frame] == NO_ROW:
            return None
        return ShardRow.at(samples.distinct, samples.of_frame[frame])


def load_episode(dataset: Place, recipe: Place, number: int, **options: Any) -> Episode:
    """Raises `DatasetError` only if there is no frame to look at."""
    settings = load_settings(dataset, recipe, **options)
    meta, scans = (
        read_meta(settings.dataset),
        scans_for_episode(settings.dataset, number, extra_columns(settings.options)),
    )
    _check_known(number, meta, scans)
    # Skipping would drop the very frames that are to be explained.
    alone = replace(settings.options, episodes=str(number), skip_bad_episodes=False)
    with filed_temporarily(settings) as annotations:
        run = Run(replace(settings, options=alone), annotations)
        if not (plan := make_plan(run, meta, scans)).shards:
            raise DatasetError(plan.faults)
        [rendered] = through_steps(plan.shards, run)
    if not len(rendered.frames):
        raise DatasetError(rendered.draft.faults)
    # What is wrong elsewhere in the dataset matters here only if it may be why frames are missing.
    incomplete = len(rendered.frames) < (meta.lengths or {}).get(number, 0)
    own = [fault for fault in plan.faults if incomplete or fault.kind == "duplicate-index"]
    warnings = [*(f for f in plan.faults if f not in own), *plan.warnings, *receipt_of(rendered, run).shard.warnings]
    tasks = task_texts(rendered.draft, rendered.frames, run)
    return Episode(number, settings, rendered, tasks, grouped([*own, *rendered.draft.faults]), grouped(warnings))


def _check_known(number: int, meta: Meta, scans: Sequence[FileScan]) -> None:
    known = {episode for scan in scans for episode, _ in scan.spans}
    known |= {episode for episode, length in (meta.lengths or {}).items() if length}
    if number not in known:
        has = f"It has episodes {listed(known)}." if known else "It has no readable frames in data/*/*.parquet."
        unknown = Finding("unknown-episodes", f"the dataset has no episode {number}", has)
        raise DatasetError([unknown, *(fault for scan in scans for fault in scan.faults)])
