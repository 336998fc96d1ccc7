"""Telling whether a file that a run wrote is still as it was written."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import google_crc32c
from msgspec import Struct

from prebake.core.errors import MissingFileError, StorageError
from prebake.core.manifest import Shard
from prebake.core.storage import Entry, Location
from prebake.pipeline.base import crc
from prebake.pipeline.base.concurrency import each
from prebake.pipeline.output.records import load_record, save_record
from prebake.pipeline.output.workspace import Workspace

_BLOCK_BYTES = 1 << 20
Verified = set[tuple[str, str]]  # a file's fingerprint, and the SHA-256 that its download had


class Checksums(Struct):
    size: int
    sha256: str
    crc32c: str  # as Cloud Storage lists it, so that a file there is checked without a download

    @classmethod
    def of(cls, file: Location) -> "Checksums":
        running = RunningChecksums()
        with file.open() as stream, file.access("read"):
            while block := stream.read(_BLOCK_BYTES):
                running.add(block)
        return running.result()


class RunningChecksums:
    def __init__(self) -> None:
        self.size, self._sha256, self._crc32c = 0, hashlib.sha256(), 0

    def add(self, block: bytes) -> None:
        self._sha256.update(block)
        self.size, self._crc32c = self.size + len(block), google_crc32c.extend(self._crc32c, block)

    def result(self) -> Checksums:
        return Checksums(self.size, self._sha256.hexdigest(), crc.spelled(self._crc32c))


def are_placed(
    workspace: Workspace, shards: Sequence[Shard], placed: dict[str, Entry], remember: bool = True
) -> list[bool]:
    """For each shard, whether it lies intact in the output. Without `remember`, nothing is written."""
    return _are_intact(
        workspace, workspace.output, [(shard.name, shard) for shard in shards], placed, "placed" if remember else None
    )


def are_staged(workspace: Workspace, shards: Sequence[Shard], staged: dict[str, Entry]) -> list[bool]:
    files = [(workspace.staged(shard.key).name, shard) for shard in shards]
    found = _are_intact(workspace, workspace.staging, files, staged, "staged")
    return [intact or not shard.name for shard, intact in zip(shards, found, strict=True)]


def is_intact(file: Location, entry: Entry | None, written: Checksums | Shard) -> bool:
    if entry is None or entry.size != written.size:
        return False
    try:
        # A bucket that lists a file without its checksum may still tell it when asked.
        if stored := entry.crc32c or (entry.generation and file.entry().crc32c):
            return stored == written.crc32c
        return Checksums.of(file).sha256 == written.sha256
    except MissingFileError:
        return False


def _are_intact(
    workspace: Workspace, folder: Location, files: list[tuple[str, Shard]], listed: dict[str, Entry], record: str | None
) -> list[bool]:
    """Where only a download tells, as on S3, a file is downloaded once for each ETag that it has.

    A copy mostly keeps its ETag, so what was verified while staged need not be again in place.
    """
    tagged = {name: entry.fingerprint for name, entry in listed.items() if entry.settled and not entry.generation}
    if workspace.output.is_local or not (files and tagged):
        return each(lambda pair: is_intact(folder / pair[0], listed.get(pair[0]), pair[1]), files)
    records = {name: load_record(_record_file(workspace, name), Verified) or set() for name in ("placed", "staged")}
    verified = records["placed"] | records["staged"]

    def check(name: str, shard: Shard) -> bool:
        file, entry, tag = folder / name, listed.get(name), tagged.get(name)
        if (tag, shard.sha256) in verified:
            return True
        intact = is_intact(file, entry, shard)
        with suppress(MissingFileError):
            if intact and tag and file.entry().fingerprint == tag:  # Else the download was of a later write.
                verified.add((tag, shard.sha256))
        return intact

    found, present = each(lambda pair: check(*pair), files), set(tagged.values())
    if record and (current := {pair for pair in verified if pair[0] in present}) != records[record]:
        with suppress(StorageError):  # It only saves time.
            save_record(_record_file(workspace, record), current)
    return found


def _record_file(workspace: Workspace, name: str) -> Location:
    return workspace.work / f"verified.{name}.record"
