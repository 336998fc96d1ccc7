"""Rows from a CSV file. Not `pyarrow.csv`, which knows no line numbers and lets a stray quote swallow rows."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prebake.core.annotation_files import opened
from prebake.core.arrays import Mask, filled
from prebake.pipeline.sources.annotations.csv_cells import Cells, refuse_cut_texts
from prebake.pipeline.sources.annotations.csv_layout import HEAD_LINES, CsvLayout, find_layout
from prebake.pipeline.sources.annotations.csv_numbers import DecimalMarks
from prebake.pipeline.sources.annotations.faults import Faults, refusal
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
        for cells in _records(file, chain(head[layout.start :], lines), layout):
            batch = _batch(file, cells, layout, faults)
            marks.use_points(batch)
            yield batch
        faults.add(*marks.ambiguities())


def _records(file: str, lines: Iterable[str], layout: CsvLayout) -> Iterator[Cells]:
    """The records from the header on, a batch at a time."""
    lines, typed = tee(lines)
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
        yield Cells(pa.array(records, pa.list_(pa.string())), np.array(numbers), list(islice(typed, line - numbers[0])))


def _batch(file: str, cells: Cells, layout: CsvLayout, faults: Faults) -> RawRows:
    episodes, others = cells.column(layout.positions["episode_index"]), dict(layout.positions)
    # A number with nothing beside it is an episode that is yet to be labelled.
    unlabelled = filled(pc.utf8_is_digit(episodes), False)
    rows = cells.any_text([others.pop("episode_index")]) & ~unlabelled | cells.any_text(others.values())
    rows &= ~_are_headers(cells.records, episodes, layout)
    fields = {field: cells.column(position).filter(rows) for field, position in layout.positions.items()}
    batch = RawRows(fields, pa.repeat(file, int(rows.sum())), cells.lines[rows])
    refuse_cut_texts(batch, cells, rows, layout, faults)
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
