"""Scanning data files: reading their footers and key columns, and digesting their row groups."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice, zip_longest

import numpy as np
import pyarrow as pa

from prebake.core.arrays import Ints, run_starts
from prebake.core.findings import DatasetError
from prebake.core.identity import (
    EVENTS_COLUMN,
    PERSISTENT_COLUMN,
    USED_COLUMNS,
    file_digest,
    group_digests,
)
from prebake.core.parquet import SMALL_FILE_BYTES, ParquetFile, open_parquet
from prebake.core.storage import Location
from prebake.pipeline.base.concurrency import each
from prebake.pipeline.sources.dataset.columns import bad_column, check_columns, read_key
from prebake.pipeline.sources.dataset.loads import Loads
from prebake.pipeline.sources.dataset.numbers import holds_numbers, numbers_by_episode
from prebake.pipeline.sources.dataset.runs import episode_runs
from prebake.pipeline.sources.dataset.scan import DataFile, ExtraColumns, FileScan
from prebake.transforms.frames import NULL_KEY

SCANNED_COLUMNS = ("index", "episode_index", "task_index")
_BATCH_ROWS = 1 << 18
_SCANS_AT_ONCE, _FILES_IN_STEP = 8, 32  # in a bucket, and on a disk
_SHORT_ROWS = 4096
_LAST_INDEX = 2**63 - 2  # The end of its range must fit in 64 bits too.

KeyColumns = dict[str, Ints]
WhileOpen = Callable[[ParquetFile, FileScan, KeyColumns], Iterator[None]]


def scan_files(
    dataset: Location, files: Sequence[DataFile | FileScan], extra: ExtraColumns, then: WhileOpen | None = None
) -> Iterator[FileScan]:
    """A scan of every file: first those at hand, and then the others. A bucket is asked for several at a time.

    `then` is given each sound local file, in order, before it is closed, with any whole columns that are at hand.
    It works in steps, between which other files have their turn.
    """
    yield from (file for file in files if isinstance(file, FileScan))
    unknown = [file for file in files if isinstance(file, DataFile)]
    if not dataset.is_local:
        for start in range(0, len(unknown), _SCANS_AT_ONCE):
            yield from each(lambda file: scan_file(dataset, file, extra), unknown[start : start + _SCANS_AT_ONCE])
        return
    # Taking each step for several files in a row keeps its code in the processor's cache.
    for are_small, alike in groupby(unknown, lambda file: file.entry.size <= SMALL_FILE_BYTES):
        while together := list(islice(alike, _FILES_IN_STEP if are_small else 1)):
            steps = zip_longest(*(_scan_steps(dataset, file, extra, then) for file in together))
            scans = {scan.path: scan for step in steps for scan in step if scan}
            yield from (scans[file.path] for file in together)


def scan_file(dataset: Location, file: DataFile, extra: ExtraColumns) -> FileScan:
    """What is wrong with the file is in the result's `faults`."""
    return next(filter(None, _scan_steps(dataset, file, extra)))


def _scan_steps(
    dataset: Location, file: DataFile, extra: ExtraColumns, then: WhileOpen | None = None
) -> Iterator[FileScan | None]:
    """None after each step, and last the scan."""
    try:
        try:
            with open_parquet(dataset / file.path, file.entry.size, file.path) as parquet:
                yield None
                scan, decoded = _scan(parquet, file, extra)
                yield None
                if then:
                    yield from then(parquet, scan, decoded)
                yield None
        except Exception:
            file.confirm(dataset)  # A change is the likelier cause.
            raise
        file.confirm(dataset)
    except DatasetError as error:
        scan = FileScan(file, error.faults, digest_despite_faults=file_digest(dataset / file.path, file.entry.size))
    yield scan


def begin_scan(parquet: ParquetFile, file: DataFile, extra: ExtraColumns) -> FileScan:
    """What the footer tells. A file without rows may have any columns."""
    scan = FileScan(file, group_rows=parquet.group_rows)
    if parquet.metadata.num_rows:
        check_columns(parquet, file.path, extra.copied)
        scan.language_columns = [name for name in (PERSISTENT_COLUMN, EVENTS_COLUMN) if name in parquet.layout.names]
        scan.label_columns = [name for name in extra.labels if name in parquet.layout.names]
        if copied := extra.copied:
            scan.copied_schema = pa.schema((n, parquet.schema.field(n).type) for n in copied).serialize().to_pybytes()
    return scan


def scan_keys(scan: FileScan, parquet: ParquetFile, groups: Sequence[int]) -> KeyColumns:
    """Add the frames of the next row groups. Gives the columns if one batch held all of the file."""
    decoded = KeyColumns()
    numbered = [name for name in scan.label_columns if holds_numbers(parquet.layout.schema.field(name).type)]
    if groups := [group for group in groups if scan.group_rows[group]]:
        for batch in parquet.reader().iter_batches(_BATCH_ROWS, groups, parquet.leaves([*SCANNED_COLUMNS, *numbered])):
            index, episode, task = (read_key(name, batch.column(name), scan.file.path) for name in SCANNED_COLUMNS)
            _add_frames(scan, index, episode, task)
            for name in numbered:
                scan.label_numbers.setdefault(name, []).extend(numbers_by_episode(batch.column(name), episode))
            if len(batch) == parquet.metadata.num_rows:
                decoded = dict(zip(SCANNED_COLUMNS, (index, episode, task), strict=True))
    return decoded


def _scan(parquet: ParquetFile, file: DataFile, extra: ExtraColumns) -> tuple[FileScan, KeyColumns]:
    scan, loads, decoded = begin_scan(parquet, file, extra), Loads(parquet, extra.copied), KeyColumns()

    def visit(groups: Sequence[int]) -> None:
        decoded.update(scan_keys(scan, parquet, groups))
        loads.add(groups, runs[0][0] if (runs := scan.index_runs or scan.packed_runs) else 0)

    digests = group_digests(parquet, [USED_COLUMNS, extra.copied, scan.label_columns], visit)
    scan.digests, scan.copied_digests, scan.label_digests = digests
    scan.loads = loads.of_spans(scan.spans)
    return scan, decoded


def _add_frames(scan: FileScan, index: Ints, episode: Ints, task: Ints) -> None:
    count, (first, its_episode, its_task) = len(index), (int(key[0]) for key in (index, episode, task))
    if NULL_KEY not in (first, its_episode) and first + count <= _LAST_INDEX and count <= _SHORT_ROWS:
        # Datasets of up to a million files have one such episode in each.
        usual = np.arange(first, first + count).tobytes(), episode[:1].tobytes() * count, task[:1].tobytes() * count
        if usual == (index.tobytes(), episode.tobytes(), task.tobytes()):
            scan.spans.append((its_episode, count))
            scan.tasks.append((its_episode, its_task))
            scan.index_runs.append((first, first + count, its_episode))
            return
    if episode.min() == NULL_KEY:
        row = sum(frames for _, frames in scan.spans) + int(episode.argmin())
        raise bad_column(f"{scan.file.path}, row {row + 1}", "column 'episode_index' has nulls")
    if index.max() > _LAST_INDEX:
        raise bad_column(scan.file.path, f"column 'index' has a value above {_LAST_INDEX}")
    starts = run_starts(episode)
    scan.spans += zip(episode[starts].tolist(), np.diff(starts, append=len(episode)).tolist(), strict=True)
    starts = run_starts(episode, task)
    scan.tasks += sorted(set(zip(episode[starts].tolist(), task[starts].tolist(), strict=True)))
    if index.min() == NULL_KEY:  # a fault of its episode alone, which is found there
        index, episode = index[index != NULL_KEY], episode[index != NULL_KEY]
    plain, packed = episode_runs(index, episode)
    scan.index_runs += plain
    scan.packed_runs += packed
