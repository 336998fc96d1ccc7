"""What a first look at a data file gives: its episodes, tasks and `index` values, and digests of its row groups."""

from msgspec import Struct, field

from prebake.core.findings import DatasetError, Finding
from prebake.core.identity import short_digest
from prebake.core.manifest import SourceFile
from prebake.core.storage import Entry, Location
from prebake.pipeline.sources.dataset.runs import PackedRuns

SOURCE_CHANGED, UNCOPYABLE = "source-changed", "uncopyable-column"
NEVER_SKIPPED = (SOURCE_CHANGED, UNCOPYABLE, "unknown-column")  # kinds of fault that are not the episodes' own


class DataFile(Struct, array_like=True, frozen=True):
    """A data file as it was listed."""

    path: str
    entry: Entry

    def confirm(self, dataset: Location) -> None:
        """Fail if the file is no longer the one listed, since what was read from it may then be a mix."""
        if self.entry.size and (dataset / self.path).entry().fingerprint != self.entry.fingerprint:
            remedy = "Wait until nothing writes to the dataset, and run again."
            raise DatasetError(
                [Finding(SOURCE_CHANGED, "a file changed during the run", remedy, 1, [self.path], "file")]
            )


class ExtraColumns(Struct, frozen=True):
    """What a run reads beside the key and language columns."""

    copied: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # those that may hold labels; a file need not have them


class FileScan(Struct, array_like=True):
    file: DataFile
    faults: list[Finding] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)  # (episode, frames), in row order
    tasks: list[tuple[int, int]] = field(default_factory=list)  # (episode, task_index)
    index_runs: list[tuple[int, int, int]] = field(default_factory=list)  # (start, stop, episode)
    group_rows: list[int] = field(default_factory=list)
    digests: bytes = b""  # of each row group's key and language columns
    copied_digests: bytes = b""
    copied_schema: bytes = b""
    language_columns: list[str] = field(default_factory=list)
    label_columns: list[str] = field(default_factory=list)
    label_digests: bytes = b""
    label_numbers: dict[str, list[tuple[int, int]]] = field(default_factory=dict)  # by column, (episode, number)
    digest_despite_faults: str | None = None
    loads: list[int] = field(default_factory=list)  # of the spans, if their annotations are heavy; see `loads.py`
    packed_runs: list[PackedRuns] = field(default_factory=list)  # more `index_runs`, of a sparse `index`
    bundle: tuple[str, int] | None = None  # a key in the cache, and where in those frames the file's start

    @property
    def path(self) -> str:
        return self.file.path

    def weights(self) -> list[int]:
        """What each span counts for in filling a shard: its frames, or more if they take much memory."""
        frames = [frames for _, frames in self.spans]
        return list(map(max, frames, self.loads)) if self.loads else frames

    @property
    def identity(self) -> SourceFile:
        if self.faults:
            return SourceFile(self.digest_despite_faults, fault=f"{self.faults[0].kind}, {self.file.entry.size} bytes")
        copied, labels = (short_digest(more) if more else None for more in (self.copied_digests, self.label_digests))
        return SourceFile(short_digest(self.digests), copied if self.copied_schema else None, labels=labels)
