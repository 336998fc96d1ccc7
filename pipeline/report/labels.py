"""The labels that an output was made from. Its shards hold only samples, so they are read again from the sources."""

import dataclasses
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from prebake.core.changes import source_changes
from prebake.core.errors import PrebakeError
from prebake.core.findings import DatasetError
from prebake.core.identity import INFO
from prebake.core.manifest import Manifest
from prebake.core.storage import Location
from prebake.pipeline.base.recipe_sources import as_recipe_error
from prebake.pipeline.base.settings import Settings, all_styles
from prebake.pipeline.base.streams import is_stream
from prebake.pipeline.inspection.label_figures import LabelTotals, StyleCounts, StyleFigures, count_labels
from prebake.pipeline.inspection.stretches import Cutter
from prebake.pipeline.inspection.survey import Survey, surveying
from prebake.pipeline.output.workspace import Workspace
from prebake.pipeline.report.choosing import counted, spread
from prebake.pipeline.report.timelines import Timeline, timeline
from prebake.pipeline.stages.draft import Draft
from prebake.pipeline.stages.plan import ShardGroup, shard_groups
from prebake.pipeline.stages.run import Run
from prebake.pipeline.stages.steps import through_steps
from prebake.recipes import parse_recipe

TIMELINES = 6


class Labels(NamedTuple):
    """`styles` are the figures of so many `episodes` and `frames`, which in a large output are not all."""

    episodes: int
    frames: int
    fps: float | None
    styles: dict[str, StyleFigures]
    timelines: list[Timeline]


class UnknownLabels(Exception):
    """Why what the sources hold now cannot be shown as the output's labels."""


class _Look(NamedTuple):
    episodes: int
    frames: int
    counts: dict[str, StyleCounts]
    timelines: list[Timeline]


def read_labels(output: Location, manifest: Manifest) -> Labels:
    """Raises `UnknownLabels`."""
    try:
        settings = _settings(manifest)
        (settings.dataset / INFO).entry()
        with surveying(settings, None, Workspace(output, is_export=manifest.export is not None)) as survey:
            if changes := list(source_changes(manifest.source, survey.plan.source)):
                raise UnknownLabels(f"the sources are no longer those of this output: {'; '.join(changes)}")
            if survey.plan.faults:
                raise DatasetError(survey.plan.faults)
            return _gather(survey, [entry.episode for entry in manifest.skipped])
    except PrebakeError as error:
        raise UnknownLabels(f"the sources cannot be read now ({reason_of(error)})") from None


def reason_of(error: PrebakeError) -> str:
    """As a part of a sentence."""
    return error.faults[0].message if isinstance(error, DatasetError) else str(error).rstrip(".")


def _settings(manifest: Manifest) -> Settings:
    options, recipe = manifest.options, manifest.recipe
    if manifest.format_version == 1:
        if options.annotations:
            raise UnknownLabels("this output has format 1, for which annotations were read by other rules")
        options = dataclasses.replace(options, labels_from=("none",))
    with as_recipe_error():
        parsed = parse_recipe(recipe.text, recipe.location, all_styles(options.styles), allow_slips=True)
    dataset, *annotations = (Location.of(path).pinned() for path in (manifest.source.location, *options.annotations))
    if any(map(is_stream, annotations)):  # Reading it might wait for ever.
        raise UnknownLabels("the annotations came from a pipe, which cannot be read again")
    return Settings(dataset, parsed, recipe.location, options, tuple(annotations))


def _gather(survey: Survey, skipped: list[int]) -> Labels:
    shards = counted(survey.plan.shards, sum(shard.frames for shard in survey.plan.shards))
    groups = shard_groups([replace(shard, copied_schema=None) for shard in shards], survey.run.cache.stored_keys())
    totals, timelines, episodes, frames = LabelTotals(), list[Timeline](), 0, 0
    for looks in survey.pool.map(partial(_look, run=survey.run, skipped=skipped), groups):
        for look in looks:
            totals.add(look.counts)
            timelines += look.timelines
            episodes, frames = episodes + look.episodes, frames + look.frames
    timelines = [line for line in timelines if line.lanes] or timelines
    return Labels(episodes, frames, survey.fps, totals.figures(frames, survey.fps), spread(timelines, TIMELINES))


def _look(group: ShardGroup, run: Run, skipped: list[int]) -> list[_Look]:
    looks = []
    for joined in through_steps(group, run, last="JoinEvents"):
        if joined.draft.faults:
            raise DatasetError(joined.draft.faults)
        if not len(frames := joined.frames.without(skipped)):
            continue
        cutter, episodes = Cutter(frames), frames.keys.episode_index
        labelled = [cut.episodes[cut.rows >= 0] for cut in map(cutter.stretches, cutter.styles)]
        drawn = np.unique(np.concatenate(labelled) if labelled else episodes[frames.has_events]).tolist()
        timelines = [timeline(cutter, episode, joined.draft.plan.tasks) for episode in spread(drawn, TIMELINES)]
        _locate(timelines, joined.draft, skipped)
        looks.append(_Look(len(np.unique(episodes)), len(frames), count_labels(cutter), timelines))
    return looks


def _locate(timelines: list[Timeline], draft: Draft, skipped: list[int]) -> None:
    """Some datasets keep their pictures in the data files."""
    as_read = np.flatnonzero(~np.isin(draft.keys.episode_index, skipped))
    for line in timelines:
        middles = [stretch.middle for lane in line.lanes for stretch in lane.listed]
        for middle, (file, row) in zip(middles, draft.stored_at(as_read[middles]), strict=True):
            line.stored_at[middle] = file.path, file.entry.size, row
