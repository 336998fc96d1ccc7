"""Is an output whole, and still what its sources would give?"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from prebake.core.annotation_files import require_reachable
from prebake.core.changes import source_changes
from prebake.core.errors import OutputError, RecipeError, StorageError
from prebake.core.findings import DatasetError, Finding
from prebake.core.identity import INFO
from prebake.core.manifest import Manifest, read_manifest
from prebake.core.storage import Location
from prebake.pipeline.base.recipe_sources import reload_recipe
from prebake.pipeline.base.settings import Place, all_styles
from prebake.pipeline.output.cache import Cache
from prebake.pipeline.output.checksums import are_placed
from prebake.pipeline.output.claims import newest_claim
from prebake.pipeline.output.extra_files import own_extras, wanted_extras
from prebake.pipeline.output.freshness import with_dataset, with_labels, with_media
from prebake.pipeline.output.outcome import Outcome
from prebake.pipeline.output.records import load_record
from prebake.pipeline.output.reuse import list_annotations
from prebake.pipeline.output.workspace import Workspace
from prebake.pipeline.sources.dataset.meta import read_meta
from prebake.pipeline.sources.dataset.scanner import scan_files
from prebake.pipeline.sources.labels.choice import extra_columns

LatestRun = Literal["published", "failed", "not published", "unknown"]
LATEST_RUN_WORDS: dict[LatestRun, str] = {
    "published": "the latest run published this output",
    "failed": "the latest run failed on faults in the data, and published nothing",
    "not published": "the latest run has not published: it is still going, or it failed or was stopped",
    "unknown": "there is no record of the latest run",
}


class Verdict(Struct):
    """The output can be trusted if there are no `problems`. `unchecked` names the sources that were out of reach."""

    problems: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    latest_run: LatestRun = "unknown"
    latest_run_faults: list[Finding] = field(default_factory=list)


def verify(output: Place, *, dataset: Place | None = None, latest: bool = False) -> Verdict:
    """`dataset` names the dataset if it has moved since the render.

    A run that does not publish leaves the output as good as it was, so that is a problem only with `latest`.
    """
    workspace = Workspace(Location.of(output))
    verdict = _latest_run(workspace)
    if latest and verdict.latest_run != "published":
        verdict.problems.append(LATEST_RUN_WORDS[verdict.latest_run])
    try:
        manifest = read_manifest(workspace.output, or_export=True)
    except OutputError as error:
        verdict.problems.append(str(error))
        return verdict
    workspace = Workspace(workspace.output, is_export=manifest.export is not None)
    verdict.problems += _shard_problems(workspace, manifest)
    verdict.checked.append("shards")
    source = Location.of(dataset or manifest.source.location)
    comparisons: dict[str, Callable[[], Iterator[str]]] = {
        "recipe": partial(_recipe_changes, manifest),
        "dataset": partial(_dataset_changes, workspace, manifest, source),
    }
    if manifest.options.annotations:
        comparisons["annotations"] = partial(_annotation_changes, workspace, manifest)
    for name, changes in comparisons.items():
        try:
            verdict.problems += [f"out of date: {change}" for change in changes()]
            verdict.checked.append(name)
        except StorageError as error:
            # A dataset that the caller names must be there, or a typo would pass for a check.
            (verdict.problems if name == "dataset" and dataset else verdict.unchecked).append(f"{name}: {error}")
        except (DatasetError, RecipeError) as error:
            verdict.problems.append(f"out of date: the {name} can no longer be used: {error}")
    return verdict


def _latest_run(workspace: Workspace) -> Verdict:
    if (claim := newest_claim(workspace)) is None:
        return Verdict()
    if not claim.outcome.exists():
        return Verdict(latest_run="not published")
    if (outcome := load_record(claim.outcome, Outcome, any_code=True)) is None:
        return Verdict()
    return Verdict(latest_run="failed" if outcome.faults else "published", latest_run_faults=outcome.faults)


def _shard_problems(workspace: Workspace, manifest: Manifest) -> Iterator[str]:
    files = workspace.shard_files()
    sound = are_placed(workspace, manifest.shards, files, remember=False)
    for shard, intact in zip(manifest.shards, sound, strict=True):
        if not intact:
            yield f"{shard.name} is {'damaged' if shard.name in files else 'missing'}"
    if manifest.export:
        for name, _ in wanted_extras(manifest.export).items() - own_extras(workspace.output).items():
            yield f"{name} is missing, or not as the export wrote it"
    for name in workspace.strays(manifest):
        yield f"{name} is a stray file, which plain parquet readers would take for samples"


def _recipe_changes(manifest: Manifest) -> Iterator[str]:
    location = manifest.recipe.location
    if reload_recipe(location, all_styles(manifest.options.styles)).digest != manifest.recipe.digest:
        yield f"the recipe changed ({location})"


def _dataset_changes(workspace: Workspace, manifest: Manifest, dataset: Location) -> Iterator[str]:
    dataset, cache = dataset.pinned(), Cache(workspace, writable=False)
    (dataset / INFO).entry()  # A dataset that is gone is out of reach, and not out of date.
    meta, extra = read_meta(dataset), extra_columns(manifest.options)
    scans = list(scan_files(dataset, cache.files_or_scans(dataset, extra), extra))
    now = with_dataset(with_media(manifest.source, dataset, cache), meta, scans)
    if manifest.format_version > 1:  # Format 1 read no labels from the dataset, so they cannot outdate it.
        now = with_labels(now, dataset, manifest.options, scans)
    yield from source_changes(manifest.source, now)
    if meta.digest == manifest.source.meta_digest and json.dumps(meta.tools) != json.dumps(manifest.tools):
        yield "the keys of `tools` in info.json are in another order, which chat templates keep"


def _annotation_changes(workspace: Workspace, manifest: Manifest) -> Iterator[str]:
    paths = [Location.of(path).pinned() for path in manifest.options.annotations]
    require_reachable(paths)
    listing = list_annotations(workspace, paths)
    now = replace(manifest.source, annotations_digest=listing and listing.digest)
    yield from source_changes(manifest.source, now)
