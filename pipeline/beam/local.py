"""The default runner: Beam's Python engine, with its bundles run in forked processes.

Beam's own choices do not fit. `DirectRunner` first tries to download Prism; `multi_processing` opens
unauthenticated ports on every interface, takes seconds to start, and hangs if a worker dies early.
"""

from dataclasses import dataclass

from prebake.pipeline.base.concurrency import worker_count, worker_pool
from prebake.pipeline.base.memory import collector_paused
from prebake.pipeline.beam import quiet_beam
from prebake.pipeline.beam.runner import OnTick, Runner, Submission
from prebake.pipeline.output.claims import Claim
from prebake.pipeline.stages.run import Run


class LocalRunner(Runner):
    def __init__(self, workers: int | None, bundle_repeats: int = 0) -> None:
        self.workers, self.bundle_repeats = worker_count(workers), bundle_repeats

    def submit(self, run: Run, claim: Claim) -> Submission:
        return _LocalSubmission(self, run, claim)


@dataclass
class _LocalSubmission(Submission):
    runner: LocalRunner
    run: Run
    claim: Claim

    def wait(self, on_tick: OnTick) -> None:
        with collector_paused(), quiet_beam():
            import apache_beam as beam
            from apache_beam.options.pipeline_options import PipelineOptions

            from prebake.pipeline.beam.graph import apply_stages
            from prebake.pipeline.beam.internals import PooledRunner, reuse_views

        # No other option of the user's reaches the engine: some would have it open ports or start containers.
        options = PipelineOptions([], direct_runner_bundle_repeat=self.runner.bundle_repeats)
        with quiet_beam(), worker_pool(self.runner.workers) as pool:
            with collector_paused():
                pipeline = beam.Pipeline(PooledRunner(pool, self.runner.workers, on_tick), options)
                reuse_views(pipeline.options)
                apply_stages(pipeline, self.run, self.claim)
            pipeline.run()
