"""Reading frames from the data files into the one form that the steps know."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from prebake.core.arrays import Ints, converted
from prebake.core.findings import DatasetError, Finding
from prebake.core.format import KEY_SCHEMA
from prebake.core.identity import EVENTS_COLUMN, PERSISTENT_COLUMN
from prebake.core.parquet import ParquetFile, open_parquet
from prebake.core.storage import Location
from prebake.pipeline.sources.dataset.columns import read_key
from prebake.pipeline.sources.dataset.cursor import Cursors, groups_holding
from prebake.pipeline.sources.dataset.parts import FrameParts
from prebake.pipeline.sources.dataset.persistent import PersistentReader
from prebake.pipeline.sources.dataset.row_fields import row_leaves
from prebake.pipeline.sources.dataset.scan import UNCOPYABLE, DataFile
from prebake.transforms.frames import Keys
from prebake.transforms.stored import all_rows

_KEY_NAMES = KEY_SCHEMA.names
_last_footer: dict[tuple[Location, DataFile], pq.FileMetaData] = {}


class FileReader:
    """Reads rising ranges of rows from one open data file."""

    def __init__(self, parquet: ParquetFile, path: str, decoded: Mapping[str, Ints] | None = None) -> None:
        """`decoded` are whole key columns that need not be read again."""
        self._parquet, self._path, self._decoded = parquet, path, decoded or {}
        self._cursors = Cursors(parquet)
        self._edges, self._persistent = self._cursors.edges, PersistentReader(self._cursors, path)

    def read_frames(self, start: int, stop: int, parts: FrameParts) -> None:
        for _ in self.read_in_steps(start, stop, parts):
            pass

    def read_in_steps(self, start: int, stop: int, parts: FrameParts) -> Iterator[None]:
        """Others may add to `parts` between the steps only if this file is local, as it is then read in one window."""
        parquet, groups = self._parquet, groups_holding(self._edges, start, stop)
        key_leaves = parquet.leaves([name for name in _KEY_NAMES if name not in self._decoded])
        persistent, events = (row_leaves(parquet, column, groups) for column in (PERSISTENT_COLUMN, EVENTS_COLUMN))
        for first, last in self._windows(start, stop, [*key_leaves, *persistent, *events]):
            keys = list(self._keys(key_leaves, first, last))
            if "frame_index" not in parquet.layout.names:
                parts.unnumbered.append((parts.count, parts.count + last - first))
            episode = keys[0].episode_index if len(keys) == 1 else np.concatenate([k.episode_index for k in keys])
            shift = parts.count - first
            parts.keys += keys
            parts.count += last - first
            yield
            self._persistent.read(persistent, first, episode, parts, shift)
            yield
            for row, lists in self._cursors.lists(events, first, last):
                rows, frames = all_rows(lists)
                parts.events.add(self._cursors.validated(rows), frames + (row + shift))

    def read_columns(self, start: int, stop: int, schema: pa.Schema) -> list[pa.Table]:
        leaves = self._parquet.leaves(schema.names)
        batches = (b for window in self._windows(start, stop, leaves) for b in self._cursors.read(leaves, *window))
        return [pa.table([self._copy(batch, field) for field in schema], schema=schema) for batch in batches]

    def _keys(self, leaves: list[int], start: int, stop: int) -> Iterator[Keys]:
        names, decoded = self._parquet.layout.names, self._decoded
        for batch in self._cursors.read(leaves, start, stop):
            rows = slice(start, start := start + len(batch))
            yield Keys._make(
                decoded[name][rows]
                if name in decoded
                else read_key(name, batch.column(name) if name in names else pa.nulls(len(batch)), self._path)
                for name in _KEY_NAMES
            )

    def _copy(self, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        try:
            return converted(self._cursors.validated(batch[field.name]), field.type)
        except pa.ArrowException as error:
            message = f"column {field.name!r} cannot be copied as {field.type}, the type that all files share: {error}"
            remedy = "Leave it out of --columns, or rewrite the files with one type."
            raise DatasetError([Finding(UNCOPYABLE, message, remedy, 1, [self._path], "file")]) from None

    def _windows(self, start: int, stop: int, leaves: list[int]) -> Iterator[tuple[int, int]]:
        for window in self._parquet.windows(groups_holding(self._edges, start, stop), leaves):
            first, last = max(start, self._edges[window[0]]), min(stop, self._edges[window[-1] + 1])
            if first < last:
                yield first, last


@contextmanager
def open_data_file(dataset: Location, file: DataFile) -> Iterator[FileReader]:
    # Consecutive shards share a file, and parsing a large footer costs as much as reading 20,000 frames.
    with open_parquet(dataset / file.path, file.entry.size, file.path, _last_footer.get((dataset, file))) as parquet:
        _last_footer.clear()
        if file.entry.settled:
            _last_footer[dataset, file] = parquet.metadata
        yield FileReader(parquet, file.path)
