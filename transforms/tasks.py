"""The text of the built-in `task` binding: the frame's task, or one of its rephrasings."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa

from prebake.core.arrays import Ints, Mask, run_starts
from prebake.recipes.styles import REPHRASINGS
from prebake.transforms import draws
from prebake.transforms.frames import Frames


def task_codes(task_index: Ints, tasks: Mapping[int, str]) -> Ints:
    """The position of each frame's task among `tasks`; -1 where its `task_index` has none."""
    starts = run_starts(task_index)
    code = {task: place for place, task in enumerate(tasks)}
    distinct, inverse = np.unique(task_index[starts], return_inverse=True)
    codes = np.array([code.get(task, -1) for task in distinct.tolist()], dtype=np.int32)[inverse]
    return np.repeat(codes, np.diff(starts, append=len(task_index)))


class TaskTexts:
    """Codes into `texts`, which has the tasks and then, if `rephrase`, the persistent rows' contents."""

    def __init__(self, frames: Frames, tasks: Mapping[int, str], rephrase: bool, seed: int) -> None:
        self._frames, self._tasks, self._rephrase, self._seed = frames, tasks, rephrase, seed
        self.texts = pa.array(list(tasks.values()), pa.string())
        if rephrase:
            self.texts = pa.concat_arrays([self.texts, frames.persistent.rows.content.values])

    @cached_property
    def canonical(self) -> Ints:
        """The code of each frame's own task."""
        return task_codes(self._frames.keys.task_index, self._tasks)

    def has_text(self, frames: Ints) -> Mask:
        return np.array([bool(text) for text in self._tasks.values()], dtype=bool)[self.canonical[frames]]

    def bound(self, frames: Ints) -> Ints:
        """The code of the `task` binding on each of the frames."""
        codes = self.canonical[frames]
        if not self._rephrase:
            return codes
        wordings, first, counts = self._wordings
        lists = self._frames.list_of_frame[frames]
        chosen = np.flatnonzero(counts[lists])
        lists = lists[chosen]
        drawn = draws.draw(draws.REPHRASING, self._seed, self._frames.keys.index_[frames[chosen]])
        wording = wordings[first[lists] + (drawn % counts[lists].astype(np.uint64)).astype(np.int64)]
        codes[chosen[wording >= 0]] = wording[wording >= 0] + len(self._tasks)
        return codes

    @cached_property
    def _wordings(self) -> tuple[Ints, Ints, Ints]:
        """The rephrasings' content codes (-1 if null or empty); and for each list, its first one and how many."""
        lists, rows = self._frames.persistent, self._frames.persistent.rows
        chosen = rows.style.equals(REPHRASINGS) & rows.role.equals("user")
        counts = np.bincount(lists.of_row[chosen], minlength=len(lists.starts))
        return np.where(rows.content.where(bool), rows.content.codes, -1)[chosen], np.cumsum(counts) - counts, counts
