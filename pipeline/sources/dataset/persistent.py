"""Reading the persistent lists of a file's frames: proved equal where that can be done, and else decoded."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from prebake.core.arrays import Ints, run_starts
from prebake.core.identity import PERSISTENT_COLUMN
from prebake.pipeline.sources.dataset.columns import read_key
from prebake.pipeline.sources.dataset.cursor import Cursors, groups_holding
from prebake.pipeline.sources.dataset.parts import FrameParts
from prebake.pipeline.sources.dataset.repeats import WORTH_A_PROOF, ProvedList, Prover
from prebake.pipeline.sources.dataset.row_fields import provable_leaves
from prebake.transforms.stored import unrepeated_rows

_WORTH_A_DICTIONARY = 1500  # values in a row group; below it, reading group by group costs more than it saves
_ENCODED_BYTES_PER_VALUE = 4


class PersistentReader:
    def __init__(self, cursors: Cursors, path: str) -> None:
        self._cursors, self._parquet, self._edges, self._path = cursors, cursors.parquet, cursors.edges, path
        self._latest: tuple[int, list[int], Prover] | None = None  # with its row group and leaves

    def read(self, leaves: list[int], start: int, episode: Ints, parts: FrameParts, shift: int) -> None:
        """Add the lists of the frames from `start` on, which are of these episodes. Row 0 is at `shift` in `parts`."""
        changes = run_starts(episode)
        if not leaves:
            parts.starts.append(changes + (start + shift))
            return
        edges, stop, cuts = self._edges, start + len(episode), (changes + start).tolist()
        unproved: list[tuple[int, int, int]] = []
        previous: ProvedList | None = None  # the list of the frame before, if it was proved; it may just go on
        for group in groups_holding(edges, start, stop):
            if (first := max(start, edges[group])) < (last := min(stop, edges[group + 1])):
                inner = groups_holding(cuts, first, last)[1:]
                starts = [first, *cuts[inner.start : inner.stop]]
                if (lists := self._proved(group, leaves, starts, last)) is None:
                    unproved.append((group, first, last))
                elif lists != [previous] or episode[first - start] != episode[first - start - 1]:
                    parts.add_lists([frame + shift for frame in starts], lists)
                previous = lists[-1] if lists else None
        for _, neighbours in groupby(enumerate(unproved), lambda numbered: numbered[1][0] - numbered[0]):
            groups, firsts, lasts = zip(*(span for _, span in neighbours), strict=True)
            encoded = [leaf for leaf in leaves if self._is_encoded_text(leaf, groups)]
            for first, stored in self._cursors.lists(leaves, firsts[0], lasts[-1], encoded):
                rows, frames, kept = unrepeated_rows(stored, episode[first - start : first - start + len(stored)])
                parts.persistent.add(self._cursors.validated(rows), frames + (first + shift))
                parts.starts.append(kept + (first + shift))

    def _proved(self, group: int, leaves: list[int], starts: Sequence[int], stop: int) -> list[ProvedList] | None:
        parquet, first = self._parquet, starts[0] - self._edges[group]
        entries = parquet.groups[group].column(leaves[0]).num_values * (stop - starts[0]) // parquet.group_rows[group]
        if entries < WORTH_A_PROOF * len(starts):
            return None
        if self._latest is None or self._latest[:2] != (group, leaves) or self._latest[2].frame > first:
            if (described := provable_leaves(parquet.layout, PERSISTENT_COLUMN, tuple(leaves))) is None:
                return None
            # Asking for a damaged codec's name aborts the process, so ask a chunk that pyarrow has decoded already.
            # If the lists have another codec, their pages do not come out at their stated size, and prove nothing.
            codec = parquet.groups[group].column(parquet.leaves(["episode_index"])[0]).compression
            self._latest = group, leaves, Prover(parquet, group, described, codec)
        prover = self._latest[2]
        passed = self._stretches(self._edges[group] + prover.frame, starts[0]) if prover.frame < first else ()
        return prover.lists(passed, [end - start for start, end in zip(starts, [*starts[1:], stop], strict=True)])

    def _stretches(self, start: int, stop: int) -> Iterator[int]:
        """The lengths of the stretches of these rows that are of one episode."""
        for batch in self._cursors.read(self._parquet.leaves(["episode_index"]), start, stop):
            episode = read_key("episode_index", batch.column(0), self._path)
            yield from np.diff(run_starts(episode), append=len(episode)).tolist()

    def _is_encoded_text(self, leaf: int, groups: Sequence[int]) -> bool:
        """Whether the leaf is quicker to read as a dictionary, as it is if most of it is stored that way."""
        if self._parquet.layout.physical_types[leaf] != "BYTE_ARRAY":
            return False
        chunks = [self._parquet.groups[group].column(leaf) for group in groups]
        values = sum(chunk.num_values for chunk in chunks)
        return (
            "tool_calls" not in self._parquet.paths[leaf]
            and values >= _WORTH_A_DICTIONARY * len(chunks)
            and sum(chunk.total_uncompressed_size for chunk in chunks) < _ENCODED_BYTES_PER_VALUE * values
            and not any("DELTA" in encoding for chunk in chunks for encoding in chunk.encodings)  # pyarrow cannot
        )
