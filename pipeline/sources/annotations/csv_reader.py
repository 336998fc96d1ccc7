"""Rows from a CSV file. Not `pyarrow.csv`, which knows no line numbers and lets a stray quote swallow rows."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prebake.core.annotation_files import opened
from prebake.core.arrays import Ints, Mask, filled, list_sizes, offsets_of
from prebake.pipeline.sources.annotations.csv_layout import HEAD_LINES, CsvLayout, find_layout
from prebake.pipeline.sources.annotations.csv_numbers import DecimalMarks
from prebake.pipeline.sources.annotations.faults import Faults, refusal
from prebake.pipeline.sources.annotations.header import text_fields
from prebake.pipeline.sources.annotations.lines import line_blocks
from prebake.pipeline.sources.annotations.raw import BATCH_ROWS, AnnotationSource, RawRows
from prebake.pipeline.sources.annotations.spellings import field_named, letters_of
from prebake.transforms.side_table import place


def read_csv(source: AnnotationSource, faults: Faults) -> Iterator[RawRows]:
    file = source.name
    for _, stream in opened(source.path, source.files):
        lines = chain.from_iterable(block for _, block in line_blocks(source.path, file, stream))
        head = list(islice(lines, HEAD_LINES))
        layout = find_layout(file, head, source.styles)
        marks = DecimalMarks(layout.separator)
        for records, numbers in _records(file, chain(head[layout.start :], lines), layout):
            batch = _batch(file, pa.array(records, pa.list_(pa.string())), np.array(numbers), layout, faults)
            marks.use_points(batch)
            yield batch
        faults.add(*marks.ambiguities())


def _records(file: str, lines: Iterable[str], layout: CsvLayout) -> Iterator[tuple[list[list[str]], list[int]]]:
    """Lists of records, from the header on, with the line on which each starts."""
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=layout.spaced, strict=True)
    line = layout.start + 1
    while True:
        records, numbers = [], []
        try:
            for record in islice(reader, BATCH_ROWS):
                records.append(record)
                numbers.append(line)
                line = layout.start + reader.line_num + 1
        except csv.Error as error:
            message = f"a quoted cell is not closed where it should be, or a cell is too long ({error})"
            remedy = 'Put the whole cell in quotes, and write each quote inside it twice: "say ""hi""".'
            raise refusal("annotation-bad-csv", message, remedy, place(file, line)) from None
        if not records:
            return
        yield records, numbers


def _batch(file: str, records: pa.ListArray, lines: Ints, layout: CsvLayout, faults: Faults) -> RawRows:
    cells = _Cells(records)
    episodes, others = cells.column(layout.positions["episode_index"]), dict(layout.positions)
    # A number with nothing beside it is an episode that is yet to be labelled.
    unlabelled = filled(pc.utf8_is_digit(episodes), False)
    rows = cells.any_text([others.pop("episode_index")]) & ~unlabelled | cells.any_text(others.values())
    rows &= ~_are_headers(records, episodes, layout)
    fields = {field: cells.column(position).filter(rows) for field, position in layout.positions.items()}
    batch = RawRows(fields, pa.repeat(file, int(rows.sum())), lines[rows])
    message = "a row has more cells than the header has names"
    remedy = f"Put quotes around each cell that contains {layout.separator!r}, or give the extra column a name."
    faults.flag(batch, (spilled := _spilled(cells, layout))[rows], "annotation-ambiguous-csv", message, remedy)
    message = "a text may go on in the next cell, which starts with a space"
    remedy = "If the comma is part of the text, put the text in quotes. If not, remove the space after it."
    faults.flag(batch, (_runs_on(cells, layout, rows) & ~spilled)[rows], "annotation-ambiguous-csv", message, remedy)
    return batch


def _are_headers(records: pa.ListArray, episodes: pa.Array, layout: CsvLayout) -> Mask:
    """Files that were joined end to end repeat the header. One with other columns is left to be a fault."""

    def meanings(names: list[str]) -> list[str]:
        used = (names[at] for at in layout.positions.values() if at < len(names))
        return [letters_of(name) for name in used]

    names = [text for text in episodes.unique().drop_null().to_pylist() if not text.isdigit() and field_named(text)]
    found = filled(pc.is_in(episodes, pa.array(names, pa.string())), False).copy()
    found[found] = [meanings(record) == meanings(layout.names) for record in records.filter(found).to_pylist()]
    return found


def _spilled(cells: "_Cells", layout: CsvLayout) -> Mask:
    """The rows in which an unquoted separator seems to have pushed text into the next cell."""
    named = max(position for position, name in enumerate(layout.names) if name.strip()) + 1
    spilled = cells.any_text(range(named, cells.sizes.max()))
    overlong = cells.sizes > max(len(layout.names), int(np.bincount(cells.sizes).argmax()))
    first_text = min(layout.positions[field] for field in text_fields(layout.positions))
    return spilled | (overlong & cells.any_text(range(first_text + 1, named)))


def _runs_on(cells: "_Cells", layout: CsvLayout, rows: Mask) -> Mask:
    """The rows in which the rest of `lift, then pour` may have filled a cell that was left out, such as a note.

    Where the next column is for text too, a stray space is the likelier cause, unless other rows leave cells out.
    """
    found = np.zeros(len(rows), np.bool_)
    if layout.separator == "," and not layout.spaced:
        texts = {layout.positions[field] for field in text_fields(layout.positions)}
        notes = set(range(len(layout.names))) - set(layout.positions.values())
        for position in texts:
            if position + 1 in (notes | texts if (cells.sizes[rows] < len(layout.names)).any() else notes):
                found |= cells.any_text([position]) & ~cells.is_indented(position) & cells.is_indented(position + 1)
    return found


class _Cells:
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
