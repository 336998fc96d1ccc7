"""Whether a data file has the columns that are needed, in types that can be read."""

from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa

from prebake.core.arrays import Ints, is_list, plain_type
from prebake.core.findings import DatasetError, Finding, quoted
from prebake.core.format import KEY_SCHEMA
from prebake.core.identity import EVENTS_COLUMN, PERSISTENT_COLUMN, USED_COLUMNS
from prebake.core.layout import FileLayout
from prebake.core.parquet import ParquetFile
from prebake.transforms.frames import key_column

_KEY_TYPES = dict(zip(KEY_SCHEMA.names, KEY_SCHEMA.types, strict=True))
_REQUIRED = [name for name in KEY_SCHEMA.names if name != "frame_index"]


def check_columns(parquet: ParquetFile, path: str, copied: Sequence[str]) -> None:
    layout, groups = parquet.layout, range(len(parquet.groups))
    if missing := [name for name in _REQUIRED if name not in layout.names]:
        remedy = f"Every data file needs the columns {', '.join(_REQUIRED)}."
        raise DatasetError(
            [Finding("missing-column", f"missing key column {', '.join(missing)}", remedy, 1, [path], "file")]
        )
    if missing := [name for name in copied if name not in layout.names]:
        message, remedy = f"--columns names {missing[0]!r}, which is absent", f"There are: {', '.join(layout.names)}."
        raise DatasetError([Finding("unknown-column", message, remedy, 1, [path], "file")])
    for name in (*USED_COLUMNS, *copied):
        if layout.names.count(name) > 1:
            raise bad_column(path, f"there are two columns named {name!r}")
    for name in (PERSISTENT_COLUMN, EVENTS_COLUMN):
        flaw = name in layout.names and _flaw(layout, name)
        if flaw and not parquet.all_null(parquet.leaves([name]), groups):
            raise bad_column(path, f"column {name!r} does not hold lists of annotation rows: {flaw}")


def read_key(name: str, stored: pa.Array, path: str) -> Ints:
    if stored.type == _KEY_TYPES[name] and not stored.null_count:  # as nearly always, and then much quicker
        return stored.to_numpy()
    try:
        return key_column(name, stored)
    except (ValueError, pa.ArrowNotImplementedError, pa.ArrowTypeError):
        kind = "a number" if name == "timestamp" else "an integer"
        raise bad_column(path, f"column {name!r} does not hold {kind} for each frame") from None


@lru_cache(maxsize=64)
def _flaw(layout: FileLayout, column: str) -> str | None:
    kind = layout.schema.field(column).type
    row = kind.value_type if is_list(kind) else kind
    if pa.types.is_null(row):
        return None
    if row is kind or not pa.types.is_struct(row):
        return f"its type is {quoted(str(kind))}"
    for field in row:
        if row.names.count(field.name) > 1:
            return f"they have two fields named {quoted(field.name)}"
        if field.name in _FIELD_TESTS and not _FIELD_TESTS[field.name](plain_type(field.type)):
            return f"their {field.name} has the type {quoted(str(field.type))}"
    return None if "role" in row.names else "they have no role"


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_null(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string()) or _is_number(kind)  # Some writers give nulls a numeric type.


_FIELD_TESTS = {"timestamp": _is_number} | dict.fromkeys(("role", "content", "style", "camera"), _is_text)


def bad_column(path: str, message: str) -> DatasetError:
    remedy = "Rewrite the file with the column as LeRobot stores it."
    return DatasetError([Finding("bad-column", message, remedy, 1, [path], "file")])
