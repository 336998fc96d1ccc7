"""The mistakes that can be found before a job is submitted, and so before it costs anything."""

import os
import uuid

from prebake.core.errors import RunError, StorageError, UsageError
from prebake.core.findings import DatasetError
from prebake.core.identity import data_files
from prebake.core.storage import Location, redact
from prebake.pipeline.base.settings import Settings
from prebake.pipeline.base.version import producer
from prebake.pipeline.beam.options import Engine
from prebake.pipeline.sources.dataset.audit import audit_dataset
from prebake.pipeline.sources.dataset.meta import read_meta
from prebake.pipeline.sources.dataset.scan import DataFile, ExtraColumns
from prebake.pipeline.sources.dataset.scanner import scan_file

_OWN_CREDENTIALS = "Workers use credentials of their own: give the plain URL."


def refuse_credentials(settings: Settings, output: Location) -> None:
    """A job shows its graph and its options to all who may view it."""
    for role, place in _places(settings, output):
        if place.has_secrets:
            raise UsageError(f"{role} ({place}) has credentials in its URL. {_OWN_CREDENTIALS}")


def check_reach(engine: Engine, settings: Settings, output: Location) -> None:
    refuse_credentials(settings, output)
    for role, place in _places(settings, output):
        if protocol(place) == "memory":
            raise UsageError(f"{role} ({place}) is in this process's memory, which workers cannot see")
        if engine.is_dataflow and protocol(place) in ("file", "local"):
            raise UsageError(
                f"{role} ({place}) is a local path, which Dataflow's workers cannot see. Give a gs:// URL."
            )
    for flag in engine.flags:
        if redact(flag) != flag:
            raise UsageError(f"{redact(flag)} has credentials in its URL. {_OWN_CREDENTIALS}")


def protocol(place: Location) -> str:
    return "file" if place.is_local else place.url.partition("://")[0]


def check_code() -> None:
    if producer.__wrapped__() != producer():
        raise RunError("prebake's files have changed since it was imported, so workers would differ. Restart Python.")


def check_dataset(settings: Settings) -> None:
    """What shows without reading all the data: bad metadata, no data files, and a misspelled `--columns`."""
    meta, files = read_meta(settings.dataset), data_files(settings.dataset)
    if not files:
        raise DatasetError(audit_dataset(meta, [], settings.options).faults)
    if columns := settings.options.columns:
        scan = scan_file(settings.dataset, DataFile(*next(iter(files.items()))), ExtraColumns(columns))
        if faults := [fault for fault in scan.faults if fault.kind == "unknown-column"]:
            raise DatasetError(faults)


def check_writable(folder: Location) -> None:
    """This leaves nothing behind. In a bucket only trying tells, as permissions may hold for just some names."""
    if folder.is_local:
        while not os.path.exists(folder.url):
            folder = folder.parent
        if not (os.path.isdir(folder.url) and os.access(folder.url, os.W_OK | os.X_OK)):
            raise StorageError(f"cannot write in {folder}: it is not a folder that you may change")
        return
    probe = folder / f"{uuid.uuid4().hex}.partial"
    probe.write(b"")
    probe.delete()


def _places(settings: Settings, output: Location) -> list[tuple[str, Location]]:
    return [("DATASET", settings.dataset), ("OUT", output), *(("--annotations", path) for path in settings.annotations)]
