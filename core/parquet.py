"""Reading chosen columns of a dataset's parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from prebake.core.damage import DOWNLOAD_AGAIN, Decoder, Decoding, check_footer, unreadable
from prebake.core.layout import FileLayout, layout_of
from prebake.core.ranges import Range, coalesce
from prebake.core.storage import Location
from prebake.core.storage.ranged_file import RangedFile

DIGEST_BYTES = 16
_WINDOW_BYTES = 32 << 20
_BLOCK_BYTES = 4 << 20
_FOOTER_BYTES = 64 << 10  # what pyarrow reads first
SMALL_FILE_BYTES = 256 << 10  # On a disk, reading it whole is quicker than reading its parts.
_BRIDGED_GAP = 64 << 10  # cheaper to download than to ask for twice
_REMEMBERED_LAYOUTS = 16
_layouts: dict[tuple[str, bytes | None], FileLayout] = {}


class ParquetFile:
    """A parquet file whose columns are named by leaf number. Its reads raise `DatasetError` for damage."""

    def __init__(self, file: RangedFile, name: str, remote: bool, metadata: pq.FileMetaData | None) -> None:
        self._file, self._remote, self.decoding = file, remote, Decoding(file, name)
        self._whole = file.hold_whole() if file.size <= (_FOOTER_BYTES if remote else SMALL_FILE_BYTES) else None
        with self.decoding:
            self._reader = reader = self._open(metadata=metadata)
            self.metadata, self.layout = reader.metadata, _layout(reader)
            self.paths = self.layout.paths
            self.groups = [self.metadata.row_group(group) for group in range(self.metadata.num_row_groups)]
            self.group_rows: list[int] = [group.num_rows for group in self.groups]
            if metadata is None:
                self._check_footer()
        self._plain_reader = Decoder(reader, self.decoding, self.group_rows)

    @cached_property
    def schema(self) -> pa.Schema:
        """With the file's own metadata, which `layout.schema` lacks."""
        return self._reader.schema_arrow

    def leaves(self, columns: Sequence[str]) -> list[int]:
        return self.layout.leaves(columns)

    def reader(self, dictionary: Sequence[int] = (), streaming: bool = False) -> Decoder:
        """A reader that keeps the `dictionary` leaves encoded; if `streaming`, it never holds a column chunk whole."""
        if not dictionary and not streaming:
            return self._plain_reader
        buffer_size = _BLOCK_BYTES if streaming else 0
        reader = self._open(metadata=self.metadata, read_dictionary=dictionary, buffer_size=buffer_size)
        return Decoder(reader, self.decoding, self.group_rows)

    def windows(self, groups: Sequence[int], leaves: Sequence[int]) -> Iterator[Sequence[int]]:
        """The row groups in stretches; from a bucket, the leaves of each stretch are fetched together first."""
        if not self._remote or self._whole is not None:
            yield groups
            return
        gap = 0 if self._has_unused_blobs(leaves) else _BRIDGED_GAP
        window: list[int] = []
        ranges: list[Range] = []
        size = 0
        for group in groups:
            wanted = coalesce(self._ranges(group, leaves), gap)
            window.append(group)
            if (group_size := sum(stop - start for start, stop in wanted)) <= _WINDOW_BYTES:
                ranges += wanted
            size += group_size
            if size >= _WINDOW_BYTES or group == groups[-1]:
                self._file.prefetch(coalesce(ranges, gap))
                yield window
                window, ranges, size = [], [], 0

    def digests(self, groups: Sequence[int], leaves: Sequence[int]) -> bytes:
        """For each row group, `DIGEST_BYTES` that stand for the types and the stored bytes of the leaves."""
        digests = []
        for group in groups:
            digest = self.layout.type_digest(leaves)
            for start, stop in coalesce(self._ranges(group, leaves)):
                for block in range(start, stop, _BLOCK_BYTES):
                    digest.update(self.read_bytes(block, min(block + _BLOCK_BYTES, stop)))
            digests.append(digest.digest()[:DIGEST_BYTES])
        return b"".join(digests)

    def all_null(self, leaves: Sequence[int], groups: Sequence[int]) -> bool:
        """Whether the footer shows that the leaves have no value in these row groups."""
        for leaf in leaves:
            for group in groups if self.layout.logical_types[leaf] != "UNKNOWN" else ():
                stats = self.statistics(group, leaf)
                if stats is None or stats.null_count != self.groups[group].column(leaf).num_values:
                    return False
        return True

    def statistics(self, group: int, leaf: int) -> pq.Statistics | None:
        """Asking pyarrow for those of a chunk that has another type than its column can abort the process."""
        chunk = self.groups[group].column(leaf)
        return chunk.statistics if chunk.physical_type == self.layout.physical_types[leaf] else None

    def read_bytes(self, start: int, stop: int) -> bytes:
        if self._whole is not None:
            return self._whole[start:stop]
        self._file.seek(start)
        return self._file.read(max(0, stop - start))

    def read(self, columns: Sequence[str]) -> pa.Table:
        """Those of the columns that exist, whole."""
        leaves = self.leaves(columns)
        windows = list[Sequence[int]]([[]]) if not self.groups else self.windows(range(len(self.groups)), leaves)
        return pa.concat_tables(self._plain_reader.read_row_groups(window, leaves) for window in windows)

    def _check_footer(self) -> None:
        if sum(self.group_rows) != self.metadata.num_rows or min(self.group_rows, default=0) < 0:
            raise self.decoding.damage("its footer's row counts disagree")
        if any(group.num_columns != len(self.paths) for group in self.groups):
            raise self.decoding.damage("its footer's column counts disagree")
        if not self.groups:
            return
        check_footer(self.metadata, self._file.size)
        if not self.layout.names_checked:  # A column with a damaged name would pass for an absent one.
            if any(self.groups[0].column(n).path_in_schema != ".".join(path) for n, path in enumerate(self.paths)):
                raise self.decoding.damage("its footer gives a column two names")
            self.layout.names_checked = True

    def _open(self, **options: object) -> Any:
        reader = pq.ParquetReader()  # `pq.ParquetFile` would index the column names each time, at twice the cost.
        source = self._file.for_arrow() if self._whole is None else pa.BufferReader(self._whole)
        reader.open(source, pre_buffer=False, arrow_extensions_enabled=True, page_checksum_verification=True, **options)
        return reader

    def _ranges(self, group: int, leaves: Sequence[int]) -> list[Range]:
        ranges = sorted(map(chunk_range, map(self.groups[group].column, leaves)))
        if ranges and not (ranges[0][0] >= 0 and ranges[-1][1] <= self._file.size):
            raise self.decoding.damage("its footer places a column outside the file")
        return ranges

    def _has_unused_blobs(self, leaves: Sequence[int]) -> bool:
        types = enumerate(zip(self.layout.physical_types, self.layout.logical_types, strict=True))
        return any(kind == ("BYTE_ARRAY", "NONE") and leaf not in leaves for leaf, kind in types)


def _layout(reader: Any) -> FileLayout:
    """Comparing the two schemas that a footer stores is quicker than building the one that they stand for."""
    metadata = reader.metadata
    _address, _, columns = repr(pq.ParquetSchema(metadata)).partition("\n")
    stored = columns, (metadata.metadata or {}).get(b"ARROW:schema")
    if (layout := _layouts.get(stored)) is None:
        if len(_layouts) >= _REMEMBERED_LAYOUTS:
            _layouts.clear()
        layout = _layouts[stored] = layout_of(reader.schema_arrow, reader.column_paths, metadata)
    return layout


def chunk_range(chunk: pq.ColumnChunkMetaData) -> Range:
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    return start, start + chunk.total_compressed_size


@contextmanager
def open_parquet(
    location: Location, size: int, name: str, metadata: pq.FileMetaData | None = None
) -> Iterator[ParquetFile]:
    """Open a file that faults call `name`. `metadata` is its footer from an earlier opening."""
    if size == 0:
        raise unreadable(name, "it is empty, or a link to nothing", DOWNLOAD_AGAIN)
    with RangedFile(location, size) as file:
        if not location.is_local and metadata is None:
            file.prefetch([(max(0, size - _FOOTER_BYTES), size)])
        yield ParquetFile(file, name, not location.is_local, metadata)
