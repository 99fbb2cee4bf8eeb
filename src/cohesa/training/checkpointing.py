"""A run's output directory. Every write is atomic, and the checkpoint is written last."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Literal

import torch
from filelock import FileLock, Timeout
from pydantic import BaseModel
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from cohesa.errors import CohesaError
from cohesa.model.files import ModelFiles
from cohesa.systems.migration import migrate_tensor_names
from cohesa.systems.model import TranslationModel
from cohesa.text.files import TEMP_FILE_PREFIX, write_atomically
from cohesa.training.model_init import SCRATCH_FILES
from cohesa.training.recipe import Recipe

RECIPE_FILE, CHECKPOINT_FILE, SNAPSHOT_DIRECTORY, LOCK_FILE = (
    "cohesa-recipe.json",
    "checkpoint.safetensors",
    "snapshots",
    ".lock",
)
CURVES_DIRECTORY = "curves"


class TrainerState(BaseModel):
    format: Literal[1, 2] = 2
    data: list[str]  # digests of the prepared corpora
    step: int = 0
    position: int = 0  # in the sampler
    validations: dict[int, dict[str, float]] = {}  # by step
    finished: bool = False


@contextmanager
def lock_output_directory(directory: Path, recipe: Recipe) -> Iterator[None]:
    """`directory` must be empty, or hold an interrupted run of `recipe`."""
    existing_names = {
        path.name for path in directory.glob("*") if not path.name.startswith(TEMP_FILE_PREFIX)
    } - {LOCK_FILE}
    if directory.is_file() or (existing_names and RECIPE_FILE not in existing_names):
        raise CohesaError(f"{directory} already exists and is not empty. Choose a new directory for --out.")
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise CohesaError(
            f"Another run is training in {directory}. Wait for it, or choose a new directory."
        ) from None
    with lock:
        # A run that stopped before its first checkpoint, as on a data error, has nothing to lose.
        if any(directory.rglob("*.safetensors")):
            _check_same_recipe(directory, recipe)
        else:
            for stage, name in product((".", *recipe.earlier_stages), SCRATCH_FILES):
                (directory / stage / name).unlink(missing_ok=True)
            write_atomically(directory / RECIPE_FILE, recipe.model_dump_json(indent=2).encode())
        for temporary_path in directory.rglob(f"{TEMP_FILE_PREFIX}*"):
            temporary_path.unlink()
        yield


def _check_same_recipe(directory: Path, recipe: Recipe) -> None:
    with ModelFiles(str(directory)).wrap_read_errors(RECIPE_FILE):
        stored_recipe = Recipe.model_validate(json.loads((directory / RECIPE_FILE).read_bytes()))
    if changed := [name for name, value in stored_recipe if value != getattr(recipe, name)]:
        raise CohesaError(
            f"{directory} holds a run with other settings ({', '.join(changed)}). Choose a new directory."
        )


def save_checkpoint(
    directory: Path, model: TranslationModel, optimizer: torch.optim.Optimizer, state: TrainerState
) -> None:
    model.save(directory)
    tensors = {}
    if not state.finished:
        for name, parameter in model.get_saved_parameters().items():
            tensors[name] = parameter.detach()
            tensors |= {f"{name}:{kind}": value for kind, value in optimizer.state.get(parameter, {}).items()}
    write_atomically(directory / CHECKPOINT_FILE, save(tensors, {"progress": state.model_dump_json()}))


def load_checkpoint(
    directory: Path,
    model: TranslationModel,
    optimizer: torch.optim.Optimizer,
    initial_state: TrainerState,
    *,
    uses_links: bool,
) -> TrainerState:
    if not (directory / CHECKPOINT_FILE).exists():
        return initial_state
    with ModelFiles(str(directory)).wrap_read_errors(CHECKPOINT_FILE):
        with safe_open(directory / CHECKPOINT_FILE, "pt") as file:
            state = TrainerState.model_validate_json(file.metadata()["progress"])
        if state.format == 1:
            # With links, format 1's digests covered the linker's source code, and cannot be recomputed.
            state = state.model_copy(
                update={"format": 2, "data": initial_state.data if uses_links else state.data}
            )
        if state.data != initial_state.data:
            raise CohesaError(
                f"{directory} holds a run on data that has changed since. Choose a new directory."
            )
        if not state.finished:
            tensors = _load_tensors(directory / CHECKPOINT_FILE)
            model.load({name: tensor for name, tensor in tensors.items() if ":" not in name})
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            names = {parameter: f"{name}:" for name, parameter in model.get_saved_parameters().items()}
            states = [_filter_by_prefix(names[parameter], tensors) for parameter in parameters]
            optimizer.load_state_dict(
                optimizer.state_dict()
                | {"state": {index: moments for index, moments in enumerate(states) if moments}}
            )
    return state


def save_snapshot(directory: Path, model: TranslationModel, step: int) -> None:
    (directory / SNAPSHOT_DIRECTORY).mkdir(exist_ok=True)
    write_atomically(
        _get_snapshot_path(directory, step),
        save({name: parameter.detach() for name, parameter in model.get_saved_parameters().items()}),
    )


def prune_snapshots(directory: Path, steps: Sequence[int]) -> None:
    for path in set((directory / SNAPSHOT_DIRECTORY).glob("*.safetensors")) - {
        _get_snapshot_path(directory, step) for step in steps
    }:
        path.unlink()


def average_snapshots(directory: Path, steps: Sequence[int]) -> dict[str, Tensor]:
    total = _load_tensors(_get_snapshot_path(directory, steps[0]))
    for step in steps[1:]:
        total = {
            name: total[name] + tensor
            for name, tensor in _load_tensors(_get_snapshot_path(directory, step)).items()
        }
    return {name: tensor / len(steps) for name, tensor in total.items()}


def _load_tensors(path: Path) -> dict[str, Tensor]:
    return migrate_tensor_names(load_file(path))


def _get_snapshot_path(directory: Path, step: int) -> Path:
    return directory / SNAPSHOT_DIRECTORY / f"{step}.safetensors"


def _filter_by_prefix(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name.removeprefix(prefix): tensor.clone()
        for name, tensor in tensors.items()
        if name.startswith(prefix)
    }
