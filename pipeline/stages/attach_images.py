"""AttachImages: get each picture that a shard's rows need, once, from the last export or else from the dataset."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prebake.core.arrays import Ints
from prebake.core.findings import DatasetError
from prebake.core.parquet import open_parquet
from prebake.core.storage import Location
from prebake.pipeline.output.export_file import held_pictures
from prebake.pipeline.output.spool import PictureId, Spool
from prebake.pipeline.output.staging import scratch_folder
from prebake.pipeline.sources.video.media import MediaFile
from prebake.pipeline.sources.video.moments import MISSING, Moment, NoPicture
from prebake.pipeline.stages.run import Run
from prebake.pipeline.stages.select_samples import Chatted, choose, render_rows
from prebake.transforms.checks import Flaw
from prebake.transforms.export_rows import Shots, shots_of
from prebake.transforms.selection import EpisodeOrder, frames_in

_UNPLACED = NoPicture("the episode list does not say where the episode's video is", "Download `meta` again.")


@dataclass(frozen=True)
class Illustrated(Chatted):
    """Row `r` has `pictures[offsets[r]:offsets[r + 1]]`, whose bytes are in `spool` unless the shard has faults."""

    pictures: list[PictureId]
    offsets: Ints
    spool: Spool


class _Wanted(NamedTuple):
    """One picture. For an image within a data file, `camera` is its column and `moment.time` its row."""

    path: str
    camera: str | None
    moment: Moment
    id: PictureId


def attach_images(chatted: Chatted, run: Run) -> Illustrated:
    skip, spool = run.settings.options.skip_bad_episodes, Spool(scratch_folder(run.cache.workspace))
    draft, (shots, wanted) = chatted.draft, _wanted(chatted, run)
    if not draft.faults and (skip or not draft.flaws):
        _take_from_donors(wanted, chatted, run, spool)
        draft = draft.with_flaws(_decode(wanted, shots, chatted, run, spool))
    draft = draft.settle_flaws(skip)
    if len(draft.skipped) > len(chatted.draft.skipped):
        chatted = render_rows(choose(draft, chatted.frames.without(list(draft.skipped)), run), run)
        shots, wanted = _wanted(chatted, run)
    pictures = [wanted[number].id for number in shots.numbers.tolist()]
    return Illustrated(draft, chatted.frames, chatted.selection, chatted.rows, pictures, shots.offsets, spool)


def _wanted(chatted: Chatted, run: Run) -> tuple[Shots, list[_Wanted]]:
    draft, options, keys = chatted.draft, run.settings.export_options, chatted.frames.keys
    plan = draft.plan.pictures
    shots = shots_of(chatted.rows, EpisodeOrder(keys), frames_in(options.history_step, plan.rig.fps))
    columns = shots.view.tolist(), keys.episode_index[shots.frame].tolist(), keys.timestamp[shots.frame].tolist()
    stored, wanted = draft.stored_at(draft.as_read(shots.frame)), []
    for view, episode, timestamp, (file, row) in zip(*columns, stored, strict=True):
        camera, resizable = shots.views[view]
        max_size, column = options.max_size if resizable else None, None
        if camera not in plan.clips:
            path, column, moment = file.path, camera, Moment(row, None, max_size)
        elif clip := plan.clips[camera][episode]:
            path, moment = clip.path, Moment(clip.start + timestamp, clip.stop, max_size)
        else:
            path, moment = "", Moment(timestamp)
        named = ascii((path, column, moment.time, moment.stop, max_size, plan.rig.fps)).encode()
        wanted.append(_Wanted(path, column, moment, hashlib.blake2b(named, digest_size=12).digest()))
    return shots, wanted


def _take_from_donors(wanted: list[_Wanted], chatted: Chatted, run: Run, spool: Spool) -> None:
    plan, workspace = chatted.draft.plan.pictures, run.cache.workspace
    for name, size in ((donor.name, donor.size) for donor in plan.donors):
        if workspace and (lacking := {w.id for w in wanted if w.path in plan.unchanged and w.id not in spool}):
            for picture, data in held_pictures(workspace.output / name, size, lacking):
                spool.add(picture, data)


def _decode(wanted: list[_Wanted], shots: Shots, chatted: Chatted, run: Run, spool: Spool) -> list[Flaw]:
    """Put the pictures that the spool lacks into it, reading each file once from front to back."""
    plan, dataset = chatted.draft.plan.pictures, run.settings.dataset
    by_file: defaultdict[tuple[str, str | None, int | None], list[int]] = defaultdict(list)
    for number in sorted(range(len(wanted)), key=lambda number: wanted[number].moment.time):
        if (each := wanted[number]).id not in spool:
            by_file[each.path, each.camera, each.moment.max_size if each.camera else None].append(number)
    failed: defaultdict[tuple[NoPicture, str], list[int]] = defaultdict(list)
    for (path, camera, _), numbers in sorted(by_file.items(), key=lambda item: item[0][0]):
        moments = [wanted[number].moment for number in numbers]
        if media := plan.media.get(path):
            pictures = _pictures(dataset, media, camera, plan.rig.fps, moments)
        else:
            pictures = iter([MISSING if path else _UNPLACED] * len(moments))
        for number, picture in zip(numbers, pictures, strict=True):
            if isinstance(picture, bytes):
                spool.add(wanted[number].id, picture)
            else:
                failed[picture, f"{path}, column {camera}" if camera else path].append(number)
    return [
        Flaw(
            "no-picture",
            f"{why.reason} ({file})" if file else why.reason,
            why.remedy,
            np.sort(shots.frame[numbers]),
            "picture",
        )
        for (why, file), numbers in failed.items()
    ]


def _pictures(
    dataset: Location, media: MediaFile, camera: str | None, fps: float, moments: list[Moment]
) -> Iterator[bytes | NoPicture]:
    # PyAV takes a tenth of a second to import, which an export that decodes nothing is spared.
    from prebake.pipeline.sources.video.embedded import embedded_pictures
    from prebake.pipeline.sources.video.pictures import video_pictures

    path, size, done = media.file.path, media.file.entry.size, 0
    try:
        if camera is None:
            yield from video_pictures(dataset / path, size, fps, moments)
            return
        with open_parquet(dataset / path, size, path) as parquet:
            for picture in embedded_pictures(parquet, camera, [int(m.time) for m in moments], moments[0].max_size):
                done += 1
                yield picture
    except DatasetError as error:
        yield from [NoPicture(error.faults[0].message, error.faults[0].remedy)] * (len(moments) - done)
    finally:
        media.file.confirm(dataset)
