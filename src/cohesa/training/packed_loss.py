"""L_NLL and L_mask on packed rows. Shapes are static, so on a GPU the pass is compiled into a CUDA graph."""

import gc
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cohesa.model.transformer import Layer, Stack, Transformer
from cohesa.systems.model import TranslationModel
from cohesa.training.focusing import build_focus_mask
from cohesa.training.packing import PackedPart, PackedRows
from cohesa.training.recipe import Recipe

BARRED = -30_000.0  # Finite, because a padding query may have no key at all.
VOCABULARY_MULTIPLE = 64  # Tensor cores are slow on unaligned matrices.


class PackedAttention(NamedTuple):
    """The `LayerAttention` of packed rows. A bias is [rows, 1, queries, keys]."""

    layer: Layer
    heads: int
    bias: Tensor
    source_bias: Tensor | None = None
    source_states: Tensor | None = None

    def attend_self(self, queries: Tensor, table: Tensor) -> Tensor:
        return self._attend(queries, table, self.bias)

    def after_self_attention(self, states: Tensor) -> Tensor:
        return states

    def attend_source(self, queries: Tensor) -> Tensor:
        assert self.source_bias is not None
        return self._attend(queries, self.layer.cross_kv_proj(self.source_states), self.source_bias)

    def _attend(self, queries: Tensor, table: Tensor, bias: Tensor) -> Tensor:
        row_count, _, length, _ = bias.shape
        heads = [
            part.view(row_count, length, self.heads, -1).transpose(1, 2)
            for part in (queries, *table.chunk(2, 1))
        ]
        mixed = functional.scaled_dot_product_attention(heads[0], heads[1], heads[2], bias)
        return mixed.transpose(1, 2).reshape(queries.shape)


class PackedLoss(nn.Module):
    def __init__(self, model: TranslationModel, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.recipe = model, recipe
        self.translation_loss = _TranslationLoss(model, recipe)

    def capture(self, example: PackedPart) -> None:
        """Compiles the layers, and records the forward and backward pass as CUDA graphs."""
        gc.collect()  # An earlier stage's graphs are in a reference cycle, and hold gigabytes.
        self.translation_loss.compile_regions()
        inputs = tuple(tensor.clone() for tensor in self._build_inputs(example))
        torch.cuda.make_graphed_callables(self.translation_loss, inputs, allow_unused_input=True)

    def forward(self, part: PackedPart, step: int) -> tuple[Tensor, Tensor]:
        translation_loss, states = self.translation_loss(*self._build_inputs(part))
        offsets, tokens = part.masked  # Their number varies, so this term stays outside the graph.
        if not len(tokens):
            return translation_loss, translation_loss.new_zeros(())
        logits = _project(states.index_select(0, offsets), self.model.transformer.encoder.embedding)
        smoothing = self.recipe.label_smoothing
        return translation_loss, functional.cross_entropy(
            logits, tokens, reduction="sum", label_smoothing=smoothing
        )

    def _build_inputs(self, part: PackedPart) -> tuple[Tensor, Tensor, Tensor]:
        is_current = PackedRows(*part.rows).source_is_current.bool()
        barred = build_focus_mask(is_current, part.links, symmetric=self.recipe.symmetric_focus)
        return part.rows, barred, part.is_focused


class _TranslationLoss(nn.Module):
    is_text: Tensor  # [vocabulary and separator]

    def __init__(self, model: TranslationModel, recipe: Recipe) -> None:
        super().__init__()
        self.transformer, self.recipe = model.transformer, recipe
        is_text = torch.zeros(model.transformer.architecture.target_separator + 1, dtype=torch.bool)
        is_text[list(model.vocabulary.target.texts)] = True
        self.register_buffer("is_text", is_text.to(model.suppress_token_ids.device), persistent=False)
        self.run_layer: Callable[..., Any] = Layer.forward
        self.predict_tokens: Callable[..., Any] = _predict_tokens
        self.compute_token_losses: Callable[..., Any] = _compute_token_losses

    def compile_regions(self) -> None:
        """The layers of a stack share one compilation, which takes a fraction of the whole model's time."""
        self.run_layer = torch.compile(Layer.forward, dynamic=False)
        self.predict_tokens = torch.compile(_predict_tokens, dynamic=False)
        self.compute_token_losses = torch.compile(_compute_token_losses, dynamic=False)

    def forward(self, fields: Tensor, barred: Tensor, is_focused: Tensor) -> tuple[Tensor, Tensor]:
        """L_NLL, and the encoder's last states [rows * pack_length, width]."""
        rows, transformer, recipe = PackedRows(*fields), self.transformer, self.recipe
        sources, targets = rows.source_segments, rows.target_segments
        visible = sources[:, :, None] == sources[:, None, :]
        plain_bias, focused_bias = _build_bias(visible), _build_bias(visible & ~barred)
        biases = [torch.where(flag, focused_bias, plain_bias) for flag in is_focused]
        encoded = self._run_stack(transformer.encoder, rows.source, rows.source_positions, biases)

        causal_bias = _build_bias((targets[:, :, None] == targets[:, None, :]).tril())
        source_bias = _build_bias(targets[:, :, None] == sources[:, None, :])

        def decode(tokens: Tensor) -> Tensor:
            biases = [causal_bias] * len(transformer.decoder.layers)
            return self._run_stack(
                transformer.decoder, tokens, rows.target_positions, biases, source_bias, encoded
            )

        tokens = rows.target
        if recipe.mixing_decay:
            with torch.no_grad():
                predicted = self.predict_tokens(transformer, decode(tokens), recipe.mixing_samples)
            predicted = predicted.view_as(tokens).roll(1, 1)
            replaced = rows.is_mixed.bool() & self.is_text[tokens] & self.is_text[predicted]
            tokens = torch.where(replaced, predicted, tokens)
        losses = self.compute_token_losses(
            transformer, decode(tokens), rows.labels.flatten(), recipe.label_smoothing
        )
        weights = (targets > 0) * (
            recipe.context_weight + (1 - recipe.context_weight) * rows.target_is_current
        )
        return (losses * weights.flatten()).sum(), encoded

    def _run_stack(
        self, stack: Stack, tokens: Tensor, positions: Tensor, biases: list[Tensor], *source: Tensor
    ) -> Tensor:
        states = stack.embed(tokens.flatten()) + functional.embedding(positions.flatten(), stack.positions)
        states = functional.dropout(states, stack.dropout, stack.training)
        for layer, bias in zip(stack.layers, biases):
            assert isinstance(layer, Layer)
            states = self.run_layer(layer, states, PackedAttention(layer, stack.shape.heads, bias, *source))
        return stack.norm(states) if stack.norm else states


def _build_bias(visible: Tensor) -> Tensor:
    device = visible.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
    return (~visible[:, None]).to(dtype) * BARRED


def _project(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Float32 logits, through a weight that is padded to `VOCABULARY_MULTIPLE` rows."""
    size, padding = len(weight), -len(weight) % VOCABULARY_MULTIPLE
    logits = functional.linear(states, functional.pad(weight, (0, 0, 0, padding)))[:, :size].float()
    return logits if bias is None else logits + bias


def _compute_logits(transformer: Transformer, states: Tensor) -> Tensor:
    """Equals `transformer.logits`, but concatenates the weights and not the much larger logits."""
    outputs = [linear for linear in (transformer.output, transformer.separator) if linear]
    weight = torch.cat([linear.weight for linear in outputs])
    return _project(states, weight, torch.cat([linear.bias for linear in outputs if linear.bias is not None]))


def _predict_tokens(transformer: Transformer, states: Tensor, sample: bool) -> Tensor:
    logits = _compute_logits(transformer, states)
    return (logits - torch.empty_like(logits).exponential_().log() if sample else logits).argmax(1)


def _compute_token_losses(
    transformer: Transformer, states: Tensor, labels: Tensor, smoothing: float
) -> Tensor:
    logits = _compute_logits(transformer, states)
    return functional.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
