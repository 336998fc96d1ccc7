"""Putting the page where the user asks, at the cost of nothing but an earlier report."""

import os
import re
import stat

from prebake.core.errors import UsageError
from prebake.core.manifest import REPORT_NAME, Manifest
from prebake.core.storage import Location
from prebake.pipeline.base.streams import descriptor, is_stream
from prebake.pipeline.output.destination import DATASET_FOLDERS
from prebake.pipeline.output.workspace import Workspace

_HEAD_BYTES = 4096
_REPORT_HEAD = re.compile(rb"\s*<!DOCTYPE html>.*?\xc2\xb7 prebake report</title>", re.DOTALL)


def put_page(page: bytes, file: Location | None, output: Location, manifest: Manifest) -> Location:
    """Without a `file`, it goes into the output."""
    default = output / REPORT_NAME
    if file is None or file.parent.resolved() / file.name == output.resolved() / REPORT_NAME:
        _replace(default, page, Workspace(output).work)  # Links in an output may lead into a store, as DVC's do.
    elif is_stream(file):
        number = descriptor(file)
        with file.access("write"), open(file.url if number is None else os.dup(number), "wb") as stream:
            stream.write(page)
    else:
        _refuse_guarded(file, output, manifest)
        _replace(file.resolved(), page, None)
    return file or default


def _refuse_guarded(file: Location, output: Location, manifest: Manifest) -> None:
    """These places are refused even where no file is there yet."""
    if file.resolved() != output.resolved() / REPORT_NAME and _is_within(file, output):
        raise UsageError(
            f"{file} is inside {output}, where a stray file can break parquet readers. "
            f"Name a file elsewhere, or leave out --output to get {REPORT_NAME}."
        )
    sources = [(Location.of(manifest.source.location) / name, "the dataset") for name in DATASET_FOLDERS]
    sources += [(Location.of(path), "the annotations") for path in manifest.options.annotations]
    for source, name in sources:
        if _is_within(file, source):
            raise UsageError(f"{file} belongs to {name} that {output} was made from. Name a file elsewhere.")


def _is_within(file: Location, folder: Location) -> bool:
    """By where the name lies, or by where it leads."""
    places = file.resolved(), file.parent.resolved()
    return any(folder.resolved() in (place, *place.ancestors) for place in places)


def _replace(file: Location, page: bytes, scratch: Location | None) -> None:
    if file.is_folder():
        raise UsageError(f"{file} is a folder. Name a file, such as {file / 'report.html'}.")
    exists = file.exists()
    if exists and not _is_replaceable(file):
        raise UsageError(f"{file} exists, and is not a prebake report. Name another file with --output, or remove it.")
    if not (exists and file.is_local) or os.path.islink(file.url):
        file.write(page, scratch)
        return
    with file.access("write"):
        mode = stat.S_IMODE(os.stat(file.url).st_mode)
        if not mode & stat.S_IWUSR:
            raise UsageError(f"{file} is read-only. Name another file with --output, or remove it.")
        file.write(page, scratch)
        os.chmod(file.url, mode)


def _is_replaceable(file: Location) -> bool:
    """An earlier report, or an empty file such as `mktemp` makes."""
    if file.is_local and not os.path.isfile(file.url):
        return False
    with file.open() as stream, file.access("read"):
        head = stream.read(_HEAD_BYTES)
    return not head or _REPORT_HEAD.match(head) is not None
