"""Going through a leaf's entries from page to page, for as long as they repeat.

A leaf has one *entry* for each row of a list, or a single one for a list without rows. An entry has a repetition
level, which is 0 where a list starts; a definition level, which tells how deep it is not null; and perhaps a value.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from prebake.pipeline.sources.dataset.encodings import Hybrid, Indexed, Plain
from prebake.pipeline.sources.dataset.pages import PLAIN, PLAIN_DICTIONARY, RLE_DICTIONARY, Page, Unproved

ROWLESS = object()


class Leaf(NamedTuple):
    number: int
    field: str | None  # None for one that is only understood while it has no values
    number_format: str | None  # for `struct`; None for text
    value_level: int  # the definition level of a value
    row_level: int  # the least at which there is a row; 0 if that is left to the first leaf


class ListSizes:
    """The repetition levels. A page may end within a list."""

    def __init__(self, pages: Iterator[Page]) -> None:
        self._pages, self._left = (page for page in pages if page.entries and not page.is_dictionary), 0

    def of_next(self, frames: int) -> int:
        """The entries in each of the next lists, which must all have as many."""
        self._pass([0], 1)
        size = 1 + self._ones()
        self._pass([0] + [1] * (size - 1), (frames - 1) * size)
        if self._ones():
            raise Unproved
        return size

    def _pass(self, levels: list[int], count: int) -> None:
        done, size = 0, len(levels)
        while done < count:
            if not self._has_more():
                raise Unproved
            part, place = min(self._left, count - done), done % size
            if self._levels.repeated(part, size) != (levels[place:] + levels[:place])[:part]:
                raise Unproved
            done, self._left = done + part, self._left - part

    def _ones(self) -> int:
        count = 0
        while self._has_more():
            found = self._levels.ones(self._left)
            count, self._left = count + found, self._left - found
            if self._left:
                break
        return count

    def _has_more(self) -> bool:
        if not self._left and (page := next(self._pages, None)):
            self._levels, self._left = Hybrid(page.content().repetition, 0, 1), page.entries
        return self._left > 0


def dictionary_values(page: Page, leaf: Leaf) -> list[Any]:
    if (content := page.content()).encoding != PLAIN:
        raise Unproved
    return Plain(content.values, 0, leaf.number_format).repeated(page.entries, page.entries)


class LeafEntries:
    """One leaf's definition levels and values."""

    def __init__(self, leaf: Leaf, pages: Iterator[Page], dictionary: Sequence[Any] | None = None) -> None:
        self._leaf, self._pages, self._left, self._dictionary = leaf, pages, 0, dictionary
        self._page: Page | None = None  # until it is opened

    def entries(self, count: int, size: int) -> list[Any]:
        """The first `size` of the next `count` entries, which the others must repeat, from page to page too."""
        first: list[Any] = []
        done = 0
        while done < count:
            while not self._left:
                self._turn_page()
            part, place = min(self._left, count - done), done % size
            own = self._within_page(part, size)
            first += own[: size - len(first)]
            if done and own != (first[place:] + first[:place])[:part]:
                raise Unproved
            done += part
        return first

    def pass_over(self, stretches: Sequence[tuple[int, int]]) -> None:
        """Each stretch is a `count` and a `size`. Only the page in which they end is opened."""
        ahead = sum(count for count, _ in stretches)
        while ahead and ahead >= self._left:
            ahead, self._left = ahead - self._left, 0
            if ahead:
                self._turn_page()
        within = []
        for count, size in reversed(stretches):
            if ahead > 0:
                within.append((min(count, ahead), size))
            ahead -= count
        for count, size in reversed(within):
            self._within_page(count, size)

    def _turn_page(self) -> None:
        if (page := next(self._pages, None)) is None:
            raise Unproved
        if not page.is_dictionary:
            self._page, self._left = page, page.entries
        elif self._dictionary is None:
            self._dictionary = dictionary_values(page, self._leaf)
        else:
            raise Unproved

    def _within_page(self, count: int, size: int) -> list[Any]:
        _, field, number_format, value_level, row_level = self._leaf
        if self._page:
            self._content, self._page = self._page.content(), None
            self._levels = Hybrid(self._content.definition, 0, value_level.bit_length())
            self._values: Indexed | Plain | None = None
        levels, values = self._levels.repeated(count, size), []
        self._left -= count
        if period := levels.count(value_level):
            if self._values is None:
                _, _, encoding, data, start = self._content
                if field and encoding == PLAIN:
                    self._values = Plain(data, start, number_format)
                elif field and encoding in (PLAIN_DICTIONARY, RLE_DICTIONARY) and self._dictionary:
                    self._values = Indexed(data, start, self._dictionary)
                else:
                    raise Unproved
            values = self._values.repeated(count // size * period + levels[: count % size].count(value_level), period)
        if period == len(levels):
            return values
        if max(levels) > value_level:
            raise Unproved
        given = iter(values)
        return [next(given) if level == value_level else None if level >= row_level else ROWLESS for level in levels]
