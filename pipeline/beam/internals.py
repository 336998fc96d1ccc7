"""All that prebake uses of Beam's private interfaces, which may change in any release of Beam.

`PooledRunner` is Beam's Python engine with its bundles handed to our worker pool.
"""

import threading
from collections.abc import Mapping
from concurrent.futures import FIRST_EXCEPTION, Executor, wait
from functools import cache
from typing import Any, NoReturn

from apache_beam.metrics import monitoring_infos
from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser
from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner
from apache_beam.runners.portability.fn_api_runner.worker_handlers import EmbeddedWorkerHandler, WorkerHandlerManager
from apache_beam.runners.worker.statesampler import set_current_tracker

from prebake.core.errors import PrebakeError, UsageError
from prebake.core.storage import redact
from prebake.pipeline.beam.runner import TICK_SECONDS, OnTick

_BUNDLES_PER_WORKER = 64  # Small bundles, taken by whichever worker is free, keep all of them busy to the end.
_worker = threading.local()


class OptionParser(_BeamArgumentParser):
    """Knows the options of Beam and of the runners that have been imported."""

    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        for group in {str(group): group for group in PipelineOptions.__subclasses__()}.values():
            group._add_argparse_args(self)

    @property
    def takes_value(self) -> dict[str, bool]:
        return {name: action.nargs != 0 for action in self._actions for name in action.option_strings}

    def error(self, message: str) -> NoReturn:
        raise UsageError(redact(message))


def reuse_views(options: PipelineOptions) -> None:
    """Beam builds an argument parser for every look at the options, of which it takes several for each stage."""
    vars(options)["view_as"] = cache(options.view_as)


class PooledRunner(FnApiRunner):
    """`on_tick` is called a few times a second while workers are busy."""

    def __init__(self, pool: Executor, workers: int, on_tick: OnTick) -> None:
        super().__init__()
        self.pool, self.workers, self.on_tick = pool, workers, on_tick

    def _get_bundle_manager(self, bundle_context_manager: Any) -> "_Stage":
        return _Stage(self, bundle_context_manager)


class _Stage:
    """Runs one fused stage in place of Beam's bundle manager. Our graph has no state, timers or side inputs."""

    def __init__(self, runner: PooledRunner, context: Any) -> None:
        self._runner, self._context = runner, context

    def process_bundle(
        self, inputs: Mapping[str, Any], outputs: Mapping[str, bytes], *_timers: object, dry_run: bool = False
    ) -> tuple[Any, list[Any]]:
        [(source, elements)] = inputs.items()
        descriptor = self._context.process_bundle_descriptor.SerializeToString()
        parts = [part for part in elements.partition(self._runner.workers * _BUNDLES_PER_WORKER) if any(part)]
        futures = [self._runner.pool.submit(_run_bundle, descriptor, source, part) for part in parts]
        pending = set(futures)
        while pending:
            done, pending = wait(pending, TICK_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            if pending:
                self._runner.on_tick()
        infos = []
        for future in futures:
            response, produced = future.result()
            infos += fn_api.ProcessBundleResponse.FromString(response).monitoring_infos
            for sink, data in () if dry_run else produced:
                self._context.get_buffer(outputs[sink], sink).append(data)
        response = fn_api.ProcessBundleResponse(monitoring_infos=monitoring_infos.consolidate(infos))
        return fn_api.InstructionResponse(process_bundle=response), []


def _run_bundle(descriptor: bytes, source: str, elements: list[bytes]) -> tuple[bytes, list[tuple[str, bytes]]]:
    if getattr(_worker, "descriptor", None) != descriptor:
        stage, manager = fn_api.ProcessBundleDescriptor.FromString(descriptor), WorkerHandlerManager({}, None)
        manager.register_process_bundle_descriptor(stage)
        _worker.handler = EmbeddedWorkerHandler(None, manager.state_servicer, None, manager)
        _run_without_profiler(_worker.handler.worker.bundle_processor_cache, stage.id)
        _worker.descriptor, _worker.stage_id, _worker.bundles = descriptor, stage.id, 0
    _worker.bundles += 1
    handler, bundle = _worker.handler, f"bundle_{_worker.bundles}"
    stream = handler.data_conn.output_stream(bundle, source)
    for data in elements:
        stream.write(data)
    stream.close()
    request = fn_api.ProcessBundleRequest(process_bundle_descriptor_id=_worker.stage_id)
    try:
        response = handler.push(fn_api.InstructionRequest(instruction_id=bundle, process_bundle=request)).get()
    except Exception as error:
        raise _original(error) from None
    produced = [(output.transform_id, output.data) for output in handler.data_conn.input_elements(bundle, [])]
    return response.process_bundle.SerializeToString(), produced


def _run_without_profiler(processors: Any, stage_id: str) -> None:
    """A bundle ends only when Beam's profiling thread next wakes, up to 200 ms later. Nothing reads its figures."""
    sampler = processors.get("set-up", stage_id).state_sampler
    sampler.start = lambda: set_current_tracker(sampler)  # Counters find their stage through the tracker.
    processors.release("set-up")


def _original(error: BaseException) -> BaseException:
    """Beam raises a copy of a stage's exception with the stage's name added. Our own are better as they were."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, PrebakeError) and "[while running" not in str(cause):
            return cause
        cause = cause.__cause__ or cause.__context__
    return error
