"""Opening a short file costs as much as decoding it. So ScanFiles decodes it too, and hands its frames over.

They pass through the cache, many files' in one *bundle*. It only saves time: without it, ReadEpisodes reads the files.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import pyarrow as pa

from prebake.core.findings import DatasetError
from prebake.core.parquet import ParquetFile
from prebake.core.ranges import coalesce
from prebake.core.storage import Location
from prebake.pipeline.base.version import producer
from prebake.pipeline.output.cache import Cache
from prebake.pipeline.sources.dataset.parts import FrameParts
from prebake.pipeline.sources.dataset.reader import FileReader
from prebake.pipeline.sources.dataset.scan import FileScan
from prebake.pipeline.sources.dataset.scanner import KeyColumns
from prebake.pipeline.stages.keys import digest_of
from prebake.pipeline.stages.plan import Piece
from prebake.pipeline.stages.run import Run

_MOST_FRAMES = 2048  # of a file
_FEWEST_FILES = 16  # that are worth a bundle


def is_worth_a_bundle(run: Run, files: int) -> bool:
    """Not if it would go unread, or the files would be opened again. A bucket's files are scanned in no fixed order."""
    cache, options = run.cache, run.settings.options
    is_read_back = cache.workspace is not None and cache.writable and cache.trusted
    is_enough = not (options.episodes or options.columns)
    return files >= _FEWEST_FILES and run.settings.dataset.is_local and is_read_back and is_enough


class Bundle:
    """The frames of a group's short files. A fault drops it, and is reported when its file is read."""

    def __init__(self) -> None:
        self._parts: FrameParts | None = FrameParts()
        self._starts: list[tuple[FileScan, int]] = []

    def add(self, parquet: ParquetFile, scan: FileScan, decoded: KeyColumns) -> Iterator[None]:
        if self._parts and 0 < (frames := sum(scan.group_rows)) <= _MOST_FRAMES and not scan.loads:
            self._starts.append((scan, self._parts.count))
            try:
                yield from FileReader(parquet, scan.path, decoded).read_in_steps(0, frames, self._parts)
            except (DatasetError, pa.ArrowException):
                self._parts = None

    def save(self, scans: Sequence[FileScan], cache: Cache) -> None:
        """Also notes in the scans where their frames are."""
        # Frames without a `frame_index` can be numbered only with their whole episode in hand.
        if not self._starts or not self._parts or self._parts.unnumbered or any(scan.faults for scan in scans):
            return
        try:
            frames = self._parts.frames()
        except pa.ArrowException:
            return
        key = digest_of(producer().code, "bundle", [(scan.digests, start) for scan, start in self._starts])
        cache.save_frames(key, frames)
        for scan, start in self._starts:
            scan.bundle = key, start


def not_handed_over(pieces: Sequence[Piece], parts: FrameParts, dataset: Location, cache: Cache) -> Iterator[Piece]:
    """Goes through the pieces in order. It adds those that are in a bundle to `parts`, and yields the others."""
    for key, neighbours in groupby(pieces, lambda piece: piece.bundle and piece.bundle[0]):
        if not key or (frames := cache.frames(key)) is None:
            yield from neighbours
            continue
        ranges = []
        for piece in neighbours:
            piece.file.confirm(dataset)
            assert piece.bundle is not None
            ranges.append((piece.bundle[1] + piece.start, piece.bundle[1] + piece.stop))
        for start, stop in coalesce(ranges):
            parts.add_frames(frames, start, stop)
