"""Reading ranges of rows from some columns of a file, in batches of bounded size."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import pyarrow as pa

from prebake.core.arrays import converted, plain_type
from prebake.core.damage import is_overflow
from prebake.core.findings import DatasetError, Finding
from prebake.core.layout import FileLayout
from prebake.core.parquet import ParquetFile

_BATCH_BYTES = 3 << 19  # about what the processor's cache holds
_LARGEST_BATCH_BYTES = 64 << 20
_BYTES_PER_VALUE = 8  # decoded, on top of what is stored
_SAMPLED_GROUPS = 8
_STREAMED_ROWS = 1 << 15
_SMALL_GROUP_ROWS = 256


def groups_holding(edges: Sequence[int], start: int, stop: int) -> range:
    """The row groups of rows [start, stop). `edges` has each group's first row, and then the row count."""
    return range(bisect_right(edges, start) - 1, bisect_right(edges, stop - 1))


class Cursors:
    """A cursor for each set of leaves that is read from one file."""

    def __init__(self, parquet: ParquetFile) -> None:
        self.parquet, self.edges = parquet, list(accumulate(parquet.group_rows, initial=0))
        self._cursors: dict[tuple[int, ...], Cursor] = {}
        is_small = len(parquet.groups) == 1 and self.edges[1] <= _SMALL_GROUP_ROWS
        self._is_one_batch = is_small and parquet.groups[0].total_byte_size <= _BATCH_BYTES

    def read(self, leaves: list[int], start: int, stop: int, encoded: Sequence[int] = ()) -> Iterable[pa.RecordBatch]:
        """The batches' text is not yet known to be UTF-8: pass what is kept of it through `validated`."""
        if self._is_one_batch and stop - start == self.edges[1]:
            return self.parquet.reader().read_row_groups([0], leaves, validate=False).to_batches()
        if (key := (*leaves, -1, *encoded)) not in self._cursors:
            self._cursors[key] = Cursor(self.parquet, self.edges, leaves, encoded)
        return self._cursors[key].read(start, stop)

    def lists(
        self, leaves: list[int], start: int, stop: int, encoded: Sequence[int] = ()
    ) -> Iterator[tuple[int, pa.Array]]:
        """The same for the leaves of one language column, each batch with its first row."""
        for batch in self.read(leaves, start, stop, encoded) if leaves else ():
            lists = batch.column(0)
            yield (
                start,
                lists if _is_plain(self.parquet.layout, leaves[0]) else converted(lists, plain_type(lists.type)),
            )
            start += len(batch)

    def validated(self, decoded: pa.Array) -> pa.Array:
        with self.parquet.decoding:
            decoded.validate(full=True)
        return decoded


@lru_cache(maxsize=64)
def _is_plain(layout: FileLayout, leaf: int) -> bool:
    kind = layout.schema.field(layout.paths[leaf][0]).type
    return bool(plain_type(kind) == kind)


@lru_cache(maxsize=64)
def _has_nested_dictionary(layout: FileLayout, leaves: tuple[int, ...]) -> bool:
    types = (layout.schema.field(name).type for name in {layout.paths[leaf][0] for leaf in leaves})
    return any(kind.num_fields and "dictionary<" in str(kind) for kind in types)


class Cursor:
    """Parquet cannot seek within a row group, so a cursor keeps its place: a later range goes on from there."""

    def __init__(
        self, parquet: ParquetFile, edges: Sequence[int], leaves: list[int], encoded: Sequence[int] = ()
    ) -> None:
        """`edges` are as for `groups_holding`. `encoded` leaves stay dictionaries."""
        self._parquet, self._edges, self._leaves = parquet, edges, leaves
        largest = max(stop - start for start, stop in pairwise(edges))
        self._reader = parquet.reader(encoded, streaming=largest > _STREAMED_ROWS)
        # Each row group has dictionaries of its own, and pyarrow cannot nest those of two in one batch.
        self._group_by_group = bool(encoded) or _has_nested_dictionary(parquet.layout, tuple(leaves))
        self._batches: Iterator[pa.RecordBatch] | None = None
        self._position = self._end = self._batch_rows = 0
        self._most_rows = edges[-1]  # fewer once a batch has shown that a dictionary holds long texts
        self._damage: dict[int, tuple[int, list[Finding]]] = {}  # by row group: a row that cannot be reached, and why

    def read(self, start: int, stop: int) -> Iterator[pa.RecordBatch]:
        for group in groups_holding(self._edges, start, stop) if self._damage else ():
            if group in self._damage and self._damage[group][0] < stop:
                raise DatasetError(self._damage[group][1])
        while start < stop:
            if not self._position <= start < self._end:
                self._open(start, stop)
            try:
                while self._position < start:
                    self._next(start)
                batch = self._next(stop)
            except pa.ArrowException as error:
                if not is_overflow(error) or self._most_rows == 1:
                    raise
                self._most_rows, self._end = max(1, min(self._most_rows, self._batch_rows, stop) // 32), 0
            else:
                yield batch
                start = self._position

    def _next(self, stop: int) -> pa.RecordBatch:
        """Decodes no row from `stop` on, so that damage there does not spoil the rows before it."""
        stop = min(stop, self._end, self._position + min(self._batch_rows, self._most_rows))
        self._reader.set_batch_size(stop - self._position)  # Others who share the reader set their own.
        try:
            if self._batches is None:
                groups = groups_holding(self._edges, self._position, self._end)
                self._batches = self._reader.iter_batches(stop - self._position, groups, self._leaves, validate=False)
            batch = next(self._batches)
        except DatasetError as error:
            if len(groups := groups_holding(self._edges, self._position, stop)) == 1:
                self._damage[groups[0]] = stop - 1, error.faults
            self._end = 0
            raise
        self._position += len(batch)
        if (size := batch.get_total_buffer_size()) > _LARGEST_BATCH_BYTES:
            self._most_rows = max(1, len(batch) * _LARGEST_BATCH_BYTES // size)
        return batch

    def _open(self, start: int, stop: int) -> None:
        groups = groups_holding(self._edges, start, start + 1 if self._group_by_group else stop)
        self._position, self._end, self._batches = self._edges[groups.start], self._edges[groups.stop], None
        self._batch_rows = min(map(self._rows_that_fit, groups[:: len(groups) // _SAMPLED_GROUPS + 1]))

    def _rows_that_fit(self, group: int) -> int:
        metadata = self._parquet.groups[group]
        chunks = map(metadata.column, self._leaves)
        size = sum(chunk.total_uncompressed_size + _BYTES_PER_VALUE * chunk.num_values for chunk in chunks)
        return max(1, _BATCH_BYTES * max(1, metadata.num_rows) // max(size, _BYTES_PER_VALUE * len(self._leaves)))
