"""One optimizer step. It depends only on the weights, the step and the sampler's position."""

from collections.abc import Callable
from contextlib import nullcontext
from random import Random
from typing import Any

import numba
import torch
from torch import Tensor

from cohesa.model.kernels import dot
from cohesa.model.quantization import quantize_frozen
from cohesa.systems.model import TranslationModel, read_weights
from cohesa.training import calibration
from cohesa.training.batching import Batch, SampleBatcher
from cohesa.training.distributed import DistributedContext
from cohesa.training.drafting import Drafter
from cohesa.training.logit_bias_loss import LogitBiasLoss
from cohesa.training.loss import Loss
from cohesa.training.packed_loss import PackedLoss
from cohesa.training.packing import Packer
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import InfiniteSampler

METRICS = ("loss", "mask_loss", "gradient")
GATE_LR_MULTIPLIER = 30.0  # Gate logits need updates of about 1, weights of 0.01.
MODULE_LR_MULTIPLIER = 0.3  # A full-rank module changes the output more in a step than LoRA does.
WARM_UP_RATIO = 0.05  # of all steps, unless the recipe sets warm_up


def compute_learning_rate(recipe: Recipe, step: int) -> float:
    """Steps count from 1."""
    warm_up = recipe.warm_up or max(1, WARM_UP_RATIO * recipe.steps)
    decay = 1 - (step - 1) / recipe.steps if recipe.schedule == "linear" else (warm_up / step) ** 0.5
    return recipe.learning_rate * min(step / warm_up, decay)


class Trainer:
    def __init__(
        self,
        model: TranslationModel,
        recipe: Recipe,
        distributed_context: DistributedContext,
        sampler: InfiniteSampler,
    ) -> None:
        self.recipe, self.distributed_context, self.sampler = recipe, distributed_context, sampler
        supports_bfloat16 = distributed_context.device.type == "cuda" and torch.cuda.is_bf16_supported(
            including_emulation=False
        )
        self.mixed_precision = supports_bfloat16 if recipe.mixed_precision is None else recipe.mixed_precision
        self.drafter = (
            Drafter(model, recipe, distributed_context.device) if model.system.needs_draft else None
        )
        self.loss: Loss | LogitBiasLoss | PackedLoss
        self.build_batch: Callable[[int, int], Batch]  # from the sampler's position and the step
        if recipe.pack_length:
            self.loss, self.build_batch = (
                PackedLoss(model, recipe),
                Packer(sampler, recipe, model, distributed_context),
            )
            if distributed_context.device.type == "cuda":
                with self._autocast():
                    self.loss.capture(self.build_batch(0, 1).parts[0])
        else:
            self.loss = (LogitBiasLoss if model.system.is_logit_bias_only else Loss)(
                model, recipe, distributed_context.device
            )
            self.build_batch = SampleBatcher(
                sampler, recipe, distributed_context, self.loss.count_tokens, self.drafter
            )
        self.distributed_loss: Any = distributed_context.wrap_module(self.loss)
        self.parameters = {
            name: parameter
            for name, parameter in model.get_saved_parameters().items()
            if parameter.requires_grad
        }
        by_multiplier: dict[float, list[torch.nn.Parameter]] = {}
        gates = set(model.system.get_gate_parameters())
        modules = set(model.system.parameters()) if model.system.identity else set()
        for parameter in self.parameters.values():
            lr_multiplier = (
                GATE_LR_MULTIPLIER
                if parameter in gates
                else MODULE_LR_MULTIPLIER
                if parameter in modules
                else 1.0
            )
            by_multiplier.setdefault(lr_multiplier, []).append(parameter)
        groups = [
            {"params": parameters, "lr_multiplier": lr_multiplier}
            for lr_multiplier, parameters in by_multiplier.items()
        ]
        # Some gradients are only rounding noise, which a smaller epsilon would amplify to full steps.
        self.optimizer = torch.optim.Adam(groups, betas=(0.9, recipe.beta2), eps=1e-6, fused=True)
        uses_int8 = (
            recipe.int8
            and dot.SUPPORTED
            and distributed_context.device.type == "cpu"
            and not self.mixed_precision
        )
        if uses_int8 and isinstance(self.loss, Loss):
            numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
            quantize_frozen(self.loss)

    def calibrate_norms(self) -> None:
        samples = [self.sampler[position] for position in range(calibration.CALIBRATION_SAMPLE_COUNT)]
        samples = self.drafter(samples, 0) if self.drafter else samples
        trained_names = read_weights(str(self.recipe.init)) if self.recipe.init else {}
        calibration.calibrate_norms(self.loss.model, [sample.example for sample in samples], trained_names)

    def step(self, step: int, batch: Batch) -> Tensor:
        """Returns `METRICS` on the device, so that the host need not wait for the step."""
        recipe, distributed_context = self.recipe, self.distributed_context
        torch.manual_seed(Random(f"{recipe.seed} {step} {distributed_context.rank}").getrandbits(63))
        totals = torch.zeros(2, device=distributed_context.device)
        # A CUDA graph reuses its gradient buffers, so an accumulating `.grad` must not alias them.
        self._zero_gradients(keep_buffers=bool(recipe.pack_length) and len(batch.parts) > 1)
        for part in batch.parts:
            is_last = part is batch.parts[-1]
            with (
                self.distributed_loss.no_sync()
                if distributed_context.world_size > 1 and not is_last
                else nullcontext()
            ):
                with self._autocast():
                    translation_loss, mask_loss = self.distributed_loss(part, step)
                # Gradients are averaged over the ranks.
                (
                    (translation_loss + recipe.mask_weight * mask_loss)
                    * distributed_context.world_size
                    / batch.token_count
                ).backward()
            totals += torch.stack([translation_loss, mask_loss]).detach() / batch.token_count
        norm = torch.nn.utils.clip_grad_norm_(self.parameters.values(), recipe.clip or torch.inf)
        for group in self.optimizer.param_groups:
            group["lr"] = compute_learning_rate(recipe, step) * group["lr_multiplier"]
        self.optimizer.step()
        return torch.cat([distributed_context.sum_over_ranks(totals), norm[None]])

    def _zero_gradients(self, *, keep_buffers: bool) -> None:
        for parameter in self.parameters.values():
            parameter.grad = torch.zeros_like(parameter) if keep_buffers else None

    def _autocast(self) -> torch.autocast:
        # Graph capture does not allow the cache of cast weights.
        cache_enabled = not self.recipe.pack_length
        return torch.autocast(
            self.distributed_context.device.type, torch.bfloat16, self.mixed_precision, cache_enabled
        )
