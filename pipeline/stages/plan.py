"""The plan of a run: the shards that the output should have, and what each is made from."""

from collections.abc import Container, Sequence

import pyarrow as pa
from msgspec import Struct, field

from prebake.core.findings import Finding
from prebake.core.manifest import Shard, SkippedEpisode, Source
from prebake.pipeline.base.concurrency import usable_cores
from prebake.pipeline.sources.dataset.scan import DataFile
from prebake.pipeline.sources.labels.plan import LabelPlan
from prebake.pipeline.stages.export_plan import PicturePlan

# Parquet cannot seek within a row group. Up to this many shards' worth of rows, decoding them only to drop them is
# still quicker than waiting for the worker that reads the shard before.
_LONGEST_LEAD_IN = 2.5
_SHARDS_TO_KEEP_A_CORE_BUSY = 6  # With more than these still to come, no worker waits, and any lead-in is a loss.


class Piece(Struct):
    """Consecutive rows of one file."""

    file: DataFile
    start: int
    stop: int
    spans: list[tuple[int, int]]  # (episode, frames)
    bundle: tuple[str, int] | None = None  # as in the file's scan


class ShardPlan(Struct):
    number: int
    pieces: list[Piece]
    tasks: dict[int, str]
    frames_key: str  # changes if the stored frames do
    key: str  # changes if anything does that decides the shard
    lead_in: int  # rows to decode and drop before the first frame, which lies within a row group
    cameras: list[str]
    fps: float | None
    copied_schema: pa.Schema | None  # of --columns
    labels: LabelPlan | None = None
    labels_key: str = ""  # changes if the stored label columns do
    export: PicturePlan | None = None

    @property
    def pictures(self) -> PicturePlan:
        """For the stages that only an export has."""
        assert self.export is not None
        return self.export

    @property
    def frames(self) -> int:
        return sum(piece.stop - piece.start for piece in self.pieces)

    @property
    def episodes(self) -> list[int]:
        return list(dict.fromkeys(episode for piece in self.pieces for episode, _ in piece.spans))


ShardGroup = list[ShardPlan]  # shards that one worker makes in one pass over their files


class Plan(Struct):
    shards: list[ShardPlan]  # On their way to Publish they have no pieces, and so no `frames` or `episodes`.
    source: Source
    tools: list[object]
    cameras: list[str]
    faults: list[Finding]
    warnings: list[Finding]
    skipped: list[SkippedEpisode]
    reused: dict[str, Shard] = field(default_factory=dict)  # the shards that are finished already, by key
    reasons: list[str] = field(default_factory=list)  # why the others are not


def shard_groups(shards: Sequence[ShardPlan], cached: Container[str] = ()) -> list[ShardGroup]:
    """A group for each shard, but one that starts deep in a row group joins the group that has decoded that far."""
    groups: list[ShardGroup] = []
    last_ones = len(shards) - _SHARDS_TO_KEEP_A_CORE_BUSY * usable_cores()
    for position, shard in enumerate(shards):
        decodes = shard.frames_key not in cached or shard.copied_schema is not None
        follows = groups and groups[-1][-1].pieces[-1].file == shard.pieces[0].file
        # Groups must end somewhere, so the shard after one that enters a new file takes its short lead-in.
        is_spare = follows and position < last_ones and not shard.export and len(groups[-1][-1].pieces) == 1
        if decodes and follows and shard.lead_in > (0 if is_spare else _LONGEST_LEAD_IN * shard.frames):
            groups[-1].append(shard)
        else:
            groups.append([shard])
    return groups
