"""Joining the samples to a LeRobot dataset, once it is certain that they belong to it."""

import logging
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prebake.core.arrays import run_starts
from prebake.core.balance import DEFAULT_CAP
from prebake.core.errors import UsageError
from prebake.core.findings import percent
from prebake.core.storage import Location
from prebake.training.distinct import Integers
from prebake.training.lerobot_internals import streamed_episodes
from prebake.training.match import MismatchError, check_match, mismatch
from prebake.training.samples import Samples
from prebake.training.views import BalancedFrames, FramesWithSamples

_log = logging.getLogger(__name__)


def with_samples(
    dataset: Any, output: str | os.PathLike[str] | Samples, *, balance: bool = False, balance_cap: int | None = None
) -> Any:
    """The frames of a `LeRobotDataset` or `StreamingLeRobotDataset` that have a sample, each carrying it.

    With `balance` or a `balance_cap`, frames are repeated so that a shuffling loader gets the recipe's mix.
    Raises `MismatchError` unless the output was made from this dataset as it is now, and covers its episodes.
    """
    samples = output if isinstance(output, Samples) else Samples(output)
    return join(dataset, samples, DEFAULT_CAP if balance and balance_cap is None else balance_cap)


def join(dataset: Any, samples: Samples, balance_cap: int | None = None, dropped: tuple[int, int] = (0, 0)) -> Any:
    """`dropped` is how many positions the sampler will pass over at the start and the end of each episode."""
    streaming = getattr(dataset, "streaming", False)
    if not streaming and not hasattr(dataset, "hf_dataset"):
        raise UsageError(
            "with_samples takes a LeRobotDataset in the default storage format, or a StreamingLeRobotDataset, "
            f"and this {type(dataset).__name__} is neither. Wrap each dataset before you split or combine them."
        )
    if streaming and balance_cap is not None:
        raise UsageError(
            "a streaming dataset cannot be balanced, as it gives each frame once and in its own order. "
            "Train without streaming, or without balancing."
        )
    index, episode = _listed_frames(dataset) if streaming else _loaded_frames(dataset)
    kept = _check_frames(samples, dataset, index, episode)
    if balance_cap is not None:
        return _balanced(dataset, samples, index, episode, kept, balance_cap, dropped)
    if not streaming:
        return FramesWithSamples(dataset, samples, kept, episode)
    from prebake.training.stream import StreamWithSamples  # Only this one needs PyTorch.

    return StreamWithSamples(dataset, samples, set(np.unique(episode[kept]).tolist()))


def _balanced(
    dataset: Any,
    samples: Samples,
    index: Integers,
    episode: Integers,
    kept: NDArray[np.bool_],
    cap: int,
    dropped: tuple[int, int],
) -> BalancedFrames:
    """A frame that the sampler will drop keeps one position, so that dropping positions drops those very frames."""
    drawn = kept.copy()
    if any(dropped):
        for rows in np.split(np.flatnonzero(kept), run_starts(episode[kept])[1:]):
            drawn[rows[: dropped[0]]] = drawn[rows[max(0, len(rows) - dropped[1]) :]] = False
    balancing, repeats = samples.balancing(index[drawn], cap), kept.astype(np.uint32)
    repeats[drawn] = balancing.repeats()
    _log.info("Balanced draws: %s", ", ".join(f"{each.name} {percent(each.share)}" for each in balancing.mix))
    return BalancedFrames(dataset, samples, repeats, episode)


def _loaded_frames(dataset: Any) -> tuple[Integers, Integers]:
    """The `index` and episode of each item."""
    table = dataset.hf_dataset.data
    return table.column("index").to_numpy(), table.column("episode_index").to_numpy()


def _listed_frames(dataset: Any) -> tuple[Integers, Integers]:
    """The `index` and episode of each frame of a stream. They come from the episode list, as no frame is at hand."""
    table = dataset.meta.episodes.data
    episodes = np.array(sorted(streamed_episodes(dataset)), np.int64)
    starts, stops = (table.column(f"dataset_{end}_index").to_numpy()[episodes] for end in ("from", "to"))
    return np.concatenate(list(map(np.arange, starts, stops))), np.repeat(episodes, stops - starts)


def _check_frames(samples: Samples, dataset: Any, index: Integers, episode: Integers) -> NDArray[np.bool_]:
    """Which of the frames have a sample."""
    root = Location.of(dataset.root)
    selected, lengths = np.unique(episode, return_counts=True)
    lengths_by_episode = dict(zip(selected.tolist(), lengths.tolist(), strict=True))
    listed = dataset.meta.episodes.data.column("episode_index").to_pylist()
    notes = check_match(samples, root, {*listed, *lengths_by_episode}, lengths_by_episode, dataset.meta.fps)
    skipped = np.isin(episode, [entry.episode for entry in samples.manifest.skipped])
    if len(unknown := index[~skipped & ~samples.covers(index)]):
        raise mismatch(samples, root, f"the shards know no frame with index {unknown[0]}")
    kept = samples.has_sample(index) & ~skipped
    if not kept.any():
        raise MismatchError(
            f"none of the {len(kept):,} frames selected has a sample in {samples.output}. "
            "`prebake report` shows what became of them."
        )
    if missing := np.count_nonzero(~kept):
        notes.append(
            f"{missing:,} of the {len(kept):,} frames selected have no sample in {samples.output} "
            f"({np.count_nonzero(skipped):,} of them are in skipped episodes), and will not be trained on."
        )
    for note in notes:
        _log.warning(note)
    return kept
