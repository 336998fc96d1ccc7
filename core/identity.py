"""What identifies a dataset: its data files, their digests and its tasks. Rendering and training both ask."""

import codecs
import hashlib
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

from prebake.core.damage import refuse_lfs_pointer
from prebake.core.errors import MissingFileError
from prebake.core.findings import DatasetError, Finding, quoted
from prebake.core.format import KEY_SCHEMA
from prebake.core.parquet import ParquetFile, open_parquet
from prebake.core.storage import Entry, Location
from prebake.core.task_table import task_table

PERSISTENT_COLUMN = "language_persistent"
EVENTS_COLUMN = "language_events"
USED_COLUMNS = (*KEY_SCHEMA.names, PERSISTENT_COLUMN, EVENTS_COLUMN)
INFO = "meta/info.json"
_INFO_SPANS = "instruction_segments"
_ROWS_AT_ONCE = 10_000
_MAX_NESTING = 64
_USUAL_DATA_FOLDER = "data", 2

T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)


class _Task(msgspec.Struct):
    task_index: int
    task: str | None


class _Paths(msgspec.Struct):
    data_path: Any = None


def parquet_files(dataset: Location, folder: str, depth: int = 2) -> dict[str, Entry]:
    """The parquet files `depth` levels below `folder`, without hidden ones, by path in the dataset, in path order."""
    return {
        f"{folder}/{name}": entry
        for name, entry in (dataset / folder).files(depth).items()
        if name.endswith(".parquet")
        and name.count("/") == depth - 1
        and not any(part.startswith((".", "_")) for part in name.split("/"))
    }


def data_files(dataset: Location) -> dict[str, Entry]:
    """The files where `data_path` puts them. If there are none, as it may be stale, `data/*/*.parquet`."""
    stated = _USUAL_DATA_FOLDER
    with suppress(MissingFileError):
        stated = data_folder(read_json(dataset, INFO, _Paths).data_path)
    files = parquet_files(dataset, *stated)
    return files if files or stated == _USUAL_DATA_FOLDER else parquet_files(dataset, *_USUAL_DATA_FOLDER)


def data_folder(data_path: object) -> tuple[str, int]:
    """The folder in which a `data_path` of `info.json` puts the data files, and how many levels below it."""
    folder, *below = data_path.replace("\\", "/").removeprefix("./").split("/") if isinstance(data_path, str) else [""]
    is_plain = folder.isprintable() and "{" not in folder and folder not in ("", "..", "meta")
    return (folder, len(below)) if below and is_plain else _USUAL_DATA_FOLDER


def group_digests(
    parquet: ParquetFile, column_sets: Sequence[Sequence[str]], visit: Callable[[Sequence[int]], None] | None = None
) -> list[bytes]:
    """For each set of columns, the digests of its stored bytes in every row group, end to end.

    `visit` is called with each stretch of row groups while a bucket's bytes for it are still at hand.
    """
    leaf_sets, digests = [parquet.leaves(columns) for columns in column_sets], [b""] * len(column_sets)
    for window in parquet.windows(range(len(parquet.groups)), list(chain(*leaf_sets))):
        for number, columns in enumerate(column_sets):
            digests[number] += parquet.digests(window, leaf_sets[number]) if columns else b""
        if visit:
            visit(window)
    return digests


def file_digest(file: Location, size: int) -> str | None:
    """A digest of the stored bytes of its key and language columns; None if the file is unreadable."""
    try:
        with open_parquet(file, size, file.name) as parquet:
            return short_digest(*group_digests(parquet, [USED_COLUMNS]))
    except DatasetError:
        return None


def content_digests(dataset: Location, names: Iterable[str]) -> dict[str, str]:
    """Of those of the named files that exist."""
    return {name: short_digest((dataset / name).read()) for name in names if (dataset / name).exists()}


def short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def tasks_digest(tasks: dict[int, str]) -> str:
    return short_digest(msgspec.json.encode(sorted(tasks.items())))


def read_tasks(dataset: Location) -> dict[int, str]:
    """Task texts by `task_index`."""
    return read_task_list(dataset)[0]


def read_task_list(dataset: Location) -> tuple[dict[int, str], list[tuple[int, int]]]:
    """Task texts by `task_index`; and the row and `task_index` wherever these differ in `tasks.parquet`."""
    misplaced = []
    if (dataset / (name := "meta/tasks.parquet")).exists():
        with open_parquet(dataset / name, (dataset / name).entry().size, name) as parquet:
            listed = validated_rows(task_table(parquet), _Task, name)
        misplaced = [(row, task.task_index) for row, task in enumerate(listed) if row != task.task_index]
    elif (dataset / (name := "meta/tasks.jsonl")).exists():
        listed = list(read_json_lines(dataset, name, _Task))
    else:
        raise bad_metadata(f"{dataset}/meta", "there is neither tasks.parquet nor tasks.jsonl")
    tasks: dict[int, str] = {}
    for task in listed:
        if task.task is not None and tasks.setdefault(task.task_index, task.task) != task.task:
            texts = f"{quoted(tasks[task.task_index])} and {quoted(task.task)}"
            raise bad_metadata(name, f"task_index {task.task_index} stands for both {texts}")
    return tasks, misplaced


def read_json(dataset: Location, name: str, kind: type[T]) -> T:
    return _parse(_read_text(dataset, name), kind, name)


def read_json_lines(dataset: Location, name: str, kind: type[T]) -> Iterator[T]:
    for number, line in enumerate(io.StringIO(_read_text(dataset, name), newline=None), 1):
        if line.strip():
            yield _parse(line, kind, f"{name}, line {number}")


def validated(value: Any, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise bad_metadata(place, str(error)) from None


def validated_rows(table: pa.Table, kind: type[S], place: str) -> list[S]:
    """A metadata table's rows. Their values may be wrapped in lists of one."""
    for name in kind.__struct_fields__:
        if (count := table.column_names.count(name)) != 1:
            raise bad_metadata(place, f"there is {'more than one' if count else 'no'} column {name!r}")
    rows: list[S] = []
    for batch in table.to_batches(_ROWS_AT_ONCE):
        try:
            columns = [map(_unwrapped, batch[name].to_pylist()) for name in kind.__struct_fields__]
        except (ValueError, OverflowError) as error:  # such as a date that no calendar has
            raise bad_metadata(place, f"a value cannot be read ({error})") from None
        named = [dict(zip(kind.__struct_fields__, values, strict=True)) for values in zip(*columns, strict=True)]
        rows += validated(named, list[kind], place)  # type: ignore[valid-type]
    return rows


def bad_metadata(place: str, cause: str) -> DatasetError:
    remedy = "Mend the file, or download the dataset's meta folder again."
    return DatasetError([Finding("bad-metadata", f"bad metadata: {cause}", remedy, 1, [place])])


def _unwrapped(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _read_text(dataset: Location, name: str) -> str:
    data = (dataset / name).read()
    refuse_lfs_pointer(data, name)
    if name == INFO:
        data = _without_spans(data)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise bad_metadata(name, f"the file is not UTF-8 (byte {error.start}); save it as UTF-8") from None


def _without_spans(info: bytes) -> bytes:
    """They can be hundreds of megabytes, and only the reader of labels wants them."""
    if _INFO_SPANS.encode() in info:
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):  # `_parse` words what is wrong.
            members = msgspec.json.decode(info.removeprefix(codecs.BOM_UTF8), type=dict[str, msgspec.Raw])
            return msgspec.json.encode({key: value for key, value in members.items() if key != _INFO_SPANS})
    return info


def _parse(text: str, kind: type[T], place: str) -> T:
    try:
        value = json.loads(text)
        json.dumps(value, ensure_ascii=False).encode()  # Escapes can spell half a character, which no file can hold.
    except (ValueError, RecursionError) as error:
        raise bad_metadata(place, f"not valid JSON ({error})") from None
    if text.count("[") + text.count("{") > _MAX_NESTING and isinstance(value, dict | list) and _is_too_deep(value):
        raise bad_metadata(place, f"it is nested more than {_MAX_NESTING} levels deep")
    return validated(value, kind, place)


def _is_too_deep(value: Any) -> bool:
    """What is kept of a file is encoded and pickled again, by libraries that recurse."""
    level = [value]
    for _ in range(_MAX_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for item in chain.from_iterable(inside) if isinstance(item, dict | list)]
    return bool(level)
