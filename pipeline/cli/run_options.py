"""What `render` and `export` share: the options that say how and where to run, Beam's among them."""

import gc
import os
import time
from typing import Any

import click

from prebake.core.options import SWITCHES
from prebake.pipeline.cli.entry import OWN_PROCESS
from prebake.pipeline.cli.options import F, given, json_option, with_options, workers_option

_BEAM_OPTIONS = "prebake.beam_options"


class WithBeamOptions(click.Command):
    """Beam takes over a second to import, so it is asked only about options that are not ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.NoSuchOption:
            from prebake.pipeline.beam.options import split_arguments

        options = [option for option in self.get_params(ctx) if isinstance(option, click.Option)]
        own = {name: not option.is_flag for option in options for name in (*option.opts, *option.secondary_opts)}
        ours, ctx.meta[_BEAM_OPTIONS] = split_arguments(args, own)
        return super().parse_args(ctx, ours)


def run_options(command: F) -> F:
    options = (
        with_options(SWITCHES),
        workers_option,
        click.option(
            "--runner", metavar="NAME", help="A Beam runner, such as DataflowRunner.  [default: this machine]"
        ),
        click.option("--no-wait", is_flag=True, help="Return once the Dataflow job is submitted."),
        click.option("--flex-launcher", is_flag=True, hidden=True),
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def run(arguments: dict[str, Any], exporting: bool = False) -> None:
    started, context = time.perf_counter(), click.get_current_context()
    if context.obj is OWN_PROCESS:
        _tune_process()
    from prebake.pipeline.cli.running import run_command

    run_command(started, context.meta.get(_BEAM_OPTIONS, []), exporting=exporting, **given(arguments))


def _tune_process() -> None:
    """A launcher's objects are mostly those of its imports, which all last; and nothing multiplies matrices."""
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
