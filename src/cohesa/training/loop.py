"""The training loop. A second run on the same directory resumes from its last checkpoint."""

import logging
import math
from collections import deque
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import torch
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from cohesa.training import checkpointing
from cohesa.training.checkpointing import CURVES_DIRECTORY, TrainerState
from cohesa.training.distributed import DistributedContext
from cohesa.training.metrics import MetricsLog
from cohesa.training.model_init import initialize_model
from cohesa.training.preparation import open_corpus
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import InfiniteSampler
from cohesa.training.trainer import Trainer
from cohesa.training.validation import Validation

log = logging.getLogger(__name__)


def train(recipe: Recipe, directory: Path, device: torch.device) -> None:
    with ExitStack() as stack:
        distributed_context = stack.enter_context(closing(DistributedContext(device)))
        stack.enter_context(logging_redirect_tqdm())
        if distributed_context.is_leader:
            stack.enter_context(checkpointing.lock_output_directory(directory, recipe))
        else:
            logging.getLogger("cohesa").setLevel(logging.ERROR)
        if recipe.earlier_stages:
            for data in recipe.train + recipe.dev:  # Raises data errors before the first stage.
                deque(open_corpus(data), maxlen=0)
        overrides: dict[str, Path] = {}
        for name, stage in recipe.earlier_stages.items():
            stage_directory = directory.absolute() / name
            distributed_context.run_on_leader(partial(stage_directory.mkdir, exist_ok=True))
            Stage(stage.model_copy(update=overrides), stage_directory, distributed_context).run()
            overrides = {"init": stage_directory}
        Stage(recipe.model_copy(update=overrides), directory, distributed_context).run()


class Stage:
    def __init__(self, recipe: Recipe, directory: Path, distributed_context: DistributedContext) -> None:
        self.recipe, self.directory, self.distributed_context = recipe, directory, distributed_context
        with distributed_context.run_leader_first():
            self.model = initialize_model(recipe, directory).to(distributed_context.device)
            self.sampler = InfiniteSampler(recipe, self.model)
            self.validate = Validation(recipe, self.model, distributed_context.device)
        self.trainer = Trainer(self.model, recipe, distributed_context, self.sampler)
        if self.model.system.identity:
            self.trainer.calibrate_norms()
        initial_state = TrainerState(data=[corpus.directory.name for corpus in self.sampler.corpora])
        self.state = checkpointing.load_checkpoint(
            directory, self.model, self.trainer.optimizer, initial_state, uses_links=recipe.uses_links
        )

    def run(self) -> None:
        state, is_leader = self.state, self.distributed_context.is_leader
        if state.finished:
            log.info("%s is already trained, and stays as it is.", self.directory)
            return
        parameter_count = sum(parameter.numel() for parameter in self.trainer.parameters.values())
        message = "Training %s from step %d: %s parameters, %s samples an epoch."
        log.info(
            message, self.recipe.system, state.step, f"{parameter_count:,}", f"{self.sampler.epoch_size:,}"
        )
        with ExitStack() as stack:
            disable_bar = None if is_leader else True  # None: shown on terminals only
            bar = stack.enter_context(tqdm(initial=state.step, total=self.recipe.steps, disable=disable_bar))
            curves = self.directory / CURVES_DIRECTORY if is_leader else None
            metrics = stack.enter_context(closing(MetricsLog(self.recipe, curves, state.step + 1)))
            while not state.finished:
                self._run_step(metrics)
                bar.update()

    def _run_step(self, metrics: MetricsLog) -> None:
        recipe, state = self.recipe, self.state
        previous_epoch = state.position // self.sampler.epoch_size
        state.step += 1
        batch = self.trainer.build_batch(state.position, state.step)
        state.position += batch.sample_count
        metrics.add_step(state.step, self.trainer.step(state.step, batch), batch.token_count)
        epoch = state.position // self.sampler.epoch_size
        is_last_step = state.step == recipe.steps or epoch >= (recipe.epochs or math.inf)
        if recipe.validate_every == "epoch":
            validates = is_last_step or epoch > previous_epoch
        else:
            validates = is_last_step or state.step % recipe.validate_every == 0
        if not validates and state.step % recipe.save_every:
            return
        with metrics.report(state.step) as scores:
            if validates:
                state.validations[state.step] = self.distributed_context.run_on_leader(self.validate)
                scores |= state.validations[state.step]
                state.finished = is_last_step or should_stop_early(recipe, state.validations)
            if self.distributed_context.is_leader:
                self._save_checkpoint()

    def _save_checkpoint(self) -> None:
        state = self.state
        selected_steps = select_snapshot_steps(self.recipe, state.validations)
        if state.step in selected_steps:
            checkpointing.save_snapshot(self.directory, self.model, state.step)
        if state.finished:
            log.info(
                "The model has the weights of step %s.", ", averaged with ".join(map(str, selected_steps))
            )
            self.model.load(checkpointing.average_snapshots(self.directory, selected_steps))
        checkpointing.save_checkpoint(self.directory, self.model, self.trainer.optimizer, state)
        checkpointing.prune_snapshots(self.directory, [] if state.finished else selected_steps)


def _find_best_step(recipe: Recipe, validations: dict[int, dict[str, float]]) -> int:
    sign = 1 if recipe.judge_by == "bleu" else -1
    return max(validations, key=lambda step: sign * validations[step][recipe.judge_by])


def should_stop_early(recipe: Recipe, validations: dict[int, dict[str, float]]) -> bool:
    patience = recipe.patience
    return patience is not None and _find_best_step(recipe, validations) not in list(validations)[-patience:]


def select_snapshot_steps(recipe: Recipe, validations: dict[int, dict[str, float]]) -> list[int]:
    """The steps whose snapshots would be averaged if training ended now."""
    if recipe.patience and recipe.average == 1 and validations:
        return [_find_best_step(recipe, validations)]
    return list(validations)[-recipe.average :]
