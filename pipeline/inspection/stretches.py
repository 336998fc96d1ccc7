"""Episodes cut into the stretches on which one row of a style is active (segments), or none is (gaps)."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prebake.core.arrays import Ints, run_starts, value_codes
from prebake.recipes.styles import REPHRASINGS
from prebake.transforms.frames import Frames, time_keys
from prebake.transforms.resolve import Resolver
from prebake.transforms.rows import Rows


class Stretches(NamedTuple):
    """In the order of `Cutter.order`, into which `starts` point. A gap's row is negative."""

    starts: Ints
    sizes: Ints
    episodes: Ints
    rows: Ints

    def where(self, chosen: Ints) -> "Stretches":
        return Stretches._make(column[chosen] for column in self)


class Cutter:
    def __init__(self, frames: Frames) -> None:
        self.frames, self._resolver, self._cut = frames, Resolver(frames), dict[str, Stretches]()

    @cached_property
    def styles(self) -> list[str]:
        """Those that have segments."""
        return [style for style in self.frames.persistent.rows.style.present() if style and style != REPHRASINGS]

    @cached_property
    def order(self) -> Ints:
        """The frames episode by episode, and by time within each."""
        keys = self.frames.keys
        return np.argsort(time_keys(value_codes(pa.array(keys.episode_index)), keys.timestamp), kind="stable")

    def stretches(self, style: str) -> Stretches:
        if style not in self._cut:
            rows, active = self.frames.persistent.rows, self._resolver.active(style)[self.order]
            episodes = self.frames.keys.episode_index[self.order]
            starts = run_starts(episodes, active)
            # Where a list changes within an episode, the next list has a copy of the row, and its segment goes on.
            found, times = active[starts], np.append(rows.timestamp, 0)
            starts = starts[run_starts(episodes[starts], rows.wording[found], times[found])]
            self._cut[style] = Stretches(starts, np.diff(starts, append=len(active)), episodes[starts], active[starts])
        return self._cut[style]


def labels_of(rows: Rows, chosen: Ints) -> pa.Array:
    """Each row's text, and after it its tool calls if it has any."""
    text, calls = (column.array.take(chosen).cast(pa.string()) for column in (rows.content, rows.tool_calls))
    return pc.coalesce(pc.binary_join_element_wise(text, calls, " "), text, calls, "")
