"""Frames as they are read, piece by piece."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from prebake.core.arrays import Ints
from prebake.core.ranges import Range
from prebake.pipeline.sources.dataset.numbering import frame_positions
from prebake.pipeline.sources.dataset.repeats import ProvedList
from prebake.transforms.frames import Keys, Lists, StoredFrames
from prebake.transforms.stored import RowCollector, merge_equal_lists


@dataclass
class FrameParts:
    count: int = 0
    keys: list[Keys] = field(default_factory=list)
    starts: list[Ints | Sequence[int]] = field(default_factory=list)  # the frames at which lists start, in any order
    persistent: RowCollector = field(default_factory=RowCollector)
    events: RowCollector = field(default_factory=RowCollector)
    unnumbered: list[Range] = field(default_factory=list)  # the frames of files that have no `frame_index`

    def add_lists(self, starts: Sequence[int], lists: Sequence[ProvedList]) -> None:
        self.starts.append(starts)
        for start, rows in zip(starts, lists, strict=True):
            self.persistent.add_values(rows, start)

    def add_frames(self, frames: StoredFrames, start: int, stop: int) -> None:
        """A range of frames that were read earlier. The list of the first may have started before it."""
        starts, shift = frames.lists.starts, self.count - start
        starts = starts[starts.searchsorted(start, side="right") - 1 : starts.searchsorted(stop)]
        self.starts.append(np.maximum(starts, start) + shift)
        both = (self.persistent, frames.lists.rows, starts[0]), (self.events, frames.events, start)
        for collector, rows, first in both:
            kept = slice(*rows.frame.searchsorted([first, stop]).tolist())
            collector.add_normalized(rows.placed(kept, np.maximum(rows.frame[kept], start) + shift))
        self.keys.append(Keys._make(column[start:stop] for column in frames.keys))
        self.count += stop - start

    def frames(self) -> StoredFrames:
        nothing = np.zeros(0, dtype=np.int64)
        keys = Keys.concatenate(self.keys or [Keys(nothing, nothing, nothing, nothing, nothing.astype(np.float32))])
        positions = frame_positions(keys) if self.unnumbered else nothing
        for start, stop in self.unnumbered:
            keys.frame_index[start:stop] = positions[start:stop]
        lists = Lists(self.persistent.rows(), np.sort(np.concatenate([nothing, *self.starts])))
        return StoredFrames(keys, merge_equal_lists(lists, keys.episode_index), self.events.rows())
