"""What goes with a shard's frames through every stage: where they came from, and what is wrong with them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from prebake.core.arrays import Ints
from prebake.core.findings import MAX_PLACES, Finding
from prebake.pipeline.sources.dataset.scan import DataFile
from prebake.pipeline.stages.plan import Piece, ShardPlan
from prebake.transforms.checks import Flaw
from prebake.transforms.frames import NULL_KEY, Keys
from prebake.transforms.side import SideRows
from prebake.transforms.side_table import SideFault, place_of


@dataclass(frozen=True)
class Draft:
    plan: ShardPlan
    pieces: list[Piece]  # those that could be read
    keys: Keys  # of the frames as they were read
    copied: pa.Table | None = None  # their --columns
    from_cache: bool = False
    faults: tuple[Finding, ...] = ()  # These stop the run.
    flaws: tuple[Flaw, ...] = ()  # `settle_flaws` makes them faults, or skips their episodes.
    skipped: dict[int, str] = field(default_factory=dict)  # episodes, with the reason
    kept: Ints | None = None  # once episodes are dropped, the positions in `keys` of the frames that remain
    counts: dict[str, int] = field(default_factory=dict)  # what became of the side rows, for the summary

    def with_flaws(self, flaws: Iterable[Flaw]) -> "Draft":
        return replace(self, flaws=(*self.flaws, *(flaw for flaw in flaws if len(flaw.frames))))

    def with_side_faults(self, side: SideRows, faults: Iterable[SideFault], skip: bool) -> "Draft":
        """With `skip`, faults in the dataset's labels drop their episodes. Those in `--annotations` stop the run."""
        found, skipped, table = list(self.faults), dict(self.skipped), side.placing.table
        for finding, rows, detail in faults:
            if skip and side.is_labels:
                episodes, firsts = np.unique(side.placing.episode[rows], return_index=True)
                for episode, row in zip(episodes.tolist(), rows[firsts].tolist(), strict=True):
                    skipped.setdefault(episode, f"{finding.message} ({place_of(table, row)}: {detail(row)})")
            elif len(rows):
                places = [f"{place_of(table, row)}: {detail(row)}" for row in rows[:MAX_PLACES].tolist()]
                found.append(Finding(finding.kind, finding.message, finding.remedy, len(rows), places, "row"))
        return replace(self, faults=tuple(found), skipped=skipped)

    def counting(self, **more: int) -> "Draft":
        return replace(self, counts=self.counts | {name: self.counts.get(name, 0) + n for name, n in more.items()})

    def settle_flaws(self, skip: bool) -> "Draft":
        """Each flaw becomes a fault, or with `skip` the reason why its episodes are dropped."""
        if not skip:
            return replace(self, flaws=(), faults=(*self.faults, *self.findings(self.flaws)))
        skipped, episode_of = dict(self.skipped), self.keys.episode_index
        for flaw in self.flaws:
            episodes, firsts = np.unique(episode_of[self.as_read(flaw.frames)], return_index=True)
            for episode, frame in zip(episodes.tolist(), flaw.frames[firsts], strict=True):
                skipped.setdefault(episode, f"{flaw.message} ({self.place(frame)})")
        kept = np.flatnonzero(~np.isin(episode_of, list(skipped))) if skipped else None
        return replace(self, flaws=(), skipped=skipped, kept=kept)

    def as_read(self, frames: Ints) -> Ints:
        return frames if self.kept is None else self.kept[frames]

    def findings(self, flaws: Iterable[Flaw]) -> list[Finding]:
        """The flaws that occur, each with the first place in its first few episodes."""
        findings = []
        for kind, message, remedy, frames, unit in flaws:
            if len(frames):
                firsts = np.sort(np.unique(self.keys.episode_index[self.as_read(frames)], return_index=True)[1])
                places = [self.place(frame) for frame in frames[firsts[:MAX_PLACES]]]
                findings.append(Finding(kind, message, remedy, len(frames), places, unit))
        return findings

    def place(self, frame: int) -> str:
        [read] = positions = self.as_read(np.array([frame]))
        [(file, _)], number = self.stored_at(positions), self.keys.frame_index[read]
        where = f"episode {self.keys.episode_index[read]}, frame {'null' if number == NULL_KEY else number}"
        return f"{file.path}, {where}"

    def stored_at(self, read: Ints) -> list[tuple[DataFile, int]]:
        """The file and the row in it, for each of these positions in `keys`."""
        ends = np.cumsum([piece.stop - piece.start for piece in self.pieces])
        numbers = ends.searchsorted(read, side="right")
        places = zip(numbers.tolist(), (ends[numbers] - read).tolist(), strict=True)
        return [(self.pieces[number].file, self.pieces[number].stop - to_end) for number, to_end in places]
