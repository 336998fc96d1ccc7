"""Finding one episode's rows from footers and key columns, with no look at any language column."""

from functools import partial
from itertools import chain, groupby

import pyarrow.parquet as pq

from prebake.core.findings import DatasetError
from prebake.core.identity import data_files
from prebake.core.parquet import ParquetFile, open_parquet
from prebake.core.storage import Location
from prebake.pipeline.base.concurrency import each, usable_cores, worker_pool
from prebake.pipeline.sources.dataset.scan import DataFile, ExtraColumns, FileScan
from prebake.pipeline.sources.dataset.scanner import SCANNED_COLUMNS, begin_scan, scan_keys

_FILES_PER_TASK = 64


def scans_for_episode(dataset: Location, episode: int, extra: ExtraColumns) -> list[FileScan]:
    """Scans that are enough to plan this episode: they have all spans, but no digests and no other `index` values."""
    files = [DataFile(path, entry) for path, entry in data_files(dataset).items()]
    if not dataset.is_local or len(files) <= _FILES_PER_TASK:
        return each(partial(_scan_file, dataset, episode, extra), files)
    # With this many on a disk, threads would mostly wait for each other.
    tasks = [files[start : start + _FILES_PER_TASK] for start in range(0, len(files), _FILES_PER_TASK)]
    with worker_pool(min(usable_cores(), len(tasks))) as pool:
        return list(chain.from_iterable(pool.map(partial(_scan_files, dataset, episode, extra), tasks)))


def _scan_files(dataset: Location, episode: int, extra: ExtraColumns, files: list[DataFile]) -> list[FileScan]:
    return [_scan_file(dataset, episode, extra, file) for file in files]


def _scan_file(dataset: Location, episode: int, extra: ExtraColumns, file: DataFile) -> FileScan:
    try:
        with open_parquet(dataset / file.path, file.entry.size, file.path) as parquet:
            return _scan(parquet, file, episode, extra) if parquet.metadata.num_rows else FileScan(file)
    except DatasetError as error:
        return FileScan(file, error.faults)


def _scan(parquet: ParquetFile, file: DataFile, episode: int, extra: ExtraColumns) -> FileScan:
    scan, leaf = begin_scan(parquet, file, extra), parquet.leaves(["episode_index"])[0]
    owners = [_only_value(parquet.statistics(group, leaf)) for group in range(len(scan.group_rows))]
    for must_read, stretch in groupby(range(len(owners)), lambda group: owners[group] in (None, episode)):
        if not must_read:
            scan.spans += ((owner, scan.group_rows[g]) for g in stretch if (owner := owners[g]) is not None)
            continue
        for window in parquet.windows(list(stretch), parquet.leaves(SCANNED_COLUMNS)):
            scan_keys(scan, parquet, window)
    scan.index_runs = [run for run in scan.index_runs if run[2] == episode]
    scan.packed_runs = [runs for runs in scan.packed_runs if runs[2] == episode]
    return scan


def _only_value(stats: pq.Statistics | None) -> int | None:
    """The integer that the footer says all rows have, if it does."""
    if (
        stats is None
        or not stats.has_min_max
        or stats.null_count != 0
        or stats.logical_type.type not in ("NONE", "INT")
    ):
        return None
    return stats.min if isinstance(stats.min, int) and stats.min == stats.max else None
