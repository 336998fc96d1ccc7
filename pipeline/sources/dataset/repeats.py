"""Proving from its stored bytes, without decoding them, that all frames of an episode have the same list.

Decoding an episode's list once for every frame is the largest cost of a first run. Stored, the same list over and
over is mostly the same bytes over and over, and a comparison of bytes can stand in for all but the first few.
The answer is the list, or "cannot tell". pyarrow decodes whatever is not proved here.
"""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from prebake.core.parquet import ParquetFile, chunk_range
from prebake.pipeline.sources.dataset.entries import ROWLESS, Leaf, LeafEntries, ListSizes, dictionary_values
from prebake.pipeline.sources.dataset.pages import Page, Unproved, read_pages

WORTH_A_PROOF = 1000  # entries of an episode; fewer are decoded sooner
# These fields have few values, so episodes of one length often store them in the very same bytes.
_FAMILIAR_FIELDS = ("role", "style", "camera")
_SMALL_CHUNK_BYTES, _REMEMBERED = 12 << 10, 2048
# What bytes that run out, or headers that lack a field, lead to.
_MALFORMED = (Unproved, IndexError, KeyError, TypeError, UnicodeDecodeError, struct.error)

ProvedList = dict[str, list[Any]]  # the rows' values by field
_Shape = tuple[bool, int, int]  # of a chunk: whether it is of the first leaf, its frames, and its entries


class Prover:
    """Goes through one row group from the front, an episode or a part of one at a time."""

    def __init__(self, parquet: ParquetFile, group: int, leaves: Sequence[Leaf], codec: str) -> None:
        """The first leaf must be a field of the rows themselves. As in pyarrow, it tells where the lists start."""
        self._parquet, self._group, self._leaves, self._codec = parquet, group, leaves, codec
        self._columns: list[LeafEntries] = []
        self._chunks = [parquet.groups[group].column(leaf.number) for leaf in leaves]
        self.frame, self.failed = 0, False

    def lists(self, passed: Iterable[int], wanted: Sequence[int]) -> list[ProvedList] | None:
        """Pass over some stretches of frames, and give the one list of each stretch that follows, if it has one."""
        try:
            return None if self.failed else self._lists(passed, wanted)
        except _MALFORMED:
            self.failed = True
            return None

    def _lists(self, passed: Iterable[int], wanted: Sequence[int]) -> list[ProvedList]:
        rows = self._parquet.group_rows[self._group]
        if any(chunk.num_values != self._chunks[0].num_values for chunk in self._chunks):
            raise Unproved
        if list(wanted) == [rows]:
            self.frame = rows
            return [self._as_list(list(map(self._of_whole_chunk, self._leaves, self._chunks)))]
        if not self._columns:
            self._sizes = ListSizes(self._pages(self._chunks[0]))
            self._columns = list(map(LeafEntries, self._leaves, map(self._pages, self._chunks)))
        if before := [self._next(frames) for frames in passed]:
            for column in self._columns:
                column.pass_over(before)
        stretches = map(self._next, wanted)
        return [self._as_list([column.entries(*stretch) for column in self._columns]) for stretch in stretches]

    def _next(self, frames: int) -> tuple[int, int]:
        """The number of entries of the next frames, and of each one."""
        size = self._sizes.of_next(frames)
        self.frame += frames
        return frames * size, size

    def _of_whole_chunk(self, leaf: Leaf, chunk: Any) -> list[Any]:
        shape = leaf is self._leaves[0], self._parquet.group_rows[self._group], chunk.num_values
        start, stop = chunk_range(chunk)
        if stop - start > _SMALL_CHUNK_BYTES:
            return _only_list(lambda: self._pages(chunk), leaf, shape)
        prove = _of_familiar_chunk if leaf.field in _FAMILIAR_FIELDS else _of_recent_chunk
        return prove(self._parquet.read_bytes(start, stop), self._codec, leaf, shape)

    def _pages(self, chunk: Any) -> Iterator[Page]:
        return read_pages(self._parquet.read_bytes, *chunk_range(chunk), self._codec)

    def _as_list(self, entries: list[list[Any]]) -> ProvedList:
        if ROWLESS in (first := entries[0]):
            entries = [[entry for entry, row in zip(own, first, strict=True) if row is not ROWLESS] for own in entries]
        return {leaf.field: own for leaf, own in zip(self._leaves, entries, strict=True) if leaf.field}


def _only_list(
    pages: Callable[[], Iterator[Page]], leaf: Leaf, shape: _Shape, dictionary: Sequence[Any] | None = None
) -> list[Any]:
    """A leaf's entries in the one list that all of a row group's frames have."""
    is_first, frames, count = shape
    size, rest = divmod(count, frames)
    if rest or not size or (is_first and ListSizes(pages()).of_next(frames) != size):
        raise Unproved
    return LeafEntries(leaf, pages(), dictionary).entries(count, size)


def _of_small_chunk(stored: bytes, codec: str, leaf: Leaf, shape: _Shape) -> list[Any]:
    pages = list(read_pages(lambda start, stop: stored[start:stop], 0, len(stored), codec))
    if not (len(pages) == 2 and pages[0].is_dictionary and pages[1].is_indexed):
        return _only_list(pages.__iter__, leaf, shape)
    values = dictionary_values(pages[0], leaf)
    return [values[entry] if type(entry) is int else entry for entry in _positions(pages[1], leaf, shape)]


@lru_cache(_REMEMBERED)
def _positions(page: Page, leaf: Leaf, shape: _Shape) -> list[Any]:
    """The list with positions in the dictionary for its values. Episodes with other texts and times share these."""
    return _only_list([page].__iter__, leaf, shape, range(1 << 32))


_of_familiar_chunk = lru_cache(_REMEMBERED)(_of_small_chunk)
_of_recent_chunk = lru_cache(8)(_of_small_chunk)  # for an episode that fills several row groups
