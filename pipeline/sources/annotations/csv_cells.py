"""The cells of CSV records, and the rows in which an unquoted separator may have cut a text in two."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prebake.core.arrays import Ints, Mask, filled, list_sizes, offsets_of
from prebake.pipeline.sources.annotations.csv_layout import CsvLayout
from prebake.pipeline.sources.annotations.faults import Faults
from prebake.pipeline.sources.annotations.header import text_fields
from prebake.pipeline.sources.annotations.raw import RawRows

_KIND = "annotation-ambiguous-csv"


class Cells:
    """Records of any lengths, read by column."""

    def __init__(self, records: pa.ListArray, lines: Ints, typed: list[str]) -> None:
        """`lines` has the number of each record's first line, and `typed` the text of all their lines."""
        self.records, self.lines, self._typed = records, lines, typed
        self.sizes = list_sizes(records)
        self._starts = offsets_of(self.sizes)[:-1]
        self._texts = records.flatten()
        self._empty = filled(pc.binary_length(self._texts), 0) == 0
        self._blank = self._empty | filled(pc.utf8_is_space(self._texts), False)

    def column(self, position: int) -> pa.Array:
        """With null where the cell is empty or the record ends before it."""
        return self._texts.take(pa.array(self._starts + position, mask=~self._has(position, self._empty)))

    def any_text(self, positions: Iterable[int]) -> Mask:
        found = np.zeros(len(self.sizes), np.bool_)
        for position in positions:
            found |= self._has(position, self._blank)
        return found

    def is_indented(self, position: int) -> Mask:
        return filled(pc.starts_with(self.column(position), " "), False) & self.any_text([position])

    def as_typed(self, record: int) -> str:
        start, *stop = (self.lines[record : record + 2] - self.lines[0]).tolist()
        return "".join(self._typed[start : stop[0] if stop else None])

    def _has(self, position: int, void: Mask) -> Mask:
        present = self.sizes > position
        present[present] = ~void[self._starts[present] + position]
        return present


def refuse_cut_texts(batch: RawRows, cells: Cells, rows: Mask, layout: CsvLayout, faults: Faults) -> None:
    """The rest of an unquoted `lift, then pour` makes a row too long, or fills a cell that the row left out.

    `rows` are the records that are in `batch`.
    """
    message = "a row has more cells than the header has names"
    remedy = f"Put quotes around each cell that contains {layout.separator!r}, or give the extra column a name."
    faults.flag(batch, (spilled := _spilled(cells, layout))[rows], _KIND, message, remedy)
    if layout.separator != "," or layout.spaced:
        return
    message = "a text may go on in the next cell, which starts with a space"
    remedy = "If it is one text, put it in quotes. If they are two cells, remove the space at the start of the second."
    used = set(layout.positions.values())
    free = {layout.positions[field] for field in text_fields(layout.positions)} | set(range(len(layout.names))) - used
    for position in sorted(position for position in free if position + 1 in free and position <= max(used)):
        if (doubtful := cells.is_indented(position + 1) & ~spilled & rows).any():
            texts = pc.binary_join_element_wise(cells.column(position), cells.column(position + 1), ",")
            for record in np.flatnonzero(doubtful).tolist():  # With a quote at the comma, there is no doubt.
                doubtful[record] = texts[record].is_valid and texts[record].as_py() in cells.as_typed(record)
            faults.flag(batch, doubtful[rows], _KIND, message, remedy, texts.filter(rows))


def _spilled(cells: Cells, layout: CsvLayout) -> Mask:
    """The rows in which an unquoted separator seems to have pushed text into the next cell."""
    named = max(position for position, name in enumerate(layout.names) if name.strip()) + 1
    spilled = cells.any_text(range(named, cells.sizes.max()))
    overlong = cells.sizes > max(len(layout.names), int(np.bincount(cells.sizes).argmax()))
    first_text = min(layout.positions[field] for field in text_fields(layout.positions))
    return spilled | (overlong & cells.any_text(range(first_text + 1, named)))
