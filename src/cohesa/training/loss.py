"""L = L_NLL + λ · L_mask, summed over a batch. It serves every system."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.model.hooks import Hooks
from cohesa.model.kernels.attention_metadata import IntArray, flatten
from cohesa.systems.model import TranslationModel
from cohesa.training.distillation import DistillationLabels
from cohesa.training.focusing import FocusHooks, build_sample_focus_mask, draw_focused_layers
from cohesa.training.masking import mask_window
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import Sample
from cohesa.training.scheduled_sampling import mix_predictions


class Loss(nn.Module):
    def __init__(self, model: TranslationModel, recipe: Recipe, device: torch.device) -> None:
        super().__init__()
        self.model, self.recipe = model, recipe
        self.labels = DistillationLabels(recipe, device) if recipe.listed_words else None

    def count_tokens(self, sample: Sample) -> int:
        """The labelled target tokens of `sample`, including concatenated context."""
        window, target = sample.example
        return len(self.model.system.build_input(window).start) - len(window.start) + len(target)

    def forward(self, samples: Sequence[Sample], step: int) -> tuple[Tensor, Tensor]:
        """L_NLL and L_mask"""
        model, recipe = self.model, self.recipe
        mask_token = model.transformer.architecture.mask
        sources = [model.system.build_input(sample.example.window).source for sample in samples]
        barred = [
            build_sample_focus_mask(sample, len(source), symmetric=recipe.symmetric_focus)
            for sample, source in zip(samples, sources)
        ]
        examples = [
            Example(mask_window(sample, recipe, mask_token), sample.example.target) for sample in samples
        ]
        focus_hooks = []

        def wrap_hooks(hooks: Hooks) -> Hooks:
            focus_hooks.append(
                FocusHooks(
                    hooks, barred, draw_focused_layers(recipe, step, model.transformer.encoder.shape.layers)
                )
            )
            return focus_hooks[0]

        forced_pass = TeacherForcedPass(model, examples, wrap_hooks)
        runs = (
            mix_predictions(model, forced_pass, samples, recipe)
            if recipe.mixing_decay
            else forced_pass.sequences
        )
        states = model.transformer.decode(runs, forced_pass.cache, forced_pass.hooks)
        (masked,) = (
            flatten(model.system.build_input(example.window).source for example in examples) == mask_token
        ).nonzero()
        translation_loss = self._compute_sentence_loss(
            states[forced_pass.rows], samples
        ) + self._compute_context_loss(states, forced_pass, samples)
        return translation_loss, self._compute_mask_loss(
            focus_hooks[0].states[masked], flatten(sources)[masked]
        )

    def _compute_sentence_loss(self, states: Tensor, samples: Sequence[Sample]) -> Tensor:
        logits = self.model.transformer.compute_logits(states)
        if not self.labels:
            return self._compute_cross_entropy(logits, flatten(sample.example.target for sample in samples))
        soft_labels = self.labels(samples)
        return functional.kl_div(
            logits.float().log_softmax(1)[:, : soft_labels.shape[1]], soft_labels, reduction="sum"
        )

    def _compute_context_loss(
        self, states: Tensor, forced_pass: TeacherForcedPass, samples: Sequence[Sample]
    ) -> Tensor | float:
        """L_NLL of the target context, for systems that prepend it."""
        rows, offset = [], 0
        for run, ((window, target), *_) in zip(forced_pass.sequences, samples):
            rows.append(range(offset + len(window.start) - 1, offset + run.new_count - len(target)))
            offset += run.new_count
        predicting_rows = flatten(rows)
        if not self.recipe.context_weight or not len(predicting_rows):
            return 0.0
        labels = flatten(run.tokens for run in forced_pass.sequences)[predicting_rows + 1]
        return self.recipe.context_weight * self._compute_cross_entropy(
            self.model.transformer.compute_logits(states[predicting_rows]), labels
        )

    def _compute_mask_loss(self, states: Tensor, tokens: IntArray) -> Tensor:
        transformer = self.model.transformer
        if not len(tokens):
            return states.new_zeros(())
        logits = functional.linear(
            states * transformer.architecture.output_scale, transformer.encoder.embedding
        )
        return self._compute_cross_entropy(logits, tokens)

    def _compute_cross_entropy(self, logits: Tensor, tokens: IntArray) -> Tensor:
        labels, smoothing = torch.from_numpy(tokens).to(logits.device), self.recipe.label_smoothing
        return functional.cross_entropy(logits.float(), labels, reduction="sum", label_smoothing=smoothing)
