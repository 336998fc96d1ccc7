"""A file that is read by byte ranges, so that a bucket sees few requests and unused columns stay unread."""

import errno
import io
import os
from bisect import bisect_right
from typing import Any

import pyarrow as pa

from prebake.core.errors import StorageError
from prebake.core.ranges import Range
from prebake.core.storage import Location


class RangedFile(io.RawIOBase):
    """A read-only file object. In a bucket, `prefetch` gets many ranges at once, and reads are served from them."""

    def __init__(self, location: Location, size: int) -> None:
        self.size = size
        self.failure: StorageError | None = None  # kept, as a parser may pass it on as an error of its own
        self._location, self._position = location, 0
        self._starts: list[int] = []
        self._blocks: list[bytes] = []
        self._local: io.FileIO | None = None  # set first, since `close` runs even if opening fails
        self._native: pa.OSFile | None = None
        if location.is_local:
            with location.access("read"):
                self._local = io.FileIO(location.url)

    def prefetch(self, ranges: list[Range]) -> None:
        """Hold these ranges, in place of those held before."""
        if any(self._held(start, stop) is None for start, stop in ranges):
            self._blocks = self._location.read_ranges(ranges)
            self._starts = [start for start, _ in ranges]

    def hold_whole(self) -> bytes:
        """All of the file. Later reads are served from memory, so it is no longer kept open."""
        self._starts, self._blocks = [0], [self._read(0, self.size)]
        self._close_local()
        return self._blocks[0]

    def for_arrow(self) -> Any:
        """What pyarrow is to read from. A local file that it has opened itself saves two calls of Python a read."""
        if self._local is not None and self._native is None:
            with self._location.access("read"):
                self._native = pa.OSFile(os.fsencode(self._location.url))
        return self._native or self

    def unreadable(self, error: OSError) -> StorageError:
        return StorageError(f"cannot read {self._location}: {os.strerror(error.errno or errno.EIO)}")

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        self._position = self.size if size is None or size < 0 else min(start + size, self.size)
        if self._position <= start:
            return b""
        try:
            return self._read(start, self._position)
        except StorageError as error:
            self.failure = error
            raise

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def close(self) -> None:
        self._close_local()
        super().close()

    def _close_local(self) -> None:
        for file in filter(None, (self._local, self._native)):
            file.close()
        self._local = self._native = None

    def _read(self, start: int, stop: int) -> bytes:
        if self._local is None:
            return self._held(start, stop) or self._location.read_ranges([(start, stop)])[0]
        try:
            return os.pread(self._local.fileno(), stop - start, start)
        except OSError as error:
            raise self.unreadable(error) from None

    def _held(self, start: int, stop: int) -> bytes | None:
        block = bisect_right(self._starts, start) - 1
        if block < 0 or stop > self._starts[block] + len(self._blocks[block]):
            return None
        return self._blocks[block][start - self._starts[block] : stop - self._starts[block]]
