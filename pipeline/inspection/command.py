"""The `prebake render` command that gives what a diff showed, and what keeps it from being exact."""

import os
import shlex
from collections.abc import Iterator

from prebake.core.options import Options, as_arguments
from prebake.core.storage import Location
from prebake.pipeline.base.recipe_sources import PIPE
from prebake.pipeline.base.settings import Place, Settings
from prebake.pipeline.base.streams import is_stream


def render_command(settings: Settings, was: Options, recipe: Place, output: Location) -> str:
    """Its paths are absolute, so that it runs from any folder and none passes for an option."""
    now = settings.options
    consent = ["--no-annotations"] * (len(now.annotations) < len(was.annotations))
    consent += ["--labels-from", "auto"] * bool(was.labels_from and not now.labels_from)
    source = str(Location.of(recipe)) if settings.recipe_location == PIPE else settings.recipe_location
    places = [str(settings.dataset), "--recipe", source, "--output", str(output)]
    return " ".join(map(_quoted, ["prebake", "render", *places, *as_arguments(now), *consent]))


def command_gaps(settings: Settings, recipe: Place, output: Location) -> Iterator[str]:
    """What the user must mend in the command before it gives the same result."""
    for place in (settings.dataset, Location.of(recipe), output, *settings.annotations):
        if place.has_secrets:
            yield f"{place} is shown without its login or query. Put that back."
        elif is_stream(place):
            yield f"{place} is a stream, and has been read. Feed it again, or name a file."
    if why := output.why_no_output:
        yield f"{output} {why}"
    for name in settings.options.columns:
        if "," in name or name != name.strip():
            yield f"--columns cannot spell {name!r}. Call render() in Python."


def _quoted(word: str) -> str:
    """A terminal cannot show some characters as they are, so those are given as the shell's own escapes."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = (
        letter if letter.isprintable() and letter not in "'\\" else "".join(f"\\{b:03o}" for b in os.fsencode(letter))
        for letter in word
    )
    return f"$'{''.join(escaped)}'"
