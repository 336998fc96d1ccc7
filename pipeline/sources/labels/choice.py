"""Which labels a run reads: those that `--labels-from` names, or else the first layout that the dataset has."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches

from prebake.core.errors import UsageError
from prebake.core.findings import DatasetError, Finding, quoted
from prebake.core.format import KEY_SCHEMA
from prebake.core.identity import PERSISTENT_COLUMN, content_digests
from prebake.core.manifest import LabelSource
from prebake.core.options import Options
from prebake.core.parquet import open_parquet
from prebake.core.storage import Location
from prebake.pipeline.base.settings import all_styles
from prebake.pipeline.sources.dataset.scan import ExtraColumns, FileScan
from prebake.pipeline.sources.labels.layouts import LAYOUTS
from prebake.pipeline.sources.labels.model import TASK_COLUMN, TASKS, LabelColumn, Layout
from prebake.recipes.styles import REPHRASINGS

_OWN_COLUMN = re.compile(r"([^=]+)=(.+?)(?::(.+\.(?:jsonl|parquet)))?", re.DOTALL)


def named_layouts(options: Options) -> dict[str, Layout] | None:
    """None for `auto`."""
    choices = list(dict.fromkeys(options.labels_from or ["auto"]))
    if len(choices) > 1 and {"auto", "none"} & set(choices):
        raise UsageError("--labels-from auto and --labels-from none cannot be combined with another --labels-from")
    if choices in (["auto"], ["none"]):
        return None if choices == ["auto"] else {}
    layouts = {choice: LAYOUTS.get(choice) or _own_column(choice, options) for choice in choices}
    styles = [style for each in layouts.values() for style in {c.style for c in each.columns} or ["subtask"]]
    if twice := [style for style in styles if styles.count(style) > 1 and style != REPHRASINGS]:
        raise UsageError(f"--labels-from names two sources of {twice[0]} labels. Give one of them.")
    return layouts


def extra_columns(options: Options) -> ExtraColumns:
    layouts = LAYOUTS if (named := named_layouts(options)) is None else named
    columns = (
        labels.column for layout in layouts.values() for labels in layout.columns if labels.column != TASK_COLUMN
    )
    return ExtraColumns(options.columns, tuple(dict.fromkeys(columns)))


def chosen_layouts(dataset: Location, options: Options, scans: Sequence[FileScan]) -> dict[str, Layout]:
    columns = {TASK_COLUMN, *(name for scan in scans for name in scan.label_columns)}
    if (named := named_layouts(options)) is None:
        if any(PERSISTENT_COLUMN in scan.language_columns for scan in scans):
            return {}
        return next(({name: each} for name, each in LAYOUTS.items() if not _lacking(each, dataset, columns)), {})
    sound = [scan for scan in scans if scan.spans and not scan.faults]
    for name, layout in named.items() if sound else ():
        if lacking := _lacking(layout, dataset, columns):
            with open_parquet(dataset / sound[0].path, sound[0].file.entry.size, sound[0].path) as parquet:
                others = [column for column in parquet.schema.names if column not in KEY_SCHEMA.names]
            remedy = f"Its frames have, beside the keys: {quoted(others, 400)}."
            raise DatasetError(
                [Finding("no-such-labels", f"--labels-from {name}: the dataset has no {lacking}", remedy)]
            )
    return named


def label_source(dataset: Location, layouts: dict[str, Layout], scans: Iterable[FileScan]) -> LabelSource | None:
    """What a manifest records of these labels."""
    if not layouts:
        return None
    files = [labels.table for layout in layouts.values() for labels in layout.columns if labels.table != TASKS]
    files += [name for layout in layouts.values() if layout.spans for name in layout.spans.files(dataset)]
    columns = sorted({name for scan in scans for name in scan.label_columns})
    return LabelSource(", ".join(layouts), columns, content_digests(dataset, files))


def _lacking(layout: Layout, dataset: Location, columns: Collection[str]) -> str | None:
    """What the dataset would need to have the layout."""
    if layout.spans:
        return None if next(layout.spans.read(dataset), None) else layout.spans.sign
    first = layout.columns[0]
    if (sign := layout.sign or first.column) not in columns:
        return f"frame column {quoted(sign)}"
    return None if first.table == TASKS or (dataset / first.table).exists() else f"file {first.table}"


def _own_column(choice: str, options: Options) -> Layout:
    if not (match := _OWN_COLUMN.fullmatch(choice)):
        guess = "".join(f" Did you mean {name}?" for name in get_close_matches(choice.lower(), LAYOUTS, 1))
        forms = f"{', '.join(LAYOUTS)}, auto, none, STYLE=COLUMN or STYLE=COLUMN:PATH"
        raise UsageError(f"--labels-from takes {forms}, and not {quoted(choice)}.{guess}")
    style, column, table = match[1].strip(), match[2], posixpath.normpath(match[3]) if match[3] else TASKS
    if all_styles(options.styles).get(style) != "persistent":
        raise UsageError(
            f"--labels-from needs a persistent style, such as subtask, and {quoted(style)} is none. "
            "Declare one of your own with --style NAME=persistent."
        )
    if table.startswith(("/", "../")) or "://" in choice:
        raise UsageError(f"--labels-from takes a table's path within the dataset, and {quoted(table)} is outside it")
    return Layout((LabelColumn(style, column, table),))
