"""Telling that a parquet file cannot be decoded, and why. Only such failures are called damage."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from prebake.core.findings import DatasetError, Finding, quoted
from prebake.core.storage.ranged_file import RangedFile

DOWNLOAD_AGAIN = "Download or copy the file again."
_NO_FOOTER = "it has no footer, so it is a partial download or a recording that was never finalised"
_OVERFLOW_WORDS = ("offset overflow", "chunked array outputs", "array cannot contain more than")


class Decoding:
    """A context for calls that decode the file, and no others: what fails in it is the file's fault."""

    def __init__(self, file: RangedFile, name: str) -> None:
        self._file, self._name = file, name

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, OSError) and error.errno:  # The system's, as pyarrow's own have no number.
            raise self._file.unreadable(error) from None
        is_limit = isinstance(error, MemoryError | pa.ArrowCapacityError) or is_overflow(error)
        if isinstance(error, pa.ArrowException | OSError | UnicodeDecodeError) and not is_limit:
            raise self._file.failure or self.damage(str(error).strip()) from None

    def damage(self, detail: str) -> DatasetError:
        """The fault, with a plainer cause than damage if the file's first and last bytes show one."""
        self._file.seek(0)
        head = self._file.read(64)
        self._file.seek(-4, io.SEEK_END)
        refuse_lfs_pointer(head, self._name)
        if not head.startswith(b"PAR1"):
            return unreadable(self._name, "it is not parquet", DOWNLOAD_AGAIN)
        if self._file.read(4) != b"PAR1":
            remedy = f"{DOWNLOAD_AGAIN} If you recorded it, record it again and end with `dataset.finalize()`."
            return unreadable(self._name, _NO_FOOTER, remedy)
        return unreadable(f"{self._name}: {quoted(detail, 160)}", "it is damaged", DOWNLOAD_AGAIN)


class Decoder:
    """pyarrow's reader, with damage raised as a `DatasetError`. It never starts a thread."""

    def __init__(self, reader: Any, decoding: Decoding, group_rows: Sequence[int]) -> None:
        self._reader, self._decoding, self._group_rows = reader, decoding, group_rows

    def iter_batches(
        self, rows: int, groups: Sequence[int], leaves: Sequence[int], validate: bool = True
    ) -> Iterator[pa.RecordBatch]:
        """pyarrow takes it on trust that text is UTF-8. Without `validate`, the caller checks what it keeps."""
        batches, count = self._reader.iter_batches(rows, groups, leaves, False), 0
        with self._decoding:  # What the caller raises between batches does not pass through here.
            for batch in batches:
                if validate:
                    batch.validate(full=True)
                count += len(batch)
                yield batch
        self._check_count(count, groups)

    def read_row_groups(self, groups: Sequence[int], leaves: Sequence[int], validate: bool = True) -> pa.Table:
        with self._decoding:
            table = self._reader.read_row_groups(groups, leaves, False)
            if validate:
                table.validate(full=True)
        if leaves:
            self._check_count(len(table), groups)
        return table

    def set_batch_size(self, rows: int) -> None:
        """Takes effect at the next batch, of every iteration that is under way."""
        self._reader.set_batch_size(rows)

    def _check_count(self, count: int, groups: Sequence[int]) -> None:
        if count != sum(self._group_rows[group] for group in groups):
            raise self._decoding.damage("a row group has another number of rows than the footer says")


def check_footer(metadata: pq.FileMetaData, size: int) -> None:
    """Raise if the footer describes a column chunk wrongly, or places it outside the file.

    Asking pyarrow for such a chunk's description aborts the process. Its reader builds the same descriptions under
    an exception handler when it plans what to buffer, so have it plan for a source that it then finds closed.
    """
    nowhere, planner = pa.BufferReader(pa.foreign_buffer(0, size)), pq.ParquetReader()
    planner.open(nowhere, metadata=metadata, pre_buffer=True)
    nowhere.close()
    try:
        next(planner.iter_batches(1, range(metadata.num_row_groups), None, False), None)
    except pa.ArrowInvalid as error:
        if "closed" not in str(error):
            raise


def is_overflow(error: BaseException | None) -> bool:
    """Whether an array would have had more than its 2 GB of text, which Arrow tells by its words alone."""
    return isinstance(error, pa.ArrowException) and any(words in str(error) for words in _OVERFLOW_WORDS)


def are_unfinished(faults: Sequence[Finding]) -> bool:
    """Whether there are faults, and all are of files without a footer, as a killed recorder leaves them."""
    return bool(faults) and all(fault.message.endswith(_NO_FOOTER) for fault in faults)


def refuse_lfs_pointer(head: bytes, name: str) -> None:
    if head.startswith(b"version https://git-lfs"):
        raise unreadable(name, "it is a Git LFS pointer, not the data", "Run `git lfs pull` in the dataset's folder.")


def unreadable(place: str, cause: str, remedy: str) -> DatasetError:
    return DatasetError([Finding("unreadable-file", f"unreadable file: {cause}", remedy, 1, [place], "file")])
