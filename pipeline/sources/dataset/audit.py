"""What the scans and the metadata say of the dataset as a whole: duplicates, missing frames, stale totals."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from prebake.core.damage import are_unfinished
from prebake.core.findings import MAX_PLACES, Finding, plural
from prebake.core.identity import data_folder
from prebake.core.manifest import SkippedEpisode
from prebake.core.options import Options
from prebake.core.ranges import listed, parse_ranges, within
from prebake.pipeline.sources.dataset.duplicates import duplicate_indices
from prebake.pipeline.sources.dataset.meta import Meta
from prebake.pipeline.sources.dataset.scan import NEVER_SKIPPED, FileScan

_DOWNLOAD = "The download or the recording is incomplete. Download the dataset again"


@dataclass
class Audit:
    frames: dict[int, int]  # found in the data, by selected episode
    known_episodes: Collection[int]
    faults: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    skipped: list[SkippedEpisode] = field(default_factory=list)


def audit_dataset(meta: Meta, scans: Sequence[FileScan], options: Options) -> Audit:
    found = dict.fromkeys(meta.lengths or (), 0)  # by episode, listed or not
    for scan in scans:
        for episode, frames in scan.spans:
            found[episode] = found.get(episode, 0) + frames
    audit = Audit({episode: found[episode] for episode in _selected(sorted(found), options.episodes)}, found.keys())
    if not scans:
        folder, depth = data_folder(meta.info.data_path)
        remedy = f"{_DOWNLOAD}. If the files lie elsewhere, correct `data_path` in info.json."
        audit.faults.append(Finding("no-data", f"there are no data files ({folder}{'/*' * depth}.parquet)", remedy))
        return audit
    audit.faults += (duplicates := list(duplicate_indices(scans)))
    file_faults = [fault for scan in scans for fault in scan.faults]
    if any(fault.kind in NEVER_SKIPPED for fault in file_faults):
        audit.faults += [*meta.list_faults, *file_faults]  # Those files' frames are not counted, nor are they missing.
    elif meta.list_faults or (meta.lengths is None and are_unfinished(file_faults)):
        _account_by_part_of_list(audit, meta, scans, found, options)
    else:
        _account_for_frames(audit, meta, file_faults, found, options)
    if not duplicates:  # They make the counts too high, and then the metadata is not to blame.
        audit.warnings += _stale_metadata(meta, scans, found)
    audit.warnings += misplaced_tasks(meta)
    if options.episodes and len(audit.frames) < _count(options.episodes):
        has = f"It has episodes {listed(found)}."
        problem = Finding(
            "unknown-episodes", f"--episodes {options.episodes} names episodes that the dataset lacks", has
        )
        (audit.warnings if audit.frames else audit.faults).append(problem)
    return audit


def _count(selection: str) -> int:
    return sum(stop - start for start, stop in parse_ranges(selection))


def _selected(episodes: list[int], selection: str | None) -> list[int]:
    return episodes if selection is None else within(episodes, parse_ranges(selection))


def _account_by_part_of_list(
    audit: Audit, meta: Meta, scans: Sequence[FileScan], found: dict[int, int], options: Options
) -> None:
    """With some or all of the episode list lost, as when a recorder is killed, only named episodes can be rendered."""
    faults, lengths = [*meta.list_faults, *(fault for scan in scans for fault in scan.faults)], meta.lengths or {}
    # A recorder closes its files between episodes, so an episode in a closed file is whole, whether listed or not.
    in_one_file = sum(len({episode for episode, _ in scan.spans}) for scan in scans) == sum(map(bool, found.values()))
    was_killed = in_one_file and are_unfinished(faults)
    whole = {e for e, frames in found.items() if (frames >= lengths[e] if e in lengths else was_killed)}
    if options.episodes and len(whole & audit.frames.keys()) == _count(options.episodes):
        audit.warnings += faults
        return
    advice = f" To render the episodes that are whole, give --episodes {listed(whole)}." if whole else ""
    audit.faults += (replace(fault, remedy=fault.remedy + advice) for fault in faults)


def _account_for_frames(
    audit: Audit, meta: Meta, file_faults: list[Finding], found: dict[int, int], options: Options
) -> None:
    """Bad files and missing frames can be passed over only if the episode list tells whose frames they are."""
    if meta.lengths is None:
        audit.faults += file_faults
        if (total := sum(found.values())) < (promised := meta.info.total_frames or 0):
            message = f"missing frames: info.json promises {promised:,}, and the data files have {total:,}"
            audit.faults.append(Finding("missing-frames", message, f"{_DOWNLOAD}, or correct total_frames."))
        return
    short = {
        episode: f"{frames:,} of {meta.lengths[episode]:,} frames"
        for episode, frames in audit.frames.items()
        if frames < meta.lengths.get(episode, 0)
    }
    all_there = (
        options.episodes is not None
        and not short
        and len(audit.frames.keys() & meta.lengths.keys()) == _count(options.episodes)
    )
    (audit.warnings if options.skip_bad_episodes or all_there else audit.faults).extend(file_faults)
    if options.skip_bad_episodes:
        audit.skipped += (
            SkippedEpisode(e, f"missing frames: has {has}{_suspects(file_faults)}") for e, has in short.items()
        )
    elif short:
        places = [f"episode {episode} has {has}" for episode, has in list(short.items())[:MAX_PLACES]]
        mend = "They may be in the files that cannot be used. Mend those" if file_faults else _DOWNLOAD
        if not file_faults and sum(found.values()) >= sum(meta.lengths.values()):
            longer = listed(episode for episode, frames in found.items() if frames > meta.lengths.get(episode, 0))
            mend = f"Others have more than listed ({longer}), so a number may be used twice. Correct `episode_index`"
        remedy = f"{mend}, or leave these episodes out with --skip-bad-episodes."
        audit.faults.append(Finding("missing-frames", "missing frames", remedy, len(short), places, "episode"))


def _suspects(file_faults: list[Finding]) -> str:
    if not file_faults:
        return ""
    others = f", or in {plural(len(file_faults) - 1, 'other bad file')}" if len(file_faults) > 1 else ""
    return f"; the rest may be in {file_faults[0].places[0]} ({file_faults[0].message}){others}"


def misplaced_tasks(meta: Meta) -> Iterator[Finding]:
    if rows := meta.misplaced_tasks:
        places = [f"meta/tasks.parquet: task_index {task} is at position {row}" for row, task in rows[:MAX_PLACES]]
        message = "tasks are not at the position of their task_index, where LeRobot looks for them"
        remedy = (
            "The shards have the right texts. For LeRobot's sake, list the tasks by task_index, from 0 without gaps."
        )
        yield Finding("misplaced-tasks", message, remedy, len(rows), places, "task")


def _stale_metadata(meta: Meta, scans: Sequence[FileScan], found: dict[int, int]) -> Iterator[Finding]:
    lengths, info = meta.lengths or {}, meta.info
    frames_in_all = sum(max(frames, lengths.get(episode, 0)) for episode, frames in found.items())
    totals = ("total_frames", info.total_frames, frames_in_all), ("total_episodes", info.total_episodes, len(found))
    for name, stated, actual in totals:
        if stated is not None and stated != actual and (meta.lengths or stated < actual):
            message = f"stale totals: info.json has {name} {stated:,}, and the dataset has {actual:,}"
            doubt = (
                "If episodes are missing, download the dataset again; else correct" if stated > actual else "Correct"
            )
            yield Finding("stale-totals", message, f"{doubt} info.json.")
    if meta.lengths and (long := [episode for episode, frames in found.items() if frames > lengths.get(episode, 0)]):
        places = [f"episode {e} has {found[e]:,} frames, listed as {lengths.get(e, 0):,}" for e in long[:MAX_PLACES]]
        remedy = "All frames are rendered. Correct the episode list."
        yield Finding("extra-frames", "more frames than the episode list says", remedy, len(long), places, "episode")
    if undeclared := sorted({name for scan in scans for name in scan.language_columns} - info.features.keys()):
        remedy = "They are used all the same. For LeRobot to read them, add them to `features` with dtype `language`."
        yield Finding("undeclared-columns", f"info.json does not declare {' and '.join(undeclared)}", remedy)
