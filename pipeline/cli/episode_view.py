"""An episode on a page or two. What is there in bulk is cut short, unless everything is asked for."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from prebake.core.findings import percent, plural
from prebake.core.ranges import listed
from prebake.pipeline.cli.chat import TARGET_KEY, label, row_text, sample_lines
from prebake.pipeline.cli.frame_view import resolution_lines
from prebake.pipeline.cli.terminal import cut, indented, table
from prebake.pipeline.inspection.episode import Episode
from prebake.pipeline.inspection.overview import Mark, Occurrence, collisions, distinct_samples, gaps, timeline
from prebake.recipes.styles import REPHRASINGS

_TEXT_WIDTH = 76
_MANY_EVENTS = 8  # rows of one style, or samples of one routed branch
_MANY = 20
_FEW = 2  # what is shown of many
_EXACT_RANGES = 4


def episode_lines(episode: Episode, everything: bool) -> Iterator[str]:
    keys, plan = episode.rendered.frames.keys, episode.rendered.draft.plan
    files = ", ".join(dict.fromkeys(piece.file.path for piece in plan.pieces))
    yield f"Episode {episode.number}: {plural(plan.frames, 'frame')} ({listed(keys.frame_index.tolist())}), in {files}"
    for task in dict.fromkeys(keys.task_index.tolist()):
        frames = episode.numbers(np.flatnonzero(keys.task_index == task))
        where = f" on {_frames(frames, everything)}" if len(frames) < plan.frames else ""
        yield f"Task{where}: {repr(plan.tasks[task]) if task in plan.tasks else 'none'}"
    yield from _timeline_lines(timeline(episode), everything)
    for style, frames in gaps(episode).items():
        yield f"  No {label(style)} is active on {_frames(frames, everything)}"
    found = list(collisions(episode))
    for collision in found if everything else found[:_MANY]:
        yield from ("", f"Rows that collide in branch {collision.branch}, on {_frames(collision.frames, everything)}")
        yield from indented(resolution_lines(collision.resolution))
    if not everything and len(found) > _MANY:
        yield from ("", _more(len(found) - _MANY, "collision"))
    yield from _samples_lines(episode, everything)


def _timeline_lines(marks: list[Mark], everything: bool) -> Iterator[str]:
    if not marks:
        yield from ("", "No annotations.")
        return
    totals, seen, hidden = Counter(mark.row.style for mark in marks), Counter[str | None](), Counter[str | None]()
    rows = [("frame", "time", "style", "role", "")]
    for mark in marks:
        row, style = mark.row, mark.row.style
        seen[style] += 1
        in_bulk = (mark.is_event or style == REPHRASINGS) and totals[style] > _MANY_EVENTS
        if in_bulk and seen[style] > _FEW and not everything:
            hidden[style] += 1
            continue
        text = cut(row_text(row), None if everything else _TEXT_WIDTH)
        only = "" if mark.only_on is None else f"(only on {_frames(mark.only_on, everything)}) "
        frame = "-" if mark.frame is None else str(mark.frame)
        frame += "" if mark.last in (None, mark.frame) else f"-{mark.last}"
        rows.append((frame, f"{row.time:.2f}", label(style), label(row.role), only + text))
    yield from ("", "Annotations", *indented(table(rows, ">><<<")))
    yield from indented(_more(count, f"{label(s)} row" if s else "styleless row") for s, count in hidden.items())


def _samples_lines(episode: Episode, everything: bool) -> Iterator[str]:
    if not (by_branch := distinct_samples(episode)):
        yield from ("", "No samples: the episode has faults.")
        return
    yield from ("", f"Samples ({TARGET_KEY})")
    routed = {branch.name for branch in episode.settings.recipe.branches if branch.routed}
    for name, occurrences in by_branch.items():
        frames, drawn = sum(len(each.frames) for each in occurrences), episode.rendered.selection.drawn.get(name)
        if not frames and drawn is None:
            continue
        of = f" of the {len(drawn):,} that drew it" if drawn is not None and len(drawn) > frames else ""
        share = percent(frames, len(episode.rendered.frames))
        yield from ("", f"{name}: {plural(frames, 'frame')}{of}, {share} of the episode")
        in_bulk = len(occurrences) > (_MANY_EVENTS if name in routed else _MANY) and not everything
        for occurrence in occurrences[:_FEW] if in_bulk else occurrences:
            yield from indented(_occurrence_lines(occurrence, everything))
        if in_bulk:
            yield f"  {_more(len(occurrences) - _FEW, 'distinct sample')}"


def _occurrence_lines(occurrence: Occurrence, everything: bool) -> Iterator[str]:
    yield _frames(occurrence.frames, everything)
    if occurrence.sample:
        yield from indented(sample_lines(occurrence.sample, None if everything else _TEXT_WIDTH))


def _frames(numbers: list[int], everything: bool) -> str:
    """A blend scatters a sample over its stretch of frames; then the stretch and the count say the most."""
    ranges = listed(numbers, None)
    if everything or ranges.count(",") < _EXACT_RANGES:
        return f"frame{'s' * (len(numbers) > 1)} {ranges}"
    return f"{len(numbers):,} of frames {min(numbers)}-{max(numbers)}"


def _more(count: int, noun: str) -> str:
    return f"and {plural(count, f'more {noun}')}, which --all lists"
