"""A shard's share of the dataset's own labels, as side rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from prebake.core.arrays import Ints, run_starts
from prebake.core.findings import DatasetError
from prebake.core.parquet import open_parquet
from prebake.pipeline.sources.labels.columns import Runs, UnusableLabel, plain, read_runs, text_of
from prebake.pipeline.sources.labels.model import TASK, LabelColumn
from prebake.pipeline.sources.labels.plan import LabelPlan, planned_spans
from prebake.pipeline.stages.draft import Draft
from prebake.pipeline.stages.run import Run
from prebake.recipes.styles import REPHRASINGS
from prebake.transforms.checks import Flaw
from prebake.transforms.frames import NULL_KEY
from prebake.transforms.side_table import SIDE_SCHEMA, side_table

_REMEDY = "Correct the labels, or read none with --labels-from none."
_WORDED_VALUES = 20  # A column may have a different wrong value on every frame.


@dataclass
class ShardLabels:
    tables: list[pa.Table] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)
    task_index: Ints | None = None  # if the labels give each frame its task

    @property
    def table(self) -> pa.Table:
        return pa.concat_tables(self.tables or [SIDE_SCHEMA.empty_table()])


def read_labels(draft: Draft, plan: LabelPlan, run: Run) -> ShardLabels:
    found = ShardLabels()
    for episode, fault in plan.faults.items():
        found.flaws.append(Flaw("bad-label", fault, _REMEDY, np.flatnonzero(draft.keys.episode_index == episode)[:1]))
    if spans := planned_spans(plan):
        columns = dict(zip(spans.column_names, spans.columns, strict=True))
        found.tables.append(side_table(**columns, exact_end=plan.exact_ends, **_fields("subtask")))
    for (labels, table), runs in zip(plan.columns, _stored_runs(draft, plan, run, found.flaws), strict=True):
        distinct: dict[object, int] = {}
        codes = np.repeat(
            [distinct.setdefault(plain(value), len(distinct)) for value in runs.values], runs.lengths
        ).astype(np.int32)
        if labels.style == TASK:
            numbers = (value[0] if isinstance(value, tuple) and len(value) == 1 else value for value in distinct)
            found.task_index = np.array([n if type(n) is int else NULL_KEY for n in numbers], np.int64)[codes]
        else:
            texts = list(_texts(list(distinct), codes, labels, table, found.flaws))
            found.tables.append(_segments(draft, codes, texts, labels))
    return found


def _stored_runs(draft: Draft, plan: LabelPlan, run: Run, flaws: list[Flaw]) -> list[Runs]:
    """Those of each of the plan's columns. Frames whose labels cannot be read get a flaw."""
    is_whole, key = len(draft.keys.index_) == draft.plan.frames, draft.plan.labels_key
    if not plan.columns:
        return []
    if is_whole and (cached := run.cache.label_runs(key)):
        return cached
    found, position, dataset = [Runs([], []) for _ in plan.columns], 0, run.settings.dataset
    for piece in draft.pieces:
        file, frames = piece.file, piece.stop - piece.start
        parts = [Runs([], []) for _ in plan.columns]
        try:
            with open_parquet(dataset / file.path, file.entry.size, file.path) as parquet:
                for (labels, _), runs in zip(plan.columns, parts, strict=True):
                    read_runs(parquet, labels.column, piece.start, piece.stop, runs)
        except DatasetError as error:
            fault, parts, is_whole = error.faults[0], [Runs([None], [frames])] * len(parts), False
            flaws.append(Flaw(fault.kind, fault.message, fault.remedy, np.arange(position, position + frames)))
        finally:
            file.confirm(dataset)
        for runs, part in zip(found, parts, strict=True):
            runs.values += part.values
            runs.lengths += part.lengths
        position += frames
    if is_whole:
        run.cache.save_label_runs(key, found)
    return found


def _texts(
    values: list[object], codes: Ints, labels: LabelColumn, table: dict[int, str], flaws: list[Flaw]
) -> Iterator[str]:
    wrong: dict[str, list[int]] = {}
    for code, value in enumerate(values):
        try:
            yield text_of(value, labels, table)
        except UnusableLabel as error:
            message = str(error) if len(wrong) < _WORDED_VALUES else f"column {labels.column!r} has more such values"
            wrong.setdefault(message, []).append(code)
            yield ""
    flaws += (Flaw("bad-label", why, _REMEDY, np.flatnonzero(np.isin(codes, of_why))) for why, of_why in wrong.items())


def _segments(draft: Draft, codes: Ints, texts: list[str], labels: LabelColumn) -> pa.Table:
    order = np.argsort(draft.keys.episode_index, kind="stable")
    starts = run_starts(draft.keys.episode_index[order], codes[order])
    labelled = np.array(list(map(bool, texts)), bool)[codes[order[starts]]]
    first, last = order[starts[labelled]], order[np.append(starts[1:], len(order))[: len(starts)][labelled] - 1]
    return side_table(
        episode_index=draft.keys.episode_index[first],
        position=first,
        end_position=None if labels.style == REPHRASINGS else last + 1,
        content=pa.array(texts, pa.string()).take(codes[first]),
        file=f"column {labels.column}",
        **_fields(labels.style),
    )


def _fields(style: str) -> dict[str, object]:
    return {"style": style, "role": "user" if style == REPHRASINGS else "assistant", "persistent": True}
