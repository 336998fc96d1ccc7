"""The layouts in which public datasets keep their labels, in the order in which they are looked for."""

from prebake.pipeline.sources.labels.model import TASK, LabelColumn, Layout
from prebake.pipeline.sources.labels.spans import ACTION_CONFIG, INSTRUCTION_SEGMENTS, SARM
from prebake.recipes.styles import REPHRASINGS

_DROID = ("language_instruction", "language_instruction_2", "language_instruction_3")

LAYOUTS = {
    "subtask_index": Layout((LabelColumn("subtask", "subtask_index", "meta/subtasks.parquet"),)),
    "action_config": Layout(spans=ACTION_CONFIG),
    "instruction_segments": Layout(spans=INSTRUCTION_SEGMENTS),
    "robocoin": Layout(
        (LabelColumn("subtask", "subtask_annotation", "annotations/subtask_annotations.jsonl", "null"),)
    ),
    "sarm": Layout(spans=SARM),
    "gr00t": Layout((LabelColumn("subtask", "annotation.human.subtask"),)),
    "galaxea": Layout(
        (
            LabelColumn(TASK, "coarse_task_index", padding="null", bilingual=True),
            LabelColumn("subtask", "task_index", padding="null", bilingual=True),
        )
    ),
    "droid": Layout(tuple(LabelColumn(REPHRASINGS, column) for column in _DROID), sign=_DROID[1]),
}
