"""A LeRobot dataset seen with its samples: items gain the rendered messages and lose the raw annotations."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prebake.core.arrays import run_starts
from prebake.core.identity import EVENTS_COLUMN, PERSISTENT_COLUMN
from prebake.training.samples import Sample, Samples

Item = dict[str, Any]


def attach(item: Item, sample: Sample) -> Item:
    """If a language column stayed, even an empty one, the policy's recipe would overwrite the messages."""
    return {key: value for key, value in item.items() if key not in (PERSISTENT_COLUMN, EVENTS_COLUMN)} | {
        "messages_rendered": sample["messages"],
        "message_streams": sample["message_streams"],
        "target_message_indices": sample["target_message_indices"],
    }


class Proxy:
    """Has the public attributes of another object, except for those that it defines itself."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._original, name)


class Metadata(Proxy):
    """LeRobot's trainer picks the collate that keeps messages whole only if there are language columns."""

    has_language_columns = True

    def __init__(self, meta: Any, episodes: Any) -> None:
        super().__init__(meta)
        self.episodes = episodes


class FramesWithSamples(Proxy):
    """The frames that have a sample, in their order. The others get no position, so no batch can come out empty.

    Where that shifts the positions, the episode ranges in `meta` shift too, for LeRobot's sampler draws from them.
    """

    def __init__(self, dataset: Any, samples: Samples, kept: NDArray[np.bool_], episode: NDArray[np.int64]) -> None:
        """`kept` and `episode` have an entry for each item of `dataset`."""
        super().__init__(dataset)
        self.samples = samples
        # Runs of kept items, which pickle small whatever the number of frames.
        self._starts, self._stops = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2).T
        self._positions = np.concatenate([[0], np.cumsum(self._stops - self._starts)])
        self._shifted = not kept.all()
        episodes = dataset.meta.episodes
        self.meta = Metadata(dataset.meta, _with_ranges(episodes, episode, kept) if self._shifted else episodes)

    def __len__(self) -> int:
        return int(self._positions[-1])

    def __getitem__(self, position: int | slice) -> Item | list[Item]:
        if isinstance(position, slice):
            return self.__getitems__(range(len(self))[position])
        return self.__getitems__([position])[0]

    def __getitems__(self, positions: Iterable[int]) -> list[Item]:
        items = self._original.__getitems__([self._row(position) for position in positions])
        samples = self.samples.take(item["index"] for item in items)
        return [attach(item, sample) for item, sample in zip(items, filter(None, samples), strict=True)]

    def get_raw_item(self, position: int) -> Item:
        return self._original.get_raw_item(self._row(position))

    def select_columns(self, names: str | list[str]) -> Any:
        return self.hf_dataset.select_columns(names)

    @property
    def num_frames(self) -> int:
        return len(self)

    @property
    def absolute_to_relative_idx(self) -> Any:
        return None if self._shifted else self._original.absolute_to_relative_idx

    @property
    def hf_dataset(self) -> Any:
        """Made of slices, because LeRobot reads the table underneath, where a selection of rows does not show."""
        from datasets import concatenate_datasets  # type: ignore[import-untyped]

        rows = self._original.hf_dataset
        if not self._shifted:
            return rows
        return concatenate_datasets([rows.select(run) for run in map(range, self._starts, self._stops)])

    def _row(self, position: int) -> int:
        if not -len(self) <= position < len(self):
            raise IndexError(
                f"position {position} is outside the {len(self):,} positions of the frames that have a sample. "
                "Make samplers from the dataset that with_samples returns, not from the one it was given."
            )
        return self._row_at(int(position) % len(self))

    def _row_at(self, position: int) -> int:
        run = self._positions.searchsorted(position, side="right") - 1
        return int(self._starts[run] + position - self._positions[run])


class BalancedFrames(FramesWithSamples):
    """Each frame has as many consecutive positions as its `repeats`, so any sampler that draws evenly is balanced."""

    def __init__(self, dataset: Any, samples: Samples, repeats: NDArray[np.uint32], episode: NDArray[np.int64]) -> None:
        Proxy.__init__(self, dataset)
        self.samples, self._shifted = samples, True
        self._ends = repeats.cumsum(dtype=np.uint32)  # Each worker gets a copy, so the type is a narrow one.
        self.meta = Metadata(dataset.meta, _with_ranges(dataset.meta.episodes, episode, repeats))

    def __len__(self) -> int:
        return int(self._ends[-1])

    @property
    def hf_dataset(self) -> Any:
        return self._original.hf_dataset.select(self._ends.searchsorted(np.arange(len(self), dtype=np.uint32), "right"))

    def _row_at(self, position: int) -> int:
        return int(self._ends.searchsorted(np.uint32(position), side="right"))


def _with_ranges(episodes: Any, episode: NDArray[np.int64], positions: NDArray[np.bool_ | np.uint32]) -> Any:
    """The episode list with ranges of positions for its ranges of frames, given how many positions each frame has."""
    begins = run_starts(episode)
    counts = np.add.reduceat(positions, begins, dtype=np.int64)
    present, firsts = episode[begins], counts.cumsum() - counts
    ranges = dict(zip(present.tolist(), zip(firsts.tolist(), counts.tolist(), strict=True), strict=True))
    listed = episodes.data.column("episode_index").to_pylist()
    starts, lengths = np.array([ranges.get(episode, (0, 0)) for episode in listed]).T
    columns = {"dataset_from_index": starts, "dataset_to_index": starts + lengths, "length": lengths}
    episodes = episodes.remove_columns(list(columns))
    for name, values in columns.items():
        episodes = episodes.add_column(name, values.tolist())
    return episodes
