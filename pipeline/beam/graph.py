"""The Beam graph: one straight line of named stages, each of which wires a plain function."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.metrics import Metrics

from prebake.core.manifest import Counts
from prebake.pipeline.output.claims import Claim
from prebake.pipeline.output.outcome import Outcome
from prebake.pipeline.sources.dataset.scan import FileScan
from prebake.pipeline.stages.plan_shards import plan_shards
from prebake.pipeline.stages.publish import publish_run
from prebake.pipeline.stages.read_episodes import read_episodes
from prebake.pipeline.stages.run import Run
from prebake.pipeline.stages.scan_files import scan_group, start_and_list_files
from prebake.pipeline.stages.steps import Step, steps_of
from prebake.pipeline.stages.write_shards import write_shard

_NAMESPACE = "prebake"
# Dask limits the parallelism of every stage to the number of elements that the graph starts with. So it starts with
# many numbers, of which only 0 lists the files.
_FIRST_ELEMENTS = 256
_PLAN = -1  # its key among the numbers of the shard groups

# What crosses a shuffle is packed by its stage. Runners would pack it a second time, only to measure it.
Packed = tuple[int, bytes]


@dataclass
class Parcel:
    """An element between ReadEpisodes and WriteShards: a shard in the making, or the packed plan passing by."""

    content: Any


class ParcelCoder(beam.coders.Coder):
    """Runners measure some elements by encoding them, which for a shard would cost more than its stage."""

    def encode(self, value: Parcel) -> bytes:
        return pickle.dumps(value)

    def decode(self, encoded: bytes) -> Parcel:
        return pickle.loads(encoded)

    def estimate_size(self, value: Parcel) -> int:
        content = value.content
        return len(content) if isinstance(content, bytes) else sum(column.nbytes for column in content.draft.keys)


beam.coders.registry.register_coder(Parcel, ParcelCoder)


def apply_stages(start: beam.pvalue.PBegin | beam.Pipeline, run: Run, claim: Claim) -> beam.PCollection:
    """Add the whole job. The result has one element, the `Outcome`, once the output is published."""
    parcels = (
        start
        | "Start" >> beam.Create(range(_FIRST_ELEMENTS), reshuffle=False)
        | "ListFiles" >> beam.FlatMap(lambda number: () if number else _list(run, claim)).with_output_types(Packed)
        # Each group of files has a number of its own as key, so this shuffle only spreads them over the workers.
        | "SpreadFiles" >> beam.GroupByKey()
        | "ScanFiles" >> beam.MapTuple(lambda _, copies: (0, _scan(copies, run))).with_output_types(Packed)
        | "GatherScans" >> beam.GroupByKey()
        | "PlanShards" >> beam.FlatMapTuple(lambda _, scans: _plan(scans, run, claim)).with_output_types(Packed)
        | "SpreadShards" >> beam.GroupByKey()
        | "ReadEpisodes" >> beam.FlatMapTuple(lambda key, items: _read(key, items, run)).with_output_types(Parcel)
    )
    for name, step in steps_of(run).items():
        parcels |= name >> _stage(step, run)
    return (
        parcels
        | "WriteShards" >> beam.Map(lambda parcel: (0, _write(parcel, run, claim))).with_output_types(Packed)
        | "GatherShards" >> beam.GroupByKey()
        | "Publish" >> beam.MapTuple(lambda _, results: _publish(results, run, claim)).with_output_types(Outcome)
    )


def _list(run: Run, claim: Claim) -> Iterator[Packed]:
    return enumerate(map(pickle.dumps, start_and_list_files(run, claim)))


def _scan(copies: Iterable[bytes], run: Run) -> bytes:
    return msgspec.msgpack.encode(scan_group(pickle.loads(next(iter(copies))), run))


def _plan(scans: Iterable[bytes], run: Run, claim: Claim) -> Iterator[Packed]:
    groups, plan = plan_shards((msgspec.msgpack.decode(group, type=list[FileScan]) for group in scans), run, claim)
    yield from enumerate(map(pickle.dumps, groups))
    yield _PLAN, pickle.dumps(plan)


def _read(key: int, items: Iterable[bytes], run: Run) -> Iterator[Parcel]:
    for item in items:
        yield from map(Parcel, [item] if key == _PLAN else read_episodes(pickle.loads(item), run))


def _stage(step: Step, run: Run) -> Any:
    def apply(parcel: Parcel) -> Parcel:
        return parcel if isinstance(parcel.content, bytes) else Parcel(step(parcel.content, run))

    return beam.Map(apply)


def _write(parcel: Parcel, run: Run, claim: Claim) -> bytes:
    if isinstance(parcel.content, bytes):
        return parcel.content
    receipt = write_shard(parcel.content, run, claim)
    _count(receipt.shard.counts)
    return pickle.dumps(receipt)


def _publish(results: Iterable[bytes], run: Run, claim: Claim) -> Outcome:
    return publish_run(map(pickle.loads, results), run, claim)


def _count(counts: Counts) -> None:
    amounts = {
        "frames": counts.frames,
        "task_fallback": counts.fallback,
        "left_out": counts.left_out,
        "skipped": counts.skipped,
        **{f"branch/{name}": branch.samples for name, branch in counts.branches.items()},
    }
    for name, amount in amounts.items():
        Metrics.counter(_NAMESPACE, name).inc(amount)
