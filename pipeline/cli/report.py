"""`prebake report`."""

import click

from prebake.pipeline.cli.terminal import say


@click.command("report")
@click.argument("output", metavar="OUT")
@click.option(
    "--output", "file", metavar="FILE", help="Where to write the page; - is stdout.  [default: OUT/_report.html]"
)
@click.option("--dataset", metavar="PATH", help="The dataset, if it has moved since OUT was made.")
def command(output: str, file: str | None, dataset: str | None) -> None:
    """Write an HTML page about a render or an export, and print its path."""
    from prebake.pipeline.base.streams import is_stream
    from prebake.pipeline.report.page import write_report

    place = write_report(output, "/dev/stdout" if file == "-" else file, dataset=dataset)
    if not is_stream(place):  # The path would follow the page into the same stream.
        say(str(place))
