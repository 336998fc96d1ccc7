"""PlanShards: the shards that the output should have, and which of them must be made."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from prebake.core.changes import source_changes
from prebake.core.findings import Finding, plural
from prebake.pipeline.base.memory import collector_paused
from prebake.pipeline.output.claims import Claim
from prebake.pipeline.output.freshness import settings_changes
from prebake.pipeline.output.records import save_record
from prebake.pipeline.output.reuse import finished_shards
from prebake.pipeline.output.workspace import Workspace
from prebake.pipeline.sources.dataset.meta import read_meta
from prebake.pipeline.sources.dataset.scan import FileScan
from prebake.pipeline.sources.labels.choice import extra_columns
from prebake.pipeline.stages.export_plan import block_cameras
from prebake.pipeline.stages.plan import Plan, ShardGroup, ShardPlan, shard_groups
from prebake.pipeline.stages.planner import make_plan
from prebake.pipeline.stages.run import Run
from prebake.pipeline.stages.select_samples import absent_camera
from prebake.pipeline.stages.steps import through_steps
from prebake.transforms.checks import Flaw

_SHARDS_PROBED_AFTER_A_FAULT = 8


@collector_paused()
def plan_shards(groups: Iterable[list[FileScan]], run: Run, claim: Claim) -> tuple[list[ShardGroup], Plan]:
    """The work for the next stages, and the plan, which passes them by on its way to Publish."""
    settings, workspace = run.settings, claim.workspace
    scans = list({scan.path: scan for group in groups for scan in group}.values())
    plan, damaged = make_plan(run, read_meta(settings.dataset), scans), 0
    run.cache.save_scans(extra_columns(settings.options), scans)
    if run.cache.trusted:
        plan.reused, damaged = finished_shards(workspace, [shard.key for shard in plan.shards])
    plan.reasons = list(_reasons(run, workspace, plan, damaged))
    todo = [shard for shard in plan.shards if shard.key not in plan.reused]
    if settings.export and not plan.faults:
        plan.faults += _absent_cameras(todo, plan.cameras, run)
    if plan.faults:
        # The run will fail. A few shards are still worth a look, to report the other kinds of fault with these.
        todo = [] if settings.export else todo[:_SHARDS_PROBED_AFTER_A_FAULT]
    save_record(claim.expected, {shard.key: shard.frames for shard in todo})
    # A render's shards are of about one size, and neighbours share a file's footer, so they stay in order.
    size = (lambda group: sum(shard.frames for shard in group)) if settings.export else len
    longest_first = sorted(shard_groups(todo, run.cache.stored_keys()), key=size, reverse=True)
    # Publish needs no pieces, of which there is one for every file.
    return longest_first, replace(plan, shards=[replace(shard, pieces=[]) for shard in plan.shards])


def _absent_cameras(todo: list[ShardPlan], cameras: list[str], run: Run) -> list[Finding]:
    """A branch may name a camera that the dataset lacks only if it has no candidate. That is found before decoding."""
    branches = run.settings.recipe.branches
    lacking = {b.name: c for b in branches for c in sorted(block_cameras(b)) if c not in cameras and "${" not in c}
    for group in shard_groups(todo) if lacking else ():
        for chosen in through_steps(group, run, last="SelectSamples"):
            flaws = (Flaw(*absent_camera(b, c, cameras), chosen.selection.drawn[b]) for b, c in lacking.items())
            if faults := chosen.draft.findings(flaws):
                return faults
    return []


def _reasons(run: Run, workspace: Workspace, plan: Plan, damaged: int) -> Iterator[str]:
    if not run.cache.trusted:
        yield "--force"
    elif old := workspace.manifest():
        yield from settings_changes(old, run.settings)
        yield from source_changes(old.source, plan.source)
        if workspace.is_unfinished():
            yield "the last run did not finish"
    else:
        yield "the last run did not finish" if plan.reused else "there was no finished output"
    if damaged:
        yield f"{plural(damaged, 'shard')} missing or damaged"
