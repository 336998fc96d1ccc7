"""Styles, roles and cameras: from what was typed, or left out, to the names that recipes filter by."""

from collections.abc import Callable, Collection
from difflib import get_close_matches

import pyarrow as pa
import pyarrow.compute as pc

from prebake.core.arrays import Mask, filled
from prebake.core.findings import quoted
from prebake.pipeline.sources.annotations.faults import Faults
from prebake.pipeline.sources.annotations.raw import RawRows, given, only
from prebake.pipeline.sources.annotations.spellings import letters_of
from prebake.recipes.model import ROLES
from prebake.recipes.styles import BUILT_IN_STYLES, CAMERA_STYLES, REPHRASINGS, Styles

_USERS_STYLES = (REPHRASINGS, "interjection")


def are_persistent(style: pa.Array, styles: Styles) -> Mask:
    return _among(style, [name for name, column in styles.items() if column == "persistent"])


def take_no_camera(style: pa.Array) -> Mask:
    return ~given(style) | _among(style, BUILT_IN_STYLES.keys() - CAMERA_STYLES)


def styles_of(batch: RawRows, styles: Styles, faults: Faults) -> pa.Array:
    def explain(name: str) -> tuple[str, str]:
        declared = name if name.isidentifier() and len(name) < 60 else "NAME"
        remedy = f"To add a style, pass --style {declared}=persistent or --style {declared}=event."
        return f"unknown annotation style {quoted(name)}", _suggestion(name, styles) + remedy

    style = _respelt(batch.trimmed("style"), styles, lambda name: [name])
    faults.flag_values(batch, given(style) & ~_among(style, styles), "annotation-unknown-style", style, explain)
    return style


def roles_of(batch: RawRows, faults: Faults) -> pa.Array:
    """A role other than the four usual ones stays as it is written."""
    role, style = _respelt(batch.trimmed("role"), ROLES, lambda name: [name]), batch.field("style")
    message, remedy = "a vqa annotation has no role", "Give a question the role user, and an answer assistant."
    faults.flag(batch, ~given(role) & _among(style, ["vqa"]), "annotation-missing-value", message, remedy)
    return pc.coalesce(role, pc.if_else(_among(style, _USERS_STYLES), "user", "assistant"))


def cameras_of(batch: RawRows, cameras: Collection[str], faults: Faults) -> pa.Array:
    known = f"The dataset's cameras are: {quoted(sorted(cameras), 400)}." if cameras else "The dataset has no cameras."

    def lacking(name: str) -> tuple[str, str]:
        return f"a {name} annotation has no camera", f"Name the one that it is about in a column `camera`. {known}"

    def unknown(name: str) -> tuple[str, str]:
        return f"an annotation names the unknown camera {quoted(name, 120)}", _suggestion(name, cameras) + known

    style, typed = batch.field("style"), batch.trimmed("camera")
    camera = _respelt(typed, cameras, lambda key: [key.split(".", dots)[-1] for dots in range(key.count(".") + 1)])
    needed, barred = _among(style, CAMERA_STYLES), take_no_camera(style)
    if len(cameras) == 1:
        camera = pc.coalesce(camera, only(pa.repeat(*cameras, len(camera)), needed))
    named = given(camera)
    message = "an annotation has a camera, though its style takes none"
    remedy = f"Leave camera empty: of the built-in styles, only {' and '.join(sorted(CAMERA_STYLES))} have one."
    faults.flag(batch, named & barred, "annotation-camera-rule", message, remedy, typed)
    faults.flag_values(batch, ~named & needed, "annotation-camera-rule", style, lacking)
    faults.flag_values(batch, named & ~barred & ~_among(camera, cameras), "annotation-unknown-camera", camera, unknown)
    return camera


def _respelt(values: pa.Array, known: Collection[str], spellings: Callable[[str], list[str]]) -> pa.Array:
    """Each value as the known name that it spells, whatever its case and spaces, if there is just one."""

    def respelt(value: str) -> str:
        fitting = [name for name in known if letters_of(value) in map(letters_of, spellings(name))]
        return fitting[0] if len(fitting) == 1 else value

    encoded = values.dictionary_encode()
    return pa.array(map(respelt, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _among(values: pa.Array, names: Collection[str]) -> Mask:
    return filled(pc.is_in(values, pa.array(list(names), pa.string())), False)


def _suggestion(name: str, known: Collection[str]) -> str:
    alike = get_close_matches(name.lower(), list(known), 1)
    return f"Did you mean {quoted(alike[0], 120)}? " if alike else ""
