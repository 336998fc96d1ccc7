"""Which driver serves a place, and how its failures are put into words."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import fsspec

from prebake.core.errors import MissingFileError, PrebakeError, StorageError
from prebake.core.storage.disk import DiskDriver
from prebake.core.storage.driver import Driver
from prebake.core.storage.s3 import S3Driver
from prebake.core.storage.urls import S3, WEB, redact

if TYPE_CHECKING:
    from prebake.core.storage.location import Location

# A forked child that collects a file system takes its sockets off the event queue that it shares with the parent,
# whose next request then hangs.
_KEPT_ALIVE: set[object] = set()


def is_hub_repository(url: str) -> bool:
    return url.startswith("hf://") and not url.startswith("hf://buckets/")


def why_no_output(url: str) -> str | None:
    if is_hub_repository(url):
        return (
            "is a Hub repository, where every write is a commit, and the Hub limits those. "
            "Choose a folder or a bucket, and upload the result with `hf upload`."
        )
    if url.startswith("memory://"):
        return "is in this process's memory, where workers cannot write. Choose a folder."
    if url.partition("://")[0] in WEB:
        return "is a web address, which can only be read. Choose a folder or a bucket."
    return None


def configured_payer(scheme: str) -> str | bool:
    """FSSPEC_GS_REQUESTER_PAYS, or the same setting by any other of fsspec's means."""
    settings = fsspec.config.conf.get("gs", {}) | fsspec.config.conf.get("gcs", {})
    payer = (settings.get("requester_pays") or False) if scheme == "gs" else False
    return payer if isinstance(payer, bool) else str(payer)  # fsspec reads a project's number as an integer.


@contextmanager
def access(place: "Location", action: str, driver: Driver | None = None) -> Iterator[Driver]:
    """Whatever fails in the block, or in finding a driver if none is given, becomes a `StorageError`."""
    try:
        yield (driver := driver or driver_for(place))
    except (PrebakeError, MemoryError):
        raise
    except Exception as error:  # Each file system has exception types of its own.
        reason = driver and driver.explain(error)
        if not reason and isinstance(error, FileNotFoundError | NotADirectoryError):
            reason = "it does not exist" if isinstance(error, FileNotFoundError) else "part of its path is a file"
            raise MissingFileError(f"cannot {action} {place}: {reason}") from None
        reason = reason or _own_words(error, place.has_secrets) or type(error).__name__
        raise StorageError(f"cannot {action} {place}: {redact(reason)}") from None


def driver_for(place: "Location") -> Driver:
    if place.is_local:
        return DiskDriver(place.url)
    driver = _remote_driver(place)
    if driver.fs.async_impl:
        _KEPT_ALIVE.add(driver.fs)
    return driver


def _remote_driver(place: "Location") -> Driver:
    """Drivers are imported when needed, as their libraries are slow to import or may not be installed."""
    scheme, _, path = (url := place.url).partition("://")
    if scheme == "gs":
        from prebake.core.storage.gcs import BucketDriver

        return BucketDriver(path, place.payer)
    if scheme in WEB:
        from prebake.core.storage.web import WebDriver

        return WebDriver(url)
    if scheme == "hf":
        try:
            from prebake.core.storage.hub import HubBucketDriver, RepositoryDriver
        except ImportError:
            raise ImportError("Install huggingface_hub, version 2 or later, to use hf:// URLs") from None
        return RepositoryDriver(url, place.commit) if is_hub_repository(url) else HubBucketDriver(url)
    if scheme in S3:
        return S3Driver(url)
    return Driver(*fsspec.core.url_to_fs(url, use_listings_cache=False))


def _own_words(error: Exception, has_secrets: bool) -> str | None:
    """A driver may quote any part of a URL in any encoding, so its text is not shown if the URL has secrets."""
    if has_secrets and not isinstance(error, ImportError):
        return os.strerror(error.errno) if isinstance(error, OSError) and error.errno else None
    return getattr(error, "strerror", None) or str(error)
