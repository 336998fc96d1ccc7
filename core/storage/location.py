"""A path or URL, and what can be done with it."""

import io
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO

from prebake.core.errors import MissingFileError, StorageError, UsageError
from prebake.core.storage import paths
from prebake.core.storage.access import (
    access,
    configured_payer,
    driver_for,
    is_hub_repository,
    why_no_output,
)
from prebake.core.storage.driver import Driver, Entry
from prebake.core.storage.stream import GuardedStream
from prebake.core.storage.urls import Url, typed_url

_STREAM_BUFFER_BYTES = 1 << 20


@dataclass(frozen=True)
class Location:
    """A file or folder. It holds no connection, so it can be pickled and survives a fork."""

    url: str  # It may hold secrets, and bytes that are not UTF-8. What is shown or saved is `str(location)`.
    commit: str | None = None  # set by `pinned`
    # The project that pays for a Requester Pays bucket travels with the place, as workers lack our environment.
    payer: str | bool = field(default=False, compare=False)

    @classmethod
    def of(cls, place: "str | os.PathLike[str] | Location") -> "Location":
        if isinstance(place, Location):
            return place
        if not (text := os.fsdecode(place).removeprefix("file://")):
            raise UsageError("a path is empty, as an unset shell variable leaves it. For this folder, give `.`")
        url = typed_url(text)
        return cls(url.whole, payer=configured_payer(url.scheme)) if url else cls(paths.absolute(text))

    def __str__(self) -> str:
        return paths.spelled(self.url) if self.is_local else Url.parse(self.url).public

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    def __truediv__(self, name: str) -> "Location":
        url = paths.joined(self.url, name) if self.is_local else Url.parse(self.url).child(name).whole
        return Location(url, self.commit, self.payer)

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def has_secrets(self) -> bool:
        """Whether the URL has a login or a query."""
        return not self.is_local and str(self) != self.url

    @property
    def why_no_output(self) -> str | None:
        """If this kind of place cannot be an output, the rest of a sentence that starts with its name."""
        return why_no_output(self.url)

    @property
    def name(self) -> str:
        return os.path.basename(str(self))

    @property
    def parent(self) -> "Location":
        return replace(self, url=os.path.dirname(self.url) if self.is_local else Url.parse(self.url).parent().whole)

    @property
    def ancestors(self) -> list["Location"]:
        """From the parent up to the root, or to the bucket."""
        return [] if self.parent == self else [self.parent, *self.parent.ancestors]

    def resolved(self) -> "Location":
        """Without symbolic links."""
        return Location(os.path.realpath(self.url)) if self.is_local else self

    def pinned(self) -> "Location":
        """In a Hub repository, this place as of the present commit, whatever is pushed later. It prints the same."""
        if self.commit or not is_hub_repository(self.url):
            return self
        with self.access("read") as driver:
            return replace(self, commit=driver.commit())

    def access(self, action: str) -> AbstractContextManager[Driver]:
        """Whatever fails in the block becomes a `StorageError`."""
        return access(self, action)

    def exists(self) -> bool:
        """Whether there is such a file. Ask `is_folder` about folders, which a bucket does not have as such."""
        with suppress(MissingFileError):
            self.entry()
            return True
        return False

    def is_folder(self) -> bool:
        with suppress(MissingFileError), self.access("look at") as driver:
            return driver.is_folder()
        return False

    def entry(self) -> Entry:
        with self.access("look at") as driver:
            return driver.entry()

    def replaced_since(self, seen: Entry | None) -> bool:
        """Whether there is a file, and it is not the one that was `seen`."""
        with self.access("look at") as driver:
            return driver.replaced_since(seen)

    def files(self, depth: int) -> dict[str, Entry]:
        """The files down to `depth` levels below this folder, by relative path, in path order."""
        with suppress(MissingFileError), self.access("list") as driver:
            found = {tuple(name.split("/")): entry for name, entry in driver.files(depth)}
            # An empty last part is the placeholder that a bucket's console makes for a folder.
            return {"/".join(parts): found[parts] for parts in sorted(found) if len(parts) <= depth and parts[-1]}
        return {}

    def children(self) -> list[str]:
        """The names of the files and folders directly in this folder."""
        with suppress(MissingFileError), self.access("list") as driver:
            return sorted(driver.children())
        return []

    def read(self) -> bytes:
        with self.access("read") as driver:
            return driver.read()

    def read_ranges(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        """The [start, stop) byte ranges, which must lie within the file; a bucket is asked for them concurrently."""
        with self.access("read") as driver:
            blocks = driver.read_ranges(ranges)
            if [len(block) for block in blocks] != [stop - start for start, stop in ranges]:
                cause = "it changed, or is not served in parts, as when it is stored with Content-Encoding: gzip"
                raise StorageError(f"cannot read {self}: {cause}")
            return blocks

    def open(self) -> IO[bytes]:
        """A stream for reading from front to back."""
        with self.access("read") as driver:
            if self.is_local:
                return driver.open()
            guarded = GuardedStream(driver.open(), partial(access, self, "read", driver))
            return io.BufferedReader(guarded, _STREAM_BUFFER_BYTES)

    def write(self, data: bytes, scratch: "Location | None" = None) -> None:
        """Write all or nothing. Local files are put together in `scratch`, by default their own folder."""
        with self.access("write") as driver:
            driver.write(data, (scratch or self.parent).url)

    def upload(self, file: "Location") -> None:
        """Like `write`, from a local file, which may be larger than memory."""
        with self.access("write") as driver:
            driver.upload(driver_for(file).path, self.parent.url)

    def create(self, data: bytes) -> bool:
        """Write the file only if there is none; of several who try at once, one gets True."""
        with self.access("write") as driver, suppress(FileExistsError):
            driver.create(data)
            return True
        return False

    def write_over(self, seen: Entry | None, data: bytes, scratch: "Location") -> bool:
        """Write only if nobody else has since the file was `seen`, or was seen to be missing."""
        with self.access("write") as driver, suppress(FileExistsError):
            driver.write_over(seen, data, scratch.url)
            return True
        return False

    def place_at(self, target: "Location") -> None:
        """Make this file appear whole at `target`: a rename locally, and a copy in a bucket."""
        with self.access("move") as driver:
            driver.place_at(driver_for(target).path)

    def delete(self, seen: Entry | None = None) -> None:
        """Remove the file, unless it is gone, or has been replaced since it was `seen`."""
        with suppress(MissingFileError), self.access("delete") as driver, suppress(FileExistsError):
            driver.delete(seen)
