"""Annotation styles, and the column in which each one lives."""

from collections.abc import Mapping
from typing import Literal

Column = Literal["persistent", "event"]
Styles = Mapping[str, Column]

REPHRASINGS = "task_aug"  # These hold side by side for a whole episode, so they have no segments.
BUILT_IN_STYLES: Styles = {
    "subtask": "persistent",
    "plan": "persistent",
    "memory": "persistent",
    "motion": "persistent",
    REPHRASINGS: "persistent",
    "interjection": "event",
    "vqa": "event",
    "trace": "event",
}
CAMERA_STYLES = frozenset({"vqa", "trace"})
