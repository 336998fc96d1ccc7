"""The cells of CSV records, and the rows in which an unquoted separator may have cut a text in two."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prebake.core.arrays import Mask, filled, list_sizes, offsets_of
from prebake.core.findings import Finding
from prebake.pipeline.sources.annotations.csv_layout import CsvLayout
from prebake.pipeline.sources.annotations.faults import Faults
from prebake.pipeline.sources.annotations.header import text_fields
from prebake.pipeline.sources.annotations.raw import RawRows

_KIND = "annotation-ambiguous-csv"


class Cells:
    """Records of any lengths, read by column."""

    def __init__(self, records: pa.ListArray) -> None:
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

    def _has(self, position: int, void: Mask) -> Mask:
        present = self.sizes > position
        present[present] = ~void[self._starts[present] + position]
        return present


class CutTexts:
    """The rest of an unquoted `lift, then pour` makes a row too long, or fills a cell that the row left out.

    In a column for text, a stray space is the likelier cause, unless some row of the file does leave cells out.
    """

    def __init__(self, layout: CsvLayout) -> None:
        self._layout, self._has_short_row = layout, False
        self._texts = {layout.positions[field] for field in text_fields(layout.positions)}
        self._notes = set(range(len(layout.names))) - set(layout.positions.values())
        self._doubts = Faults()

    def check(self, batch: RawRows, cells: Cells, rows: Mask, faults: Faults) -> None:
        """`rows` are the records that are in `batch`."""
        layout = self._layout
        message = "a row has more cells than the header has names"
        remedy = f"Put quotes around each cell that contains {layout.separator!r}, or give the extra column a name."
        faults.flag(batch, (spilled := _spilled(cells, layout))[rows], _KIND, message, remedy)
        if layout.separator != "," or layout.spaced:
            return
        self._has_short_row |= bool((cells.sizes[rows] < len(layout.names)).any())
        message = "a text may go on in the next cell, which starts with a space"
        remedy = "If the two are one text, put it in quotes. If not, remove the space at the start of the second."
        for position in sorted(self._texts):
            if position + 1 in self._notes | self._texts:
                goes_on = cells.any_text([position]) & ~cells.is_indented(position) & cells.is_indented(position + 1)
                found = faults if position + 1 in self._notes else self._doubts
                found.flag(batch, (goes_on & ~spilled)[rows], _KIND, message, remedy)

    def ambiguities(self) -> list[Finding]:
        """Those that show only once the whole file has been seen."""
        return self._doubts.findings if self._has_short_row else []


def _spilled(cells: Cells, layout: CsvLayout) -> Mask:
    """The rows in which an unquoted separator seems to have pushed text into the next cell."""
    named = max(position for position, name in enumerate(layout.names) if name.strip()) + 1
    spilled = cells.any_text(range(named, cells.sizes.max()))
    overlong = cells.sizes > max(len(layout.names), int(np.bincount(cells.sizes).argmax()))
    first_text = min(layout.positions[field] for field in text_fields(layout.positions))
    return spilled | (overlong & cells.any_text(range(first_text + 1, named)))
