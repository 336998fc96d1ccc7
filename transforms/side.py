"""Rows from outside the language columns, laid over the stored ones: the dataset's labels, and `--annotations`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prebake.core.arrays import Ints, Mask, factorize, filled, ranges, whole
from prebake.recipes.styles import REPHRASINGS
from prebake.transforms.clock import Clock
from prebake.transforms.frames import Keys, Lists
from prebake.transforms.placing import Placing
from prebake.transforms.rows import TEXT_FIELDS, Rows, normalize_rows
from prebake.transforms.segments import NO_TRACK, spans_of
from prebake.transforms.side_table import SideFault, are_blank
from prebake.transforms.stored import merge_equal_lists


@dataclass(frozen=True)
class SideRows:
    """One layer: a table of `SIDE_SCHEMA`, placed on the frames in hand. Its rows keep the table's order."""

    placing: Placing
    rows: Rows
    used: Mask  # The others are blank, cover no frame or are at fault, but still replace earlier rows.
    staged: Mask
    faults: list[SideFault]
    segments: int  # persistent rows other than rephrasings and blanks
    empty_segments: int  # those of them that cover no frame
    is_labels: bool  # They are the dataset's own, so their faults are their episodes'.

    def mentions(self, episodes: Ints, rows: Rows, among: Mask | bool = True) -> Mask:
        """Which of `rows`, in these `episodes`, share episode and style with one of the layer's rows in `among`."""
        found = np.zeros(len(rows), dtype=bool)
        for style in set(rows.style.choices) & set(self.rows.style.choices):
            alike = np.flatnonzero(rows.style.equals(style))
            found[alike] = np.isin(episodes[alike], self.placing.episode[self.rows.style.equals(style) & among])
        return found


def side_rows(table: pa.Table, keys: Keys, fps: float | None, is_labels: bool = False) -> SideRows | None:
    """The layer of the rows that are for these frames' episodes, if there are any."""
    if not len(table):
        return None
    clock = Clock(keys, fps)
    # An episode with a NaN time is a fault of its own, against which its rows cannot be judged.
    timed = np.setdiff1d(clock.episodes, keys.episode_index[np.isnan(keys.timestamp)])
    if not len(table := table.filter(pc.is_in(table["episode_index"], pa.array(timed))).combine_chunks()):
        return None
    persistent, staged = (filled(whole(table[name]), False) for name in ("persistent", "staged"))
    rows = Rows(normalize_rows({name: whole(table[name]) for name in TEXT_FIELDS}, np.zeros(len(table), np.int32)))
    blank = are_blank(table)
    placing = Placing(table, clock, persistent, blank, keys.frame_index)
    faults = list(placing.faults())
    tracked = persistent & ~rows.style.equals(REPHRASINGS)
    tracks = np.where(tracked, factorize(placing.owners, rows.style.codes, rows.role.codes)[0], NO_TRACK)
    spans = spans_of(placing, tracks, _unblamed(faults, len(table)))
    faults = [fault for fault in (*faults, *spans.faults) if len(fault.rows)]
    used = _unblamed(faults, len(table)) & ~blank & ~spans.empty
    counts = int((tracked & ~blank).sum()), int(spans.empty.sum())
    return SideRows(placing, rows.timed(spans.start, spans.end), used, staged, faults, *counts, is_labels)


def lasting_faults(side: SideRows, later: Sequence[SideRows]) -> list[SideFault]:
    """The layer's faults, without those of the rows that a later layer replaces."""
    remains = np.ones(len(side.rows), dtype=bool)
    for layer in later if side.faults else ():
        remains &= ~layer.mentions(side.placing.episode, side.rows)
    return [fault._replace(rows=fault.rows[remains[fault.rows]]) for fault in side.faults]


def with_side_lists(stored: Lists, keys: Keys, side: SideRows) -> tuple[Lists, int]:
    """Add the persistent rows to each list of their episode, in place of its rows of that style, and count those."""
    rows, starts, episode = side.rows, stored.starts, side.placing.episode
    order = np.lexsort((rows.role.ranks(), rows.style.ranks(), rows.timestamp, episode))
    order = order[(side.placing.persistent & side.used)[order]]
    first = np.searchsorted(episode[order], keys.episode_index[starts])
    counts = np.searchsorted(episode[order], keys.episode_index[starts], side="right") - first
    added = rows.placed(order[ranges(first, counts)], np.repeat(starts, counts))
    replaced = side.mentions(keys.episode_index[stored.rows.frame], stored.rows)
    lists = merge_equal_lists(Lists(stored.rows.replacing(replaced, added), starts), keys.episode_index)
    return lists, _count_once(stored, replaced, keys)


def _count_once(lists: Lists, chosen: Mask, keys: Keys) -> int:
    """An episode whose list changes repeats most of its rows, so only its list with the most of them counts."""
    owners = np.unique(keys.episode_index[lists.starts], return_inverse=True)[1]
    most = np.zeros(len(owners), np.int64)
    np.maximum.at(most, owners, np.bincount(lists.of_row[chosen], minlength=len(owners)))
    return int(most.sum())


def _unblamed(faults: Sequence[SideFault], size: int) -> Mask:
    found = np.ones(size, dtype=bool)
    for fault in faults:
        found[fault.rows] = False
    return found
