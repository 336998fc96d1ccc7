"""Figures to judge labels by: how much each style covers, its most common labels, and the lengths of its segments."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from prebake.core.arrays import Ints, factorize, value_codes
from prebake.core.findings import percent
from prebake.pipeline.inspection.stretches import Cutter, labels_of
from prebake.pipeline.inspection.wording import text_digests
from prebake.recipes.styles import REPHRASINGS
from prebake.transforms.frames import Frames

COMMON_LABELS = 10


class Label(Struct):
    text: str
    frames: int
    episodes: int


class Lengths(Struct):
    shortest: float
    median: float
    longest: float


class StyleFigures(Struct):
    """Of a persistent style. `frames` have an active row of it, and `episodes` have such a frame."""

    frames: int
    share: float
    episodes: int
    segments: int
    seconds: Lengths | None  # of the segments; None if there are none, or if the dataset gives no fps
    distinct_labels: int
    common: list[Label]  # those with the most frames


class StyleCounts(NamedTuple):
    """One shard's part."""

    frames: int
    episodes: int
    lengths: Counter[int]  # segments, by their number of frames
    texts: pa.Array
    labels: Ints  # three rows, with a column for each text: its digest, its frames and its episodes


def count_labels(cutter: Cutter) -> dict[str, StyleCounts]:
    rows, counts = cutter.frames.persistent.rows, {}
    for style in cutter.styles:
        cut = cutter.stretches(style)
        _, sizes, episodes, active = cut.where(np.flatnonzero(cut.rows >= 0))
        labels = _labels(labels_of(rows, active), sizes, episodes)
        counts[style] = StyleCounts(int(sizes.sum()), len(np.unique(episodes)), Counter(sizes.tolist()), *labels)
    if REPHRASINGS in rows.style.present():
        counts[REPHRASINGS] = _count_rephrasings(cutter.frames)
    return counts


class LabelTotals:
    """Adds up shards, which share no episode. It holds 24 bytes for each distinct label, and only ten texts."""

    def __init__(self) -> None:
        self._styles: defaultdict[str, _StyleTotal] = defaultdict(_StyleTotal)

    def add(self, shard: dict[str, StyleCounts]) -> None:
        for style, counts in shard.items():
            self._styles[style].add(counts)

    def figures(self, frames: int, fps: float | None) -> dict[str, StyleFigures]:
        """Shares are of `frames`."""
        return {style: self._styles[style].figures(frames, fps) for style in sorted(self._styles, key=style_order)}


def style_order(style: str) -> tuple[bool, bool, str]:
    return style != "subtask", style == REPHRASINGS, style


def in_percent(share: float) -> str:
    """Only labels without any gap read as 100%."""
    return ">99.9%" if share < 1 and percent(share) == percent(1) else percent(share)


def in_seconds(seconds: float, unit: bool = True) -> str:
    """With hundredths, so that one frame does not read as nothing."""
    return f"{seconds:,.2f}{' s' * unit}"


class _StyleTotal:
    def __init__(self) -> None:
        self.frames, self.episodes, self.lengths = 0, 0, Counter[int]()
        self.labels: Ints = np.empty((3, 0), np.int64)
        self.leaders: dict[int, Label] = {}  # by digest

    def add(self, more: StyleCounts) -> None:
        self.frames, self.episodes = self.frames + more.frames, self.episodes + more.episodes
        self.lengths += more.lengths
        digests, *amounts = np.hstack([self.labels, more.labels])
        distinct = pc.dictionary_encode(pa.array(digests))  # in the order of first appearance, which settles ties
        sums = [np.bincount(distinct.indices.to_numpy(), amount).astype(np.int64) for amount in amounts]
        self.labels = np.stack([distinct.dictionary.to_numpy(), *sums])
        # Counts only rise, so a label that has just become a leader is in this shard.
        leading = self.labels[:, np.argsort(-self.labels[1], kind="stable")[:COMMON_LABELS]].T.tolist()
        self.leaders = {digest: Label(self._text(digest, more), *amounts) for digest, *amounts in leading}

    def _text(self, digest: int, more: StyleCounts) -> str:
        if digest in self.leaders:
            return self.leaders[digest].text
        return more.texts[int(np.argmax(more.labels[0] == digest))].as_py()

    def figures(self, frames: int, fps: float | None) -> StyleFigures:
        seconds = _seconds(self.lengths, fps) if self.lengths and fps else None
        amounts = self.frames, self.frames / max(1, frames), self.episodes, self.lengths.total()
        return StyleFigures(*amounts, seconds, self.labels.shape[1], list(self.leaders.values()))


def _seconds(lengths: Counter[int], fps: float) -> Lengths:
    sizes, counts = np.array(sorted(lengths.items())).T
    middle = sizes[counts.cumsum().searchsorted([(counts.sum() - 1) // 2, counts.sum() // 2], side="right")]
    return Lengths(*(float(size / fps) for size in (sizes[0], middle.mean(), sizes[-1])))


def _count_rephrasings(frames: Frames) -> StyleCounts:
    """Each counts on every frame whose list has it."""
    lists = frames.persistent
    sizes, episodes = np.diff(lists.starts, append=len(frames)), frames.keys.episode_index[lists.starts]
    rows = np.flatnonzero(lists.rows.style.equals(REPHRASINGS))
    rows = rows[factorize(lists.of_row[rows], lists.rows.wording[rows])[1]]
    holders = lists.of_row[rows]
    labels = _labels(labels_of(lists.rows, rows), sizes[holders], episodes[holders])
    return StyleCounts(int(sizes[np.unique(holders)].sum()), len(np.unique(episodes[holders])), Counter(), *labels)


def _labels(texts: pa.Array, sizes: Ints, episodes: Ints) -> tuple[pa.Array, Ints]:
    distinct = pc.dictionary_encode(texts)
    codes = distinct.indices.to_numpy()
    once_per_episode = codes[factorize(codes, value_codes(pa.array(episodes)))[1]]
    amounts = np.bincount(codes, sizes).astype(np.int64), np.bincount(once_per_episode)
    return distinct.dictionary, np.stack([text_digests(distinct.dictionary), *amounts])
