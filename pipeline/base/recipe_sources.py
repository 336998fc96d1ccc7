"""What `--recipe` stands for: a built-in recipe, a file, a policy's checkpoint, or a policy's name."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from prebake.core.errors import RecipeError, StorageError
from prebake.core.findings import quoted
from prebake.core.storage import Location
from prebake.pipeline.base.streams import is_stream
from prebake.recipes import InvalidRecipe, Recipe, Styles, built_in_recipes, built_in_text, parse_recipe
from prebake.recipes.errors import unknown
from prebake.recipes.writer import to_yaml

PIPE = "(a pipe)"  # recorded as the location of a recipe that cannot be read a second time
_NAME = re.compile(r"[\w-]+")
_CONFIGS = ("config.json", "pretrained_model/config.json", "checkpoints/last/pretrained_model/config.json")
_MAX_CONFIG_BYTES = 2**25


class RecipeSource(NamedTuple):
    text: bytes | str
    origin: str  # what messages call it
    location: str  # where to find it again


def load_recipe(recipe: str | os.PathLike[str] | Location, styles: Styles) -> tuple[Recipe, str]:
    """The recipe, and the location to record for `reload_recipe`."""
    source = find_recipe(recipe)
    with as_recipe_error():
        return parse_recipe(source.text, source.origin, styles), source.location


def reload_recipe(location: str, styles: Styles) -> Recipe:
    """What a recorded location holds now. Raises `StorageError` if it is out of reach, and else `RecipeError`."""
    if _NAME.fullmatch(location):
        source = _named(location)
    elif location == PIPE or is_stream(Location.of(location)):
        raise StorageError("it came from a pipe, which cannot be read again")
    else:
        source = _read(Location.of(location), location)
    with as_recipe_error():
        return parse_recipe(source.text, source.origin, styles)


def find_recipe(recipe: str | os.PathLike[str] | Location) -> RecipeSource:
    """The text that `--recipe` stands for, not yet parsed."""
    location = Location.of(recipe)
    if isinstance(recipe, str) and _is_name(recipe, location):
        try:
            return _named(recipe)
        except StorageError as error:
            raise RecipeError(f"{unknown('built-in recipe', recipe, built_in_recipes())} Also, {error}.") from None
    shown = os.fspath(recipe) if location.is_local and not isinstance(recipe, Location) else str(location)
    try:
        if config := _config_within(location):
            return _read(location / config, f"{shown.rstrip('/')}/{config}")
        return _read(location, shown)
    except StorageError as error:
        choices = f"a recipe file, a policy's checkpoint, or one of: {', '.join(built_in_recipes())}"
        raise RecipeError(f"{error}. Give {choices}.") from None


@contextmanager
def as_recipe_error() -> Iterator[None]:
    try:
        yield
    except InvalidRecipe as error:
        raise RecipeError(str(error)) from None


def _is_name(recipe: str, location: Location) -> bool:
    if recipe in built_in_recipes():
        return True
    # A folder that is no checkpoint, such as `eo1` for the samples of that policy, does not hide the name.
    return bool(_NAME.fullmatch(recipe)) and not (
        _config_within(location) if location.is_folder() else location.exists()
    )


def _named(name: str) -> RecipeSource:
    if name in built_in_recipes():
        return RecipeSource(built_in_text(name), name, name)
    from prebake.training.lerobot_internals import default_recipes

    try:
        recipes = default_recipes()
    except ImportError as error:
        raise StorageError(f"a policy's recipe is found by name only where LeRobot is installed ({error})") from None
    choices = [*built_in_recipes(), *(policy for policy, recipe in recipes.items() if recipe)]
    if name not in recipes:
        raise RecipeError(unknown("built-in recipe or policy", name, choices))
    if not recipes[name]:
        raise RecipeError(f"the policy {quoted(name)} has no recipe. Choose from: {', '.join(choices)}.")
    return _of_policy(recipes[name], name, name)


def _config_within(place: Location) -> str | None:
    """A web server cannot be asked what is a folder, so any URL that is not named like a file may be one."""
    if not place.is_folder() if place.is_local else place.name.lower().endswith((".yaml", ".yml", ".json")):
        return None
    return next((name for name in _CONFIGS if (place / name).exists()), None)


def _read(file: Location, shown: str) -> RecipeSource:
    location = PIPE if is_stream(file) else str(file)
    if file.is_local and file.is_folder():
        raise StorageError(f"{shown} is a folder, and no checkpoint: it has no {' or '.join(_CONFIGS[:2])}")
    with file.open() as stream, file.access("read"):
        data = stream.read(_MAX_CONFIG_BYTES)
    try:
        config = json.loads(data)
    except (ValueError, RecursionError) as error:
        if file.name.endswith("config.json"):
            raise RecipeError(f"{shown} is not valid JSON ({error}). Mend it, or download it again.") from None
        return RecipeSource(data, shown, location)
    if not isinstance(config, dict) or config.keys() & {"messages", "blend"}:
        return RecipeSource(data, shown, location)
    policy = config["policy"] if isinstance(config.get("policy"), dict) else config  # as in train_config.json
    if policy.get("recipe"):
        return _of_policy(policy["recipe"], shown, location)
    if policy.keys() & {"type", "recipe"} or file.name.endswith("config.json"):
        kind = f" (its policy is {quoted(policy['type'])})" if "type" in policy else ""
        raise RecipeError(f"{shown} has no recipe{kind}. Give a language policy's checkpoint, or a recipe file.")
    return RecipeSource(data, shown, location)


def _of_policy(recipe: object, shown: str, location: str) -> RecipeSource:
    try:
        return RecipeSource(to_yaml(recipe), f"the recipe of {shown} as `prebake recipes` prints it", location)
    except RecursionError:
        raise RecipeError(f"the recipe of {shown} is nested too deeply to be one") from None
