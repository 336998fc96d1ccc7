"""Frames in columns, and the annotation rows that belong to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from prebake.core.arrays import (
    Floats,
    Ints,
    Mask,
    converted,
    filled,
    is_list,
    nan_as_null,
    offsets_of,
    only_items,
    whole,
)
from prebake.recipes.model import Binding
from prebake.transforms.rows import Rows, as_times

NULL_KEY = np.iinfo(np.int64).min


class Keys(NamedTuple):
    """The key columns. A null is `NULL_KEY`, or NaN for a timestamp."""

    index_: Ints
    episode_index: Ints
    frame_index: Ints
    task_index: Ints
    timestamp: Floats

    @classmethod
    def concatenate(cls, parts: Sequence["Keys"]) -> "Keys":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, frames: Ints | Mask) -> "Keys":
        return Keys._make(column[frames] for column in self)


@dataclass(frozen=True)
class Lists:
    """The persistent rows. Consecutive frames of an episode that have equal lists share one, from its `starts` on."""

    rows: Rows
    starts: Ints

    @cached_property
    def of_row(self) -> Ints:
        return np.repeat(np.arange(len(self.starts), dtype=np.int32), self.sizes)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(np.searchsorted(self.rows.frame, self.starts.astype(np.int32)), append=len(self.rows))


class StoredFrames(NamedTuple):
    """Whole episodes in dataset order, as the data files have them. Frames are referred to by their position here."""

    keys: Keys
    lists: Lists
    events: Rows


@dataclass(frozen=True)
class FramesWithLists:
    """Frames that each know their list of persistent rows."""

    keys: Keys
    persistent: Lists
    list_of_frame: Ints

    @staticmethod
    def broadcast(keys: Keys, lists: Lists) -> "FramesWithLists":
        frames_of_list = np.diff(lists.starts, append=len(keys.timestamp))
        return FramesWithLists(keys, lists, np.repeat(np.arange(len(lists.starts), dtype=np.int32), frames_of_list))

    def __len__(self) -> int:
        return len(self.keys.timestamp)

    @cached_property
    def has_persistent(self) -> Mask:
        return np.repeat(self.persistent.sizes > 0, np.diff(self.persistent.starts, append=len(self)))

    def joined(self, events: Rows) -> "Frames":
        return Frames(self.keys, self.persistent, self.list_of_frame, events)


@dataclass(frozen=True)
class Frames(FramesWithLists):
    """Frames with all their annotation rows."""

    events: Rows

    @cached_property
    def has_events(self) -> Mask:
        found = np.zeros(len(self), dtype=bool)
        found[self.events.frame] = True
        return found

    @cached_property
    def is_annotated(self) -> Mask:
        return self.has_persistent | self.has_events

    def rows_for(self, binding: Binding) -> Rows:
        return self.events if binding.column == "event" else self.persistent.rows

    def without(self, episodes: Sequence[int]) -> "Frames":
        kept = ~np.isin(self.keys.episode_index, episodes)
        position = offsets_of(kept.view(np.int8))

        def remaining(rows: Rows) -> Rows:
            chosen = np.flatnonzero(kept[rows.frame])
            return Rows(rows.placed(chosen, position[rows.frame[chosen]]))

        starts = self.persistent.starts
        persistent = Lists(remaining(self.persistent.rows), position[starts[kept[starts]]])
        return self.broadcast(self.keys.take(kept), persistent).joined(remaining(self.events))


def key_column(name: str, stored: pa.Array | pa.ChunkedArray) -> Any:
    """A key column in NumPy, from any usual stored type. Raises `ValueError` for one that holds something else."""
    array = whole(stored)
    while is_list(array.type):
        array = only_items(array)
    if pa.types.is_boolean(array.type):
        raise ValueError("Arrow would take these for 0 and 1")
    if name == "timestamp":
        return as_times(array)
    return filled(converted(nan_as_null(array), pa.int64()), NULL_KEY)


def time_keys(groups: Ints, times: Floats) -> Ints:
    """One integer for each pair, which sorts as (group, float32 time) does."""
    bits = (times + np.float32(0)).view(np.int32)  # The sum turns -0.0 into 0.0.
    return (groups.astype(np.int64) << 32) + (bits ^ ((bits >> 31) & 0x7FFFFFFF))
