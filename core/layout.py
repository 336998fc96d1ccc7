"""A parquet file's columns. A dataset's files mostly have the same, so what follows from them is worked out once."""

import hashlib
from collections import deque
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


class FileLayout:
    """Files with the same columns mostly share one of these, so it can be the key of a cache."""

    def __init__(self, schema: pa.Schema, paths: list[list[str]], leaf_schema: pq.ParquetSchema) -> None:
        self.schema, self.paths = schema, paths
        self.names: list[str] = schema.names
        leaves = [leaf_schema.column(leaf) for leaf in range(len(paths))]
        self.physical_types: list[str] = [leaf.physical_type for leaf in leaves]
        self.logical_types: list[str] = [leaf.logical_type.type for leaf in leaves]
        self.definition_levels: list[int] = [leaf.max_definition_level for leaf in leaves]
        self.repetition_levels: list[int] = [leaf.max_repetition_level for leaf in leaves]
        self.names_checked = False  # whether a footer has been checked against `paths`
        self._leaves: dict[tuple[str, ...], list[int]] = {}
        self._digests: dict[tuple[int, ...], Any] = {}

    def leaves(self, columns: Sequence[str]) -> list[int]:
        if (key := tuple(columns)) not in self._leaves:
            self._leaves[key] = [leaf for leaf, path in enumerate(self.paths) if path[0] in key]
        return self._leaves[key].copy()

    def type_digest(self, leaves: Sequence[int]) -> Any:
        """A new hash object that has been given the names and types of the leaves' columns."""
        if (key := tuple(leaves)) not in self._digests:
            columns = {self.paths[leaf][0] for leaf in leaves}
            types = [(field.name, str(field.type)) for field in self.schema if field.name in columns]
            self._digests[key] = hashlib.sha256(repr(types).encode())
        return self._digests[key].copy()


_recent: deque[FileLayout] = deque(maxlen=16)


def layout_of(schema: pa.Schema, paths: list[list[str]], metadata: pq.FileMetaData) -> FileLayout:
    schema = schema.remove_metadata()
    for layout in tuple(_recent):
        if layout.paths == paths and layout.schema.equals(schema, check_metadata=True):
            return layout
    # `metadata.schema` would tie the two in a cycle, which keeps a large footer alive until a collection.
    _recent.appendleft(layout := FileLayout(schema, paths, pq.ParquetSchema(metadata)))
    return layout
