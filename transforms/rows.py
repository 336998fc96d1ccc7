"""Annotation rows in the one schema that every step sees."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prebake.core.arrays import Floats, Ints, Mask, factorize, filled, nan_as_null, whole
from prebake.transforms.tool_calls import normalize_tool_calls

TEXT = pa.dictionary(pa.int32(), pa.string())
TEXT_FIELDS = ("role", "content", "style", "camera", "tool_calls")
STORED_FIELDS = (*TEXT_FIELDS, "timestamp")
# `frame` is a position among the frames in hand: the frame of an event, or the first that has a persistent row.
ROW_SCHEMA = pa.schema({"frame": pa.int32(), "timestamp": pa.float32(), **dict.fromkeys(TEXT_FIELDS, TEXT)})


class TextColumn:
    """Strings as codes into their distinct values, with -1 for null."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        self.array = whole(column)
        self.values: pa.Array = self.array.dictionary

    @cached_property
    def codes(self) -> Ints:
        if self.array.null_count == len(self.array):
            return np.broadcast_to(np.int32(-1), len(self.array))
        return filled(self.array.indices, -1)

    def where(self, test: Callable[[str | None], bool]) -> Mask:
        """The rows whose value passes the test, which runs once for each distinct value."""
        return self.mapped(test, np.bool_)

    def mapped(self, function: Callable[[str | None], Any], kind: type[np.generic]) -> Any:
        return np.array([function(value) for value in self.choices], dtype=kind)[self.codes]

    def equals(self, wanted: str | None) -> Mask:
        if wanted is None:
            return self.codes < 0
        return self.codes == (self.choices.index(wanted) if wanted in self.choices else len(self.choices))

    def present(self) -> list[str | None]:
        """The values that some row has, sorted, with None first."""
        return sorted(self.array.unique().to_pylist(), key=lambda value: (value is not None, value))

    def ranks(self) -> Ints:
        """Numbers that sort as the values do, null being the empty string."""
        rank = {value: place for place, value in enumerate(sorted({value or "" for value in self.choices}))}
        return self.mapped(lambda value: rank[value or ""], np.int32)

    def __getitem__(self, row: int) -> str | None:
        return None if self.codes[row] < 0 else self.values[self.codes[row]].as_py()

    @cached_property
    def choices(self) -> list[str | None]:
        """The distinct values and then None, so that any code indexes it."""
        return [*self.values.to_pylist(), None]


class Rows:
    """A table of `ROW_SCHEMA`, ordered by `frame`, and its columns in NumPy. A null timestamp is NaN.

    The table has the column `end` too if some row ends, which no stored row does.
    """

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.frame: Ints = whole(table["frame"]).to_numpy()
        self.timestamp: Floats = whole(table["timestamp"]).to_numpy()
        self.role, self.content, self.style, self.camera, self.tool_calls = (TextColumn(table[n]) for n in TEXT_FIELDS)

    @classmethod
    def of(cls, tables: Sequence[pa.Table]) -> "Rows":
        """The tables end to end, with one dictionary for each column."""
        return cls(pa.concat_tables(tables or [ROW_SCHEMA.empty_table()], promote_options="default").combine_chunks())

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def end(self) -> Floats:
        """The time from which a row is no longer active; NaN if it lasts until the next."""
        if "end" not in self.table.column_names:
            return np.broadcast_to(np.float32(np.nan), len(self))
        return filled(whole(self.table["end"]), np.nan)

    @cached_property
    def wording(self) -> Ints:
        """Numbers that are equal for rows with the same content and calls. The last entry, -1, is for an absent row."""
        wording = np.append(self.content.codes + 1, np.int32(-1))
        calling = np.flatnonzero(self.tool_calls.codes >= 0)
        distinct = factorize(wording[calling], self.tool_calls.codes[calling])[0]
        wording[calling] = distinct + len(self.content.values) + 1
        return wording

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.table,)

    def placed(self, rows: Ints | slice, frames: Ints) -> pa.Table:
        """These rows, given to those frames."""
        chosen = self.table[rows] if isinstance(rows, slice) else self.table.take(rows)
        return chosen.set_column(0, "frame", pa.array(frames, pa.int32()))

    def timed(self, starts: Floats, ends: Floats) -> "Rows":
        table = self.table.set_column(1, "timestamp", pa.array(starts, pa.float32()))
        return Rows(table if np.isnan(ends).all() else table.append_column("end", pa.array(ends, pa.float32())))

    def replacing(self, dropped: Mask, added: pa.Table) -> "Rows":
        """On each frame, the added rows come after those that remain."""
        return Rows(Rows.of([self.table.filter(~dropped), added]).table.sort_by("frame"))


def normalize_rows(fields: dict[str, pa.Array], frames: Ints) -> pa.Table:
    """Rows of `ROW_SCHEMA` from stored fields of any usual type, of which any may be absent."""
    fields = {name: nan_as_null(array) for name, array in fields.items()}
    present = {name: array for name, array in fields.items() if array.null_count < len(array)}
    times = as_times(present["timestamp"]) if "timestamp" in present else np.full(len(frames), np.nan, np.float32)
    columns = {"frame": pa.array(frames, pa.int32()), "timestamp": times}
    for name in TEXT_FIELDS:
        if name not in present:
            columns[name] = pa.nulls(len(frames), TEXT)
        else:
            columns[name] = normalize_tool_calls(present[name]) if name == "tool_calls" else _as_text(present[name])
    return pa.table(columns, schema=ROW_SCHEMA)


def as_times(stored: pa.Array) -> Floats:
    """Times rounded to float32, with NaN for null."""
    if stored.type != pa.float32():
        stored = stored.cast(pa.float64(), safe=False).cast(pa.float32(), safe=False)
    return filled(stored, np.nan)


def _as_text(stored: pa.Array) -> pa.DictionaryArray:
    return pc.dictionary_encode(stored).cast(TEXT)
