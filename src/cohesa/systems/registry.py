"""Finds a system by the name that a recipe or a model directory gives it.

Only the user chooses code to import: in a recipe, in the environment, or by installing a package.
"""

import os
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name

from cohesa.errors import CohesaError, summarize_error
from cohesa.systems import SYSTEMS
from cohesa.systems.base import System

ENTRY_POINT_GROUP, IMPORT_PATHS_VARIABLE = "cohesa.systems", "COHESA_SYSTEMS"

_imported_systems: dict[str, type[System]] = {}


def import_system(import_path: str) -> type[System]:
    """Imports `module:Class`, and registers it under that name."""
    try:
        system = resolve_name(import_path)
    except (ImportError, AttributeError, ValueError) as error:
        raise CohesaError(
            f"Cannot import system={import_path!r}: {summarize_error(error)}. Check the path."
        ) from error
    if not (isinstance(system, type) and issubclass(system, System)):
        raise CohesaError(f"system={import_path!r} is not a subclass of cohesa.systems.base.System.")
    _imported_systems[import_path] = system
    return system


def find_system(name: str) -> type[System] | None:
    if system := SYSTEMS.get(name) or _imported_systems.get(name):
        return system
    if name in os.environ.get(IMPORT_PATHS_VARIABLE, "").split(","):
        return import_system(name)
    import_path = _read_entry_points().get(name)
    return import_system(import_path) if import_path else None


def get_system(name: str) -> type[System]:
    if system := find_system(name):
        return system
    raise CohesaError(
        f"Unknown system {name!r}. Use an import path `module:Class`, or one of: {', '.join(SYSTEMS)}."
    )


@cache
def _read_entry_points() -> dict[str, str]:
    """Each installed system's import path, by its name and by that path."""
    return {
        key: entry.value
        for entry in entry_points(group=ENTRY_POINT_GROUP)
        for key in (entry.name, entry.value)
    }
