"""What identifies the files that pictures come from: digests of their content, so that they hold for a copy."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata

from msgspec import Struct

from prebake.core.storage import Entry, Location
from prebake.pipeline.base import crc
from prebake.pipeline.base.concurrency import each
from prebake.pipeline.sources.dataset.scan import DataFile
from prebake.pipeline.sources.video.clips import video_entries

ABSENT = "absent"


class MediaFile(Struct, array_like=True):
    """A video, or a data file with images inside it."""

    file: DataFile
    digest: str


def identify_media(dataset: Location, paths: Iterable[str], known: Mapping[str, MediaFile]) -> dict[str, MediaFile]:
    """Those that exist. A file is read only if its storage has no checksum for it, and it differs from the `known`."""

    def identify(listed: tuple[str, Entry]) -> MediaFile:
        file = DataFile(*listed)
        if not dataset.is_local and file.entry.settled:
            return MediaFile(file, file.entry.fingerprint)
        if (
            (old := known.get(file.path))
            and old.file.entry.settled
            and old.file.entry.fingerprint == file.entry.fingerprint
        ):
            return MediaFile(file, old.digest)
        digest = _checksum(dataset / file.path, file.entry.size)
        file.confirm(dataset)
        return MediaFile(file, digest)

    by_folder: dict[str, list[str]] = {}
    for path in paths:
        by_folder.setdefault(path.partition("/")[0], []).append(path)
    listed = [found for alike in by_folder.values() for found in video_entries(dataset, alike).items()]
    return {media.file.path: media for media in each(identify, listed)}


def media_digests(paths: Iterable[str], found: Mapping[str, MediaFile]) -> dict[str, str]:
    return {path: found[path].digest if path in found else ABSENT for path in sorted(paths)}


def _checksum(file: Location, size: int) -> str:
    """Spelled as the fingerprint of an object in Cloud Storage, so that an upload counts as a copy too."""
    return f"{size}:{crc.crc32c_of(file) if size else crc.spelled(0)}"


@cache
def codecs() -> str:
    """The libraries that decide a picture's bytes."""
    return ", ".join(f"{name} {metadata.version(name)}" for name in ("av", "simplejpeg"))
