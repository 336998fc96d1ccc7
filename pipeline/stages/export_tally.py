"""Adding up an export: its splits and its branches, and why it has no rows if it has none."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from prebake.core.errors import MissingFileError
from prebake.core.findings import DatasetError, Finding
from prebake.core.manifest import TRAIN, VALIDATION, ExportedBranch, ExportInfo, Shard, Split
from prebake.core.ranges import listed
from prebake.pipeline.base.concurrency import each
from prebake.pipeline.base.settings import Settings
from prebake.pipeline.output.export_file import Inventory, read_inventory
from prebake.pipeline.output.publish import lost_shard
from prebake.pipeline.output.workspace import Workspace
from prebake.pipeline.sources.video.media import codecs
from prebake.transforms.chats import makes_calls


def export_info(settings: Settings, workspace: Workspace, shards: Sequence[Shard]) -> ExportInfo:
    """`shards` are each staged or in place."""

    def figures(shard: Shard) -> tuple[Inventory, int]:
        inventory = _inventory(workspace, shard)
        return Inventory(inventory.branches, []), sum(map(len, inventory.pictures))

    found, splits, branches = each(figures, shards), {}, {}
    for split in (TRAIN, VALIDATION):
        if own := [(shard, images) for shard, (_, images) in zip(shards, found, strict=True) if shard.split == split]:
            episodes = {episode for shard, _ in own for episode in shard.episodes}
            sums = zip(*((shard.counts.rows, images, shard.size) for shard, images in own), strict=True)
            splits[split] = Split(listed(episodes, None), len(episodes), *map(sum, sums))
    for branch in settings.recipe.branches:
        parts = [inventory.branches[branch.name] for inventory, _ in found if branch.name in inventory.branches]
        targets = np.unique(np.frombuffer(b"".join(part.targets for part in parts), np.uint64))
        branches[branch.name] = ExportedBranch(sum(part.new for part in parts), len(targets))
    return ExportInfo(settings.export_options, codecs(), makes_calls(settings.recipe), splits, branches)


def why_no_rows(settings: Settings, shards: Sequence[Shard], warnings: Sequence[Finding]) -> Iterator[Finding]:
    if any(shard.counts.rows for shard in shards):
        if not any(shard.split == TRAIN for shard in shards):
            remedy = "All the rows are in the episodes of --validation. Hold out others."
            yield Finding("empty-split", "the training split would have no rows", remedy)
        return
    if not any(turn.target for branch in settings.recipe.branches for turn in branch.turns):
        cause = "The recipe has no target, and only targets are exported. For a policy's samples, use `prebake render`."
    elif lacking := [warning.message for warning in warnings if warning.kind == "absent-style"]:
        cause = (
            f"No target has any text, as {lacking[0]}. Give such labels, or choose a recipe for those that you have."
        )
    else:
        cause = "No frame has a target that says something after a prompt. `prebake show` tells what a frame lacks."
    yield Finding("no-samples", "the export would have no rows", cause)


def empty_validation(settings: Settings, shards: Sequence[Shard]) -> Iterator[Finding]:
    if settings.export_options.validation and not any(shard.split == VALIDATION for shard in shards):
        labelled = listed(episode for shard in shards for episode in shard.episodes)
        message = "there is no validation split, as the episodes that --validation holds out give no rows"
        yield Finding("no-validation-rows", message, f"Name some of those that do: {labelled}.")


def _inventory(workspace: Workspace, shard: Shard) -> Inventory:
    """A duplicate of this stage may move the shard at any moment, but only from the first place to the second."""
    for file in (workspace.staged(shard.key), workspace.output / shard.name):
        with suppress(MissingFileError, DatasetError, KeyError):
            return read_inventory(file, shard.size)
    raise lost_shard(shard)
