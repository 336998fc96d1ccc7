"""Comparing an output with its settings and sources, without Beam and mostly without reading the data."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from prebake.core.changes import source_changes
from prebake.core.identity import tasks_digest
from prebake.core.manifest import Manifest, Source
from prebake.core.options import Options, declared
from prebake.core.storage import Location
from prebake.pipeline.base.settings import Settings
from prebake.pipeline.base.version import producer
from prebake.pipeline.output.cache import Cache
from prebake.pipeline.output.checksums import are_placed
from prebake.pipeline.output.extra_files import own_extras, wanted_extras
from prebake.pipeline.output.workspace import Workspace
from prebake.pipeline.sources.dataset.audit import misplaced_tasks
from prebake.pipeline.sources.dataset.meta import Meta, read_meta
from prebake.pipeline.sources.dataset.scan import DataFile, FileScan
from prebake.pipeline.sources.dataset.scanner import scan_files
from prebake.pipeline.sources.labels.choice import chosen_layouts, extra_columns, label_source
from prebake.pipeline.sources.video.media import codecs, identify_media, media_digests


def settings_changes(old: Manifest, settings: Settings) -> Iterator[str]:
    if old.producer != producer():
        yield "prebake's code or pyarrow changed"
    if old.recipe.digest != settings.recipe.digest:
        yield "the recipe changed"
    for was, now in ((old.options, settings.options), (old.export and old.export.options, settings.export)):
        for option in declared(type(was)) if was and now else ():
            # Annotations are compared by content, wherever they lie.
            if option.name != "annotations" and getattr(was, option.name) != getattr(now, option.name):
                yield f"{option.flag} changed"
    if old.export and old.export.codecs != codecs():
        yield "PyAV or simplejpeg changed"


def with_labels(source: Source, dataset: Location, options: Options, scans: Sequence[FileScan]) -> Source:
    """`source` with the labels that a run would read now."""
    return replace(source, labels=label_source(dataset, chosen_layouts(dataset, options, scans), scans))


def with_media(source: Source, dataset: Location, cache: Cache) -> Source:
    """`source` with the digests that the files of its pictures have now."""
    if not source.media:
        return source
    cache.save_media(found := identify_media(dataset, source.media, cache.media()))
    return replace(source, media=media_digests(source.media, found))


def with_dataset(source: Source, meta: Meta, scans: Iterable[FileScan] | None = None) -> Source:
    """`source` with the digests of this metadata, and of these data files if they are given."""
    files = source.files if scans is None else {scan.file.path: scan.identity for scan in scans}
    digests = {"meta_digest": meta.digest, "tasks_digest": tasks_digest(meta.tasks)}
    fps = source.fps and (meta.fps or -1)  # It counts only if it was used. If it is gone, -1 makes that a change.
    return replace(source, **digests, files=files, fps=fps)


def up_to_date(
    workspace: Workspace, settings: Settings, annotations_digest: str | None, max_scans: int | None
) -> tuple[Manifest, list[FileScan]] | None:
    """If rendering would change no shard: the manifest as it should now read, and the scans that showed it.

    With more than `max_scans` files of unknown content, finding out is left to the pipeline's workers.
    """
    old, dataset = workspace.manifest(), settings.dataset
    if old is None or any(settings_changes(old, settings)) or workspace.is_unfinished():
        return None
    meta = read_meta(dataset)
    if list(misplaced_tasks(meta)) != [warning for warning in old.warnings if warning.kind == "misplaced-tasks"]:
        return None  # The tasks' order is in no digest.
    now = with_dataset(replace(old.source, annotations_digest=annotations_digest), meta)
    files = Cache(workspace).files_or_scans(dataset, extra_columns(old.options))
    too_many = max_scans is not None and sum(isinstance(file, DataFile) for file in files) > max_scans
    if too_many or any(source_changes(old.source, now)) or [file.path for file in files] != list(old.source.files):
        return None
    scans = []
    for scan in scan_files(dataset, files, extra_columns(old.options)):
        if scan.identity != old.source.files[scan.path]:
            return None  # at once, since the workers will scan the other files side by side
        scans.append(scan)
    if any(source_changes(old.source, with_labels(old.source, dataset, settings.options, scans))):
        return None
    if old.export and (
        own_extras(workspace.output) != wanted_extras(old.export)
        or with_media(old.source, dataset, Cache(workspace)).media != old.source.media
    ):
        return None
    placed = workspace.shard_files()
    if len(placed) != len(old.shards) or not all(are_placed(workspace, old.shards, placed)):
        return None
    recipe = replace(old.recipe, location=settings.recipe_location, text=settings.recipe.text)
    source = replace(now, location=str(dataset))
    return replace(old, recipe=recipe, options=settings.options, source=source, tools=meta.tools), scans
