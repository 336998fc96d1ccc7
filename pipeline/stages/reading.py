"""The stored frames of a group of shards, from the cache or the dataset, passing over what cannot be read."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import accumulate

import pyarrow as pa

from prebake.core.damage import is_overflow
from prebake.core.errors import RunError
from prebake.core.findings import DatasetError
from prebake.core.storage import Location
from prebake.pipeline.output.cache import Cache
from prebake.pipeline.sources.dataset.numbering import repeated_episodes
from prebake.pipeline.sources.dataset.parts import FrameParts
from prebake.pipeline.sources.dataset.reader import FileReader, open_data_file
from prebake.pipeline.sources.dataset.scan import NEVER_SKIPPED, DataFile
from prebake.pipeline.stages.draft import Draft
from prebake.pipeline.stages.handover import not_handed_over
from prebake.pipeline.stages.plan import Piece, ShardGroup, ShardPlan
from prebake.pipeline.stages.run import Run
from prebake.transforms.frames import StoredFrames


class _OpenFile:
    """Keeps the latest file open, so that the next piece of it goes on where the last one ended."""

    def __init__(self, dataset: Location) -> None:
        self.dataset, self._stack = dataset, ExitStack()
        self._open: tuple[DataFile, FileReader] | None = None

    @contextmanager
    def reading(self, file: DataFile) -> Iterator[FileReader]:
        try:
            if self._open is None or self._open[0] != file:
                self.close()
                self._open = file, self._stack.enter_context(open_data_file(self.dataset, file))
            yield self._open[1]
        finally:
            file.confirm(self.dataset)

    def close(self) -> None:
        self._open = None
        self._stack.close()


def read_shards(group: ShardGroup, run: Run) -> Iterator[tuple[Draft, StoredFrames]]:
    with closing(_OpenFile(run.settings.dataset)) as files:
        for plan in group:
            with _overflow_explained(plan):
                draft, frames = _read_shard(plan, run, files)
            yield draft.with_flaws([repeated_episodes(frames.keys)]), frames


@contextmanager
def _overflow_explained(plan: ShardPlan) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        if not is_overflow(error):
            raise
        first, last = plan.pieces[0].file.path, plan.pieces[-1].file.path
        raise RunError(
            f"one shard's frames, in {first if first == last else f'{first} to {last}'}, have more than 2 GB of text "
            "in one field. Lower --shard-frames, or shorten the longest annotations."
        ) from None


def _read_shard(plan: ShardPlan, run: Run, files: _OpenFile) -> tuple[Draft, StoredFrames]:
    cached = run.cache.frames(plan.frames_key)
    try:
        draft, frames = _read(plan, plan.pieces, files, run.cache, cached)
    except DatasetError:
        return _read_what_is_sound(plan, files, run.settings.options.skip_bad_episodes)
    if cached is None:
        run.cache.save_frames(plan.frames_key, frames)
    return draft, frames


def _read(
    plan: ShardPlan, pieces: list[Piece], files: _OpenFile, cache: Cache, cached: StoredFrames | None = None
) -> tuple[Draft, StoredFrames]:
    parts, tables = FrameParts(), []
    unread: Iterable[Piece] = pieces
    if not plan.copied_schema:
        unread = () if cached else not_handed_over(pieces, parts, files.dataset, cache)
    for piece in unread:
        with files.reading(piece.file) as reader:
            if cached is None:
                reader.read_frames(piece.start, piece.stop, parts)
            if plan.copied_schema:
                tables += reader.read_columns(piece.start, piece.stop, plan.copied_schema)
    frames, copied = cached or parts.frames(), pa.concat_tables(tables) if tables else None
    return Draft(plan, pieces, frames.keys, copied, from_cache=cached is not None), frames


def _read_what_is_sound(plan: ShardPlan, files: _OpenFile, skip: bool) -> tuple[Draft, StoredFrames]:
    """Find the pieces that cannot be read, or to skip them the episodes, and read the others."""
    pieces = [part for piece in plan.pieces for part in (_by_episode(piece) if skip else [piece])]
    faults, bad = [], dict[int, str]()
    for piece in pieces:
        try:
            _read(plan, [piece], files, Cache())
        except DatasetError as error:
            faults += [fault for fault in error.faults if not skip or fault.kind in NEVER_SKIPPED]
            bad |= {episode: f"{error.faults[0].message} ({piece.file.path})" for episode, _ in piece.spans}
    draft, frames = _read(plan, [piece for piece in pieces if piece.spans[0][0] not in bad], files, Cache())
    return replace(draft, faults=tuple(faults), skipped=bad), frames


def _by_episode(piece: Piece) -> Iterator[Piece]:
    starts = accumulate((frames for _, frames in piece.spans), initial=piece.start)
    for start, (episode, frames) in zip(starts, piece.spans, strict=False):
        yield Piece(piece.file, start, start + frames, [(episode, frames)])
