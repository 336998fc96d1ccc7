"""Adding up a run's shards, and warning where the recipe does not deliver what it seems to ask for."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct, field

from prebake.core.balance import BalancedBranch, balance, has_weighted_routes
from prebake.core.errors import RunError
from prebake.core.findings import MAX_PLACES, Finding, grouped, percent, plural
from prebake.core.manifest import NO_STYLE, BranchCounts, BranchInfo, Counts, Manifest, SkippedEpisode
from prebake.pipeline.base.settings import Settings, branch_infos
from prebake.pipeline.stages.export_tally import empty_validation, why_no_rows
from prebake.pipeline.stages.plan import Plan
from prebake.pipeline.stages.tally import Receipt, total
from prebake.recipes import Branch, Recipe
from prebake.recipes.styles import REPHRASINGS

_STARVED = 0.5  # a branch that delivers less than this part of its draws
_MOSTLY = 0.5


class Mix(Struct):
    """What a render delivers. With `faults` it delivers nothing, and the counts are incomplete."""

    branches: list[BranchInfo]
    counts: Counts
    skipped: list[SkippedEpisode]
    warnings: list[Finding]
    faults: list[Finding]
    labels: str | None = None  # the layout of the dataset's own labels, if any were read
    balanced: list[BalancedBranch] = field(default_factory=list)  # what training with balancing would deliver


def add_up(settings: Settings, plan: Plan, receipts: Sequence[Receipt]) -> Mix:
    """`receipts` are in shard order."""
    recipe, shards = settings.recipe, [receipt.shard for receipt in receipts]
    unread = sum(plan.source.episode_frames[skipped.episode] for skipped in plan.skipped)
    start = Counts(frames=unread, skipped=unread, branches={branch.name: BranchCounts() for branch in recipe.branches})
    counts = total([start, *(shard.counts for shard in shards)])
    skipped = sorted([*plan.skipped, *(s for shard in shards for s in shard.skipped)], key=msgspec.structs.astuple)
    faults = [*plan.faults, *(fault for receipt in receipts for fault in receipt.faults)]
    warnings = [*plan.warnings, *(warning for shard in shards for warning in shard.warnings)]
    if not faults:
        selected = sum(plan.source.episode_frames.values())
        with_rows = counts.considered - counts.left_out if settings.export else counts.rows  # Some have several.
        if not selected == counts.frames == with_rows + counts.left_out + counts.skipped:
            raise RunError(f"the shards do not account for each of the {selected:,} frames exactly once: {counts}")
        if not settings.export:
            warnings += [*_starved_branches(recipe, counts), *_mostly_unannotated(counts, plan)]
        warnings += [*_unmatched_names(settings, counts, plan.cameras), *_vanished_segments(counts)]
        if settings.export and counts.considered:
            faults += why_no_rows(settings, shards, warnings)
            warnings += empty_validation(settings, shards) if counts.rows else ()
        else:
            faults += _nothing_to_publish(counts, skipped)
    layout = plan.source.labels.layout if plan.source.labels else None
    branches = branch_infos(recipe)
    balanced = [] if faults else _balancing(branches, counts, recipe.text)
    return Mix(branches, counts, skipped, grouped(warnings), grouped(faults), layout, balanced)


def mix_of(manifest: Manifest) -> Mix:
    recipe, counts, labels = manifest.recipe, manifest.counts, manifest.source.labels
    balanced = [] if manifest.export else _balancing(recipe.branches, counts, recipe.text)
    return Mix(
        recipe.branches, counts, manifest.skipped, manifest.warnings, [], labels.layout if labels else None, balanced
    )


def _balancing(branches: list[BranchInfo], counts: Counts, recipe_text: str) -> list[BalancedBranch]:
    return balance(branches, counts, weighted_routes=has_weighted_routes(recipe_text)) if len(branches) > 1 else []


def _nothing_to_publish(counts: Counts, skipped: list[SkippedEpisode]) -> Iterator[Finding]:
    if counts.rows:
        return
    if skipped and not counts.left_out:
        places = [f"episode {episode.episode}: {episode.reason}" for episode in skipped[:MAX_PLACES]]
        remedy = "Run `prebake check` without --skip-bad-episodes to see every fault."
        yield Finding("no-samples", "every episode would be skipped", remedy, len(skipped), places, "episode")
    else:
        yield Finding("no-samples", "no frame gives a sample", "Check the dataset's frames and tasks, and the recipe.")


def _is_starved(got: BranchCounts) -> bool:
    return got.samples < _STARVED * got.drawn


def _starved_branches(recipe: Recipe, counts: Counts) -> Iterator[Finding]:
    loses_draws = sum(not branch.routed for branch in recipe.branches) > 1  # Only then can routing help.
    for branch in recipe.branches:
        got = counts.branches[branch.name]
        if not _is_starved(got):
            continue
        delivered = percent(got.samples, counts.considered)
        weighted = f"{branch.weight:g} ({percent(recipe.share(branch))} of draws)"
        message = f"{branch.name} is weighted {weighted} but delivers {delivered}"
        if styles := [style for style in _event_styles(branch) if style in counts.events and loses_draws]:
            events = counts.events[styles[0]]
            message += f", and {events.used:,} of {events.rows:,} {styles[0]} rows reach a sample"
            remedy = "Give the branch `route: vqa`, and every frame that has such an event will use it."
        else:
            remedy = "Most frames that draw it lack a row that it needs, and fall back. `prebake show` tells which."
        yield Finding("starved-branch", message, remedy)


def _mostly_unannotated(counts: Counts, plan: Plan) -> Iterator[Finding]:
    untried = counts.considered - sum(got.drawn for got in counts.branches.values())
    is_explained = any(map(_is_starved, counts.branches.values())) and untried <= _MOSTLY * counts.considered
    if counts.fallback > _MOSTLY * counts.considered and not is_explained:
        episodes = len(plan.source.episode_frames)
        have = max(counts.episodes_by_style.values(), default=0)
        message = (
            f"{counts.fallback:,} samples ({percent(counts.fallback, counts.considered)}) are only the task text; "
            f"{have:,} of {plural(episodes, 'episode')} have persistent rows"
        )
        remedy = "Name the labelled episodes with --episodes, or see with `prebake check` how long the segments are."
        yield Finding("mostly-fallback", message, remedy)


def _event_styles(branch: Branch) -> list[str]:
    styles = {binding.style or NO_STYLE for binding in branch.bindings.values() if binding.column == "event"}
    return sorted(styles, key=lambda style: (style == NO_STYLE, style))


def _vanished_segments(counts: Counts) -> Iterator[Finding]:
    empty, *given = (counts.side_rows.get(f"{kind}_segments", 0) for kind in ("empty", "label", "annotation"))
    if empty > _MOSTLY * sum(given):
        remedy = "Times are in seconds. A spreadsheet may have saved them as fractions of a day: format them as text."
        yield Finding("short-segments", "most segments are shorter than a frame, and are dropped", remedy)


def _unmatched_names(settings: Settings, counts: Counts, cameras: list[str]) -> Iterator[Finding]:
    branches = settings.recipe.branches
    bindings = [binding for branch in branches for binding in branch.bindings.values()]
    blocks = [block for branch in branches for block in branch.blocks]
    named = {binding.camera for binding in bindings} | {str(b.get("feature")) for b in blocks if "feature" in b}
    if absent := sorted(camera for camera in named if camera and camera not in cameras and "${" not in camera):
        remedy = (
            f"Its cameras are: {', '.join(cameras) or 'none'}. Edit the recipe (`prebake recipes NAME` prints one)."
        )
        yield Finding("absent-camera", f"the recipe names cameras that the dataset lacks: {', '.join(absent)}", remedy)
    styles = {binding.style for binding in bindings if binding.style}
    if absent := sorted(styles - counts.events.keys() - counts.episodes_by_style.keys()):
        remedy = "Those bindings are absent on every frame. Give labels with --annotations or --labels-from."
        yield Finding("absent-style", f"the recipe names styles that the dataset lacks: {', '.join(absent)}", remedy)
    rotates = any(branch.uses_task for branch in branches)
    if rotates and REPHRASINGS in counts.episodes_by_style and not settings.options.rephrase_tasks:
        remedy = "Add --rephrase-tasks to rotate ${task} through them, as LeRobot 0.7.1 does."
        yield Finding("unused-rephrasings", "the dataset's task rephrasings (task_aug) go unused", remedy)
