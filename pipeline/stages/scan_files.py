"""ListFiles and ScanFiles: a first look at every data file."""

from collections.abc import Iterator

from prebake.core.errors import RunError
from prebake.pipeline.base.version import producer
from prebake.pipeline.output.claims import Claim
from prebake.pipeline.sources.dataset.scan import DataFile, FileScan
from prebake.pipeline.sources.dataset.scanner import scan_files
from prebake.pipeline.sources.labels.choice import extra_columns
from prebake.pipeline.stages.handover import Bundle, is_worth_a_bundle
from prebake.pipeline.stages.run import Run

_BYTES_PER_GROUP = 32 << 20
_FILES_PER_GROUP = 128

FileGroup = list[DataFile | FileScan]


def start_and_list_files(run: Run, claim: Claim) -> Iterator[FileGroup]:
    """The first stage. Only now, with workers that are known to be fit, does the run take over the output."""
    if producer() != run.producer:
        raise RunError(
            f"the workers run other code ({producer()}) than the launcher ({run.producer}). Rebuild the image."
        )
    claim.start()
    return list_files(run)


def list_files(run: Run) -> Iterator[FileGroup]:
    """The data files in groups that are each a moment's work. There is always at least one group."""
    group, size = FileGroup(), 0
    for file in run.cache.files_or_scans(run.settings.dataset, extra_columns(run.settings.options)):
        if size >= _BYTES_PER_GROUP or len(group) >= _FILES_PER_GROUP:
            yield group
            group, size = [], 0
        group.append(file)
        size += file.entry.size if isinstance(file, DataFile) else 0
    yield group


def scan_group(files: FileGroup, run: Run) -> list[FileScan]:
    bundle = Bundle()
    then = bundle.add if is_worth_a_bundle(run, sum(isinstance(file, DataFile) for file in files)) else None
    scans = list(scan_files(run.settings.dataset, files, extra_columns(run.settings.options), then))
    bundle.save(scans, run.cache)
    return scans
