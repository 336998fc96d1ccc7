"""Which leaves of a language column hold the rows' fields."""

from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa

from prebake.core.arrays import is_list
from prebake.core.layout import FileLayout
from prebake.core.parquet import ParquetFile
from prebake.pipeline.sources.dataset.entries import Leaf
from prebake.transforms.rows import STORED_FIELDS

_TIME_FORMATS = {"FLOAT": "f", "DOUBLE": "d"}


def row_leaves(parquet: ParquetFile, column: str, groups: Sequence[int]) -> list[int]:
    """The leaves of the rows' fields, without the fields that are null throughout. Empty if there are no rows."""
    fields = field_leaves(parquet.layout, column).items()
    # `role` is read in any case: it tells which rows exist.
    kept = (leaves for name, leaves in fields if name == "role" or not parquet.all_null(leaves, groups))
    return sorted(leaf for leaves in kept for leaf in leaves)


@lru_cache(maxsize=64)
def provable_leaves(layout: FileLayout, column: str, leaves: tuple[int, ...]) -> list[Leaf] | None:
    """The leaves as a `Prover` takes them, or None if the column is not a plain list of rows."""
    kind, fields = layout.schema.field(column).type, field_leaves(layout, column)
    if not is_list(kind) or not pa.types.is_struct(kind.value_type) or "role" not in fields:
        return None
    described = []
    for name in sorted(fields, key=lambda name: name != "role"):
        for leaf in (leaf for leaf in fields[name] if leaf in leaves):
            physical, level = layout.physical_types[leaf], layout.definition_levels[leaf]
            if name != "tool_calls" and layout.repetition_levels[leaf] != 1:
                return None
            is_known = physical in _TIME_FORMATS if name == "timestamp" else physical == "BYTE_ARRAY"
            field = name if is_known and name != "tool_calls" else None
            row_level = level - kind.value_type.field(name).nullable if name == "role" else 0
            described.append(Leaf(leaf, field, _TIME_FORMATS.get(physical), level, row_level))
    return described if described[0].field else None


@lru_cache(maxsize=64)
def field_leaves(layout: FileLayout, column: str) -> dict[str, list[int]]:
    fields: dict[str, list[int]] = {}
    for leaf in layout.leaves([column]):
        kind = layout.schema.field(column).type
        row = kind.value_type if is_list(kind) else kind
        names = row.names if pa.types.is_struct(row) else []
        name = next((part for part in layout.paths[leaf][1:] if part in names), None)
        if name in STORED_FIELDS:
            fields.setdefault(name, []).append(leaf)
    return fields
