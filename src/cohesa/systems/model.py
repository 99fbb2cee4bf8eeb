"""`TranslationModel`: a base Transformer, a system and their trained weights; saving and loading."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

import torch
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveInt
from safetensors.torch import load_file, save
from torch import Tensor, nn

from cohesa.errors import CohesaError
from cohesa.model.checkpoint import (
    build_random_transformer,
    build_transformer,
    find_weight_files,
    load_transformer,
)
from cohesa.model.files import ModelFiles
from cohesa.model.linear import FusedLinear
from cohesa.model.transformer import Stack
from cohesa.model.vocabulary import LanguagePairTokenizer, load_vocabulary
from cohesa.systems.migration import migrate_tensor_names
from cohesa.systems.registry import IMPORT_PATHS_VARIABLE, find_system, get_system
from cohesa.text.files import write_atomically
from cohesa.text.languages import get_base_language

FORMAT = 2
CONFIG_FILE, WEIGHTS_FILE = "cohesa.json", "weights.safetensors"
DEFAULT_SIZE, SIZES, SHIPPED_PAIRS = "base", ("small", "base"), [("en", "de"), ("en", "fr")]
SHIPPED = {
    f"{size}-{target}": Path(__file__).parents[1] / "shipped" / f"{size}-{target}"
    for size in SIZES
    for _, target in SHIPPED_PAIRS
}

Tuning = Literal["adapter", "full", "scratch"]
Options = dict[str, bool | PositiveInt | str]


class ModelConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1, 2] = 2
    base: str  # For a model trained from scratch, its directory, with the architecture and vocabulary.
    revision: str | None = None  # commit hash of a Hugging Face base; None selects its main branch
    tuning: Tuning = "adapter"
    rank: NonNegativeInt = 0  # LoRA rank for the base's attention projections
    system: str = "sentence"
    options: Options = {}
    added_tokens: bool = False
    context: NonNegativeInt = 0
    cues: list[str] = []  # If not empty, only a sentence that contains one of these words gets context.
    choices: list[str] = []  # the words whose logits an `is_logit_bias_only` system biases
    length_penalty: NonNegativeFloat = 1.0
    pairs: list[tuple[str, str]] = []  # empty: all pairs that the base supports

    def supports_pair(self, source: str, target: str) -> bool:
        return not self.pairs or (get_base_language(source), get_base_language(target)) in self.pairs


class TranslationModel(nn.Module):
    suppress_token_ids: Tensor  # padding, language codes and other tokens that are not text

    def __init__(self, config: ModelConfig, *, uninitialized: bool = False) -> None:
        super().__init__()
        files = ModelFiles(config.base, config.revision)
        self.config = config.model_copy(update={"revision": files.resolve_revision()})
        load = build_random_transformer if config.tuning == "scratch" else load_transformer
        self.transformer = build_transformer(files) if uninitialized else load(files)
        self.vocabulary = load_vocabulary(files)
        self.register_buffer("suppress_token_ids", self._find_suppressed(files), persistent=False)
        self.system = get_system(config.system)(self.transformer.architecture, **config.options)
        self.system.set_choice_tokens(self.vocabulary.target.encode_word_forms(config.choices))
        self.transformer.requires_grad_(False)
        if config.tuning != "adapter":
            self.transformer.unfreeze_weights()
        if config.rank:
            self.transformer.add_lora(config.rank)
        self.init_added_tokens()
        self._frozen_names: set[str] = set()

    def _find_suppressed(self, files: ModelFiles) -> Tensor:
        vocabulary, architecture = self.vocabulary, self.transformer.architecture
        if max(vocabulary.source.texts) >= architecture.encoder.vocabulary:
            raise files.build_damage_error("its vocabulary is larger than its embeddings")
        allowed = vocabulary.target.texts.keys() | {vocabulary.end}
        tokens = sorted(set(range(architecture.decoder.vocabulary)) - allowed)
        if self.config.added_tokens and not get_system(self.config.system).needs_separator:
            tokens.append(architecture.target_separator)
        return torch.tensor(tokens, dtype=torch.int64)

    def init_added_tokens(self) -> None:
        if self.config.added_tokens:
            end, start = self.vocabulary.end, self.vocabulary.start
            self.transformer.add_tokens(end, start if self.system.separator_is_start else end)

    def get_pair_tokenizer(self, source: str, target: str) -> LanguagePairTokenizer:
        if not self.config.supports_pair(source, target):
            raise _build_pair_error(self.config.pairs, source, target)
        return self.vocabulary.get_pair_tokenizer(source, target)

    def compute_logits(self, states: Tensor) -> Tensor:
        return self.system.compute_logits(self.transformer, states)

    def get_saved_parameters(self) -> dict[str, nn.Parameter]:
        """The parameters in `weights.safetensors`: trainable ones, and those that `freeze_base` froze."""
        parameters = self.named_parameters()
        return {
            name: value for name, value in parameters if value.requires_grad or name in self._frozen_names
        }

    def freeze_base(self) -> None:
        """Train only the system from now on. The base's fine-tuned parameters are still saved."""
        self._frozen_names = set(self.get_saved_parameters())
        self.transformer.requires_grad_(False)

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, FusedLinear | Stack):
                module.dropout = rate

    def create_frozen_copy(self) -> "TranslationModel":
        return TranslationModel(self.config).load(self.get_saved_parameters()).freeze()

    def load(self, tensors: Mapping[str, Tensor]) -> Self:
        """`tensors` must have exactly the names of the saved parameters."""
        tensors, expected = migrate_tensor_names(tensors), self.get_saved_parameters().keys()
        for problem, names in ("missing", expected - tensors.keys()), ("unknown", tensors.keys() - expected):
            if names:
                raise ValueError(f"{len(names)} {problem} tensors, such as {min(names)}")
        self.load_state_dict(tensors, strict=False)  # The frozen base's weights are not saved.
        return self

    def freeze(self) -> Self:
        self.requires_grad_(False).transformer.merge_adapters()
        return self.eval()

    def save(self, directory: Path) -> None:
        tensors = {name: parameter.detach() for name, parameter in self.get_saved_parameters().items()}
        write_atomically(directory / WEIGHTS_FILE, save(tensors))
        base = "." if self.config.tuning == "scratch" else self.config.base
        config = self.config.model_copy(update={"format": FORMAT, "base": base})
        text = config.model_dump_json(indent=2, exclude_none=True)
        write_atomically(directory / CONFIG_FILE, text.encode() + b"\n")


def _find_directory(name: str) -> Path | None:
    """Return a shipped or trained model's directory, or None for a Hugging Face name or checkpoint."""
    directory = SHIPPED.get(name, Path(name))
    return directory if (directory / CONFIG_FILE).exists() or (directory / WEIGHTS_FILE).exists() else None


def read_config(name: str) -> ModelConfig:
    if not (directory := _find_directory(name)):
        return ModelConfig(base=name)
    files = ModelFiles(str(directory))
    with files.wrap_read_errors(CONFIG_FILE):
        fields = files.read_json(CONFIG_FILE)
        if fields["format"] > FORMAT:
            raise CohesaError(f"The model {name} comes from a newer release of Cohesa. Upgrade Cohesa.")
        if not find_system(fields["system"]):
            raise CohesaError(
                f"The model {name} needs system={fields['system']!r}, which is not installed. "
                f"Upgrade Cohesa, install its package, or list its import path in {IMPORT_PATHS_VARIABLE}."
            )
        return ModelConfig.model_validate(
            fields | {"base": str(directory)} if fields["base"] == "." else fields
        )


def read_weights(name: str) -> dict[str, Tensor]:
    files = ModelFiles(str(SHIPPED.get(name, name)))
    with files.wrap_read_errors(WEIGHTS_FILE):
        return migrate_tensor_names(load_file(files.require_file(WEIGHTS_FILE)))


def get_weights_fingerprint(name: str) -> str:
    """Changes when the weights of a model or of its base are replaced."""
    config, directory = read_config(name), _find_directory(name)
    paths = [ModelFiles(str(directory)).require_file(WEIGHTS_FILE)] if directory else []
    if config.tuning != "scratch":
        base = ModelFiles(config.base, config.revision)
        paths += [base.require_file("config.json"), *find_weight_files(base)]
    return repr([(path.stat().st_size, path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in paths])


def resolve_model_name(name: str | os.PathLike[str] | None, source: str, target: str) -> str:
    """Resolve `name`: None or a size selects the default model for the language pair."""
    if isinstance(name, os.PathLike):
        return str(Path(name).absolute())
    if name in (*SIZES, *SHIPPED) and Path(name, CONFIG_FILE).exists():
        raise CohesaError(f"{name} is both a shipped model and a directory. Write ./{name}, or rename it.")
    if name is not None and name not in SIZES:
        return name
    if (pair := (get_base_language(source), get_base_language(target))) in SHIPPED_PAIRS:
        return f"{name or DEFAULT_SIZE}-{pair[1]}"
    if name:
        raise _build_pair_error(SHIPPED_PAIRS, source, target)
    return "Helsinki-NLP/opus-mt-" + "-".join(pair)


def _build_pair_error(pairs: list[tuple[str, str]], source: str, target: str) -> CohesaError:
    supported = ", ".join(map("-".join, pairs))
    return CohesaError(f"This model translates {supported}, not {source}-{target}. Choose another model.")


def override_decoding(name: str, config: ModelConfig, decoding: str | None) -> ModelConfig:
    is_concat = get_system(config.system).needs_separator
    if decoding not in (None, "prefix") and not (decoding == "window" and is_concat):
        raise CohesaError(f"{name} has no {decoding} decoding. Use prefix, or window with concat or codonmt.")
    if decoding and is_concat:
        return config.model_copy(update={"options": config.options | {"decoding": decoding}})
    return config


def load_model(name: str, config: ModelConfig | None = None) -> TranslationModel:
    """Return the model: frozen, in float32, on the CPU."""
    config = config or read_config(name)
    if not (directory := _find_directory(name)):
        return TranslationModel(config).freeze()
    with ModelFiles(str(directory)).wrap_read_errors(WEIGHTS_FILE):
        return TranslationModel(config).load(read_weights(name)).freeze()
