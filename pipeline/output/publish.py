"""Putting a finished set of shards in place.

Each step can be repeated, and begins with a check of the claim. A publisher may still stall between a check and
its step, so it replaces or deletes a file only if that is still the one that it listed before the check.
"""

import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from prebake.core.errors import MissingFileError, OutputError
from prebake.core.manifest import (
    MANIFEST_NAME,
    REPORT_NAME,
    SHARD_NAME,
    UNFINISHED_NAME,
    Manifest,
    Shard,
    encode_manifest,
)
from prebake.core.storage import Entry, Location
from prebake.pipeline.base.concurrency import each
from prebake.pipeline.output.checksums import are_placed, are_staged, is_intact
from prebake.pipeline.output.claims import Claim
from prebake.pipeline.output.extra_files import own_extras, wanted_extras
from prebake.pipeline.output.records import save_record

_ATTEMPTS = 5
_FILES_PER_CHECK = 256
_ADVICE = (
    "This folder is unfinished: prebake is replacing its shards, or was stopped while it did.\n"
    "This file is not parquet, so that readers fail instead of reading part of the data.\n"
    "Do not delete it. Run the same prebake command again.\n"
)

T = TypeVar("T")


def publish(claim: Claim, manifest: Manifest) -> None:
    """Make the output that of `manifest`, whose shards are each staged or in place."""
    if not any(_attempt(claim, manifest) for _ in range(_ATTEMPTS)):
        raise OutputError(f"something else keeps changing {claim.workspace.output}. Stop it, and run again.")


def delete_files(listed: Mapping[Location, Entry], check: Callable[[], None]) -> None:
    _in_turns(lambda file: file.delete(listed[file]), list(listed), check)


def lost_shard(shard: Shard) -> OutputError:
    return OutputError(f"{shard.name} was removed or damaged during the run. Run again.")


def _attempt(claim: Claim, manifest: Manifest) -> bool:
    """False if a late step of an older or duplicate publisher got in the way."""
    workspace, output, wanted = claim.workspace, claim.workspace.output, {shard.name for shard in manifest.shards}
    staged, own = workspace.staging.files(depth=1), {workspace.staged(shard.key).name for shard in manifest.shards}
    # With the staged shards of older runs gone, none of them can turn up in the output after it was listed.
    _delete(claim, workspace.staging, staged, [name for name in staged.keys() - own if name.endswith(".shard")])
    listed = workspace.files()
    incoming = _incoming(claim, manifest.shards, staged, listed)
    stale = [name for name in listed.keys() - wanted if SHARD_NAME.fullmatch(name)]
    extras, old_extras = wanted_extras(manifest.export), own_extras(output) if workspace.is_export else {}

    if incoming or stale or extras != old_extras:
        claim.confirm_unfinished()
        save_record(workspace.pending, manifest.shards)
        splits = [split for split in workspace.splits if any(n.startswith(f"{split}/") for n in (*wanted, *stale))]
        if not all(_mark_unfinished(claim, name, listed) for name in workspace.marker_names(splits)):
            return False
        _delete(claim, output, listed, [MANIFEST_NAME, REPORT_NAME])
        _delete(claim, output, listed, [*stale, *(old_extras.keys() - extras.keys())])
        _in_turns(lambda shard: _place(claim, shard), incoming, claim.confirm_unfinished)
        if not all((output / name).write_over(listed.get(name), data, workspace.work) for name, data in extras.items()):
            return False
        listed = workspace.files()
        if set(filter(SHARD_NAME.fullmatch, listed)) != wanted:
            return False
    if not _write_manifest(claim, encode_manifest(manifest), listed):
        return False
    for name in reversed(workspace.marker_names()):
        _delete(claim, output, listed, [name])
    return not workspace.is_unfinished()


def _incoming(claim: Claim, shards: list[Shard], staged: dict[str, Entry], listed: dict[str, Entry]) -> list[Shard]:
    """The shards that are not in place yet. Unless all of them are intact, the output is not touched."""
    workspace = claim.workspace
    in_place = are_placed(workspace, shards, listed)
    incoming = [shard for shard, there in zip(shards, in_place, strict=True) if not there]
    for shard, there in zip(incoming, are_staged(workspace, incoming, staged), strict=True):
        if not there:
            _require_placed(claim, shard)
    return incoming


def _mark_unfinished(claim: Claim, name: str, listed: dict[str, Entry]) -> bool:
    """A marker that is there already is written anew, so that its earlier owner can no longer remove it."""
    output, seen = claim.workspace.output, listed.get(name)
    marker, text = output / name, f"{_ADVICE}\n{uuid.uuid4()}\n".encode()
    claim.confirm_unfinished()
    if output.is_local:
        with marker.access("write"):
            os.makedirs(marker.parent.url, exist_ok=True)
    if not marker.write_over(seen, text, scratch=claim.workspace.work):
        return False
    in_time = False
    try:
        claim.confirm_unfinished()
        in_time = not (output / MANIFEST_NAME).replaced_since(listed.get(MANIFEST_NAME))
    finally:
        # A marker that came too late lies on an output that another publisher has finished, so it is taken back.
        with suppress(MissingFileError):
            if not in_time and seen is None and (entry := marker.entry()) and marker.read() == text:
                marker.delete(entry)
    return in_time


def _delete(claim: Claim, folder: Location, listed: dict[str, Entry], names: list[str]) -> None:
    delete_files({folder / name: listed[name] for name in names if name in listed}, claim.confirm_unfinished)


def _in_turns(action: Callable[[T], None], items: Sequence[T], check: Callable[[], None]) -> None:
    for start in range(0, len(items), _FILES_PER_CHECK):
        check()
        each(action, items[start : start + _FILES_PER_CHECK])


def _place(claim: Claim, shard: Shard) -> None:
    try:
        claim.workspace.staged(shard.key).place_at(claim.workspace.output / shard.name)
    except MissingFileError:
        _require_placed(claim, shard)


def _require_placed(claim: Claim, shard: Shard) -> None:
    """A staged shard may be gone because a duplicate publisher has moved it."""
    with suppress(MissingFileError):
        if is_intact(file := claim.workspace.output / shard.name, file.entry(), shard):
            return
    claim.confirm_unfinished()
    raise lost_shard(shard)


def _write_manifest(claim: Claim, data: bytes, listed: dict[str, Entry]) -> bool:
    output = claim.workspace.output
    with suppress(MissingFileError):
        # While there is a marker, even an equal manifest is written anew, or the marker's owner could delete it.
        if UNFINISHED_NAME not in listed and (output / MANIFEST_NAME).read() == data:
            return True
    _delete(claim, output, listed, [REPORT_NAME])
    claim.confirm_unfinished()
    return (output / MANIFEST_NAME).write_over(listed.get(MANIFEST_NAME), data, scratch=claim.workspace.work)
