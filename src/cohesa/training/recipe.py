"""Everything that a training run depends on. docs/training.md describes the fields."""

import os
import re
import tomllib
from itertools import chain, product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from cohesa.errors import CohesaError
from cohesa.systems.model import Options, Tuning
from cohesa.systems.registry import get_system, import_system
from cohesa.text.files import decode_text, read_bytes
from cohesa.text.languages import normalize_language_code

Ratio = Annotated[float, Field(ge=0, le=1)]
Language = Annotated[str, AfterValidator(normalize_language_code)]

SENTENCE_STAGE = "sentence-stage"
PACKED_SYSTEMS = ("sentence", "concat", "codonmt")
PATH_FIELDS = {"path", "target_path", "index", "chains", "wordnet", "init"}
TUNING_DEFAULTS: dict[str, dict[str, Any]] = {
    "adapter": {"rank": 8, "learning_rate": 1e-3},
    "full": {"learning_rate": 1e-4, "dropout": 0.1, "label_smoothing": 0.1},
    "scratch": {"learning_rate": 5e-4, "dropout": 0.1, "label_smoothing": 0.1},
}
SENTENCE_STAGE_FIELDS = {
    "system": "sentence",
    "freeze_base": False,
    "mask_ratio": 0,
    "focus_threshold": 1,
    "mixing_decay": 0,
}


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, serialize_by_alias=True)


class CorpusConfig(StrictModel):
    path: Path
    source: Language = Field(alias="from")
    target: Language = Field(alias="to")
    weight: PositiveFloat = 1.0
    target_path: Path | None = None
    index: Path | None = None
    chains: Path | None = None
    choices: list[list[str]] = []  # besides the recipe's


class ShapeConfig(StrictModel):
    """The architecture of a model from scratch. The default is Transformer-base."""

    layers: PositiveInt = 6
    width: PositiveInt = 512
    heads: PositiveInt = 8
    feed_forward: PositiveInt = 2048
    vocabulary: PositiveInt = 30_000
    pieces: Literal["bpe", "word"] = "bpe"
    norm_first: bool = False

    @model_validator(mode="after")
    def _check_head_count(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError("width must be a multiple of twice the heads")
        return self


class Recipe(StrictModel):
    system: str = "carried"
    options: Options = {}
    context: Annotated[int, Field(ge=0, le=32)] = 3
    base: str = "google-t5/t5-small"
    tuning: Tuning = "adapter"
    rank: NonNegativeInt = 0
    shape: ShapeConfig = ShapeConfig()
    init: Path | None = None
    freeze_base: bool = False
    length_penalty: NonNegativeFloat = 1.0

    train: list[CorpusConfig] = Field(min_length=1)
    dev: list[CorpusConfig] = []
    longest: PositiveInt | None = None
    context_words: list[str] = ["it", "its", "they", "them", "their"]
    cued: bool = False
    context_boost: Annotated[float, Field(ge=1)] = 1.0

    label_smoothing: Ratio = 0.0
    context_weight: NonNegativeFloat = 1.0
    choices: list[list[str]] = []
    links: list[Literal["lexical", "grammatical"]] = ["lexical", "grammatical"]
    wordnet: Path | None = None
    wordnet_depth: NonNegativeInt = 1
    mask_ratio: Ratio = 0.0  # r
    mask_weight: NonNegativeFloat = 0.5  # λ
    mask_all_devices: bool = False
    mask_context: bool = False
    focus_threshold: Ratio = 1.0  # P_m
    symmetric_focus: bool = False
    mixing_decay: NonNegativeFloat = 0.0  # μ
    mixing_samples: bool = False
    noisy_drafts: bool = False

    steps: PositiveInt = 1000
    epochs: PositiveInt | None = None
    batch_tokens: PositiveInt = 1024
    batch_sentences: PositiveInt | None = None
    pack_length: Annotated[int, Field(ge=8, le=512, multiple_of=8)] | None = None
    accumulate: PositiveInt = 1
    learning_rate: PositiveFloat
    schedule: Literal["linear", "inverse-sqrt"] = "linear"
    warm_up: PositiveInt | None = None
    beta2: Annotated[float, Field(ge=0, lt=1)] = 0.98
    clip: NonNegativeFloat = 1.0
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    mixed_precision: bool | None = None
    int8: bool = True
    seed: NonNegativeInt = 0

    save_every: PositiveInt = 50
    validate_every: PositiveInt | Literal["epoch"] = 500
    dev_sentences: PositiveInt = 300
    judge_by: Literal["bleu", "loss"] = "bleu"
    patience: PositiveInt | None = None
    average: PositiveInt = 1
    sentence_stage: "Recipe | None" = None
    stages: "list[Recipe]" = []

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, user_fields: dict[str, Any]) -> dict[str, Any]:
        """The defaults that depend on other fields."""
        name, tuning = user_fields.get("system", "carried"), user_fields.get("tuning", "adapter")
        system = get_system(str(name))
        fields = TUNING_DEFAULTS.get(str(tuning), {}) | system.recipe_defaults | user_fields
        if not system.uses_context:
            fields["context"] = 0
        if tuning != "scratch" and isinstance(options := fields.get("options", {}), dict):
            fields["options"] = system.pretrained_options | options
        inherited: dict[str, Any] = user_fields | {"options": {}, "sentence_stage": None, "stages": []}
        if isinstance(stage := fields.get("sentence_stage"), dict):
            fields["sentence_stage"] = inherited | SENTENCE_STAGE_FIELDS | stage
        if isinstance(stages := fields.get("stages"), list):
            fields["stages"] = [inherited | item if isinstance(item, dict) else item for item in stages]
        if system.freezes_base and (fields.get("init") or stage is not None):
            fields.setdefault("freeze_base", True)
        languages = {"from": fields.pop("from", "en")} | ({"to": fields.pop("to")} if "to" in fields else {})
        for split in ("train", "dev"):
            if isinstance(corpora := fields.get(split), list):
                fields[split] = [
                    languages | (item if isinstance(item, dict) else {"path": item}) for item in corpora
                ]
        return fields

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.tuning == "adapter" and not self.rank and not self.context:
            raise ValueError("with rank 0 and no context there is nothing to train")
        if get_system(self.system).is_logit_bias_only:
            if not self.listed_words or not self.base_is_frozen:
                raise ValueError(f"{self.system} needs choices, and a base that does not learn (rank = 0)")
        elif self.listed_words and self.tuning == "scratch":
            raise ValueError("choices need a pretrained base")
        untrained = self.tuning == "scratch" and not (self.init or self.earlier_stages)
        if untrained and get_system(self.system).needs_draft:
            raise ValueError("drafts need a sentence model, so give a sentence_stage or an init")
        if self.pack_length:
            self._check_packing()
        if self.patience and not self.dev:
            raise ValueError("patience needs a dev corpus")
        return self

    def _check_packing(self) -> None:
        if self.tuning != "scratch" or self.system not in PACKED_SYSTEMS or self.options.get("gated"):
            raise ValueError(
                f"pack_length needs tuning = 'scratch' and an ungated system of {PACKED_SYSTEMS}"
            )
        if self.batch_sentences:
            raise ValueError("pack_length needs batch_tokens, not batch_sentences")

    @property
    def max_sentence_length(self) -> int | None:
        """In tokens. A packed row also holds the sentence's language token and its end token."""
        limits = self.longest, self.pack_length and self.pack_length - 2
        return min(filter(None, limits), default=None)

    @property
    def earlier_stages(self) -> "dict[str, Recipe]":
        """In order, by the name of each one's directory."""
        first = {SENTENCE_STAGE: self.sentence_stage} if self.sentence_stage else {}
        return first | {f"stage-{line_number}": stage for line_number, stage in enumerate(self.stages, 1)}

    @property
    def base_is_frozen(self) -> bool:
        return self.freeze_base or (self.tuning == "adapter" and not self.rank)

    @property
    def listed_words(self) -> list[str]:
        return sorted(
            {word for words in chain(self.choices, *(data.choices for data in self.train)) for word in words}
        )

    @property
    def uses_links(self) -> bool:
        return bool(self.links and self.context and (self.mask_ratio or self.focus_threshold < 1))


def read_recipe(path: Path | None, overrides: dict[str, Any]) -> Recipe:
    """Paths in a recipe are relative to its directory, and those in `overrides` to the working directory."""
    fields = _resolve_paths(overrides, Path())
    texts: dict[Path, str] = {}  # of the recipe, and of those that it extends
    while path:
        if any(path.resolve() == visited.resolve() for visited in texts):
            raise CohesaError(f"{path} extends itself. Remove one 'extends'.")
        texts[path] = decode_text(read_bytes(path), str(path))
        try:
            table_fields = tomllib.loads(texts[path])
        except tomllib.TOMLDecodeError as error:
            raise CohesaError(f"{path} is not valid TOML: {error}. Correct that line.") from error
        parent = path.parent / str(table_fields.pop("extends")) if "extends" in table_fields else None
        fields, path = _resolve_paths(table_fields, path.parent) | fields, parent
    # Not in `Recipe` itself, which also parses the copy in an output directory.
    stages = fields.get("stages")
    for table in [fields, fields.get("sentence_stage"), *(stages if isinstance(stages, list) else [])]:
        if isinstance(table, dict) and ":" in (name := str(table.get("system"))):
            import_system(name)
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise _convert_validation_error(error, texts) from error


def _resolve_paths(value: Any, directory: Path, field: str = "") -> Any:
    """Makes paths absolute, so that a run and its model work from any directory."""
    if isinstance(value, dict):
        return {
            key: item if key == "options" else _resolve_paths(item, directory, key)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            _resolve_paths(item, directory, "path" if field in ("train", "dev") else field) for item in value
        ]
    if isinstance(value, str) and (
        field in PATH_FIELDS or (field == "base" and (directory / value).is_dir())
    ):
        return os.path.abspath(directory / Path(value).expanduser())  # noqa: PTH100  # A link's name may tell the format.
    return value


def _convert_validation_error(error: ValidationError, texts: dict[Path, str]) -> CohesaError:
    detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    names = [part for part in detail["loc"] if isinstance(part, str)]
    if detail["type"] == "missing":
        return CohesaError(f"{names[-1]!r} is not given. Add it to the recipe, or give it as a flag.")
    cause = (
        "there is no such field"
        if detail["type"] == "extra_forbidden"
        else detail["msg"].removeprefix("Value error, ")
    )
    for name, (path, text) in product(reversed(names), texts.items()):
        if line := re.search(rf"(?m)^[^#\n]*\b{re.escape(name)}\b\"?\s*[=\]]", text):
            line_number = text.count("\n", 0, line.start()) + 1
            return CohesaError(
                f"{path}, line {line_number}: {name}: {cause}. See docs/training.md for the fields."
            )
    return CohesaError(f"{names[0] if names else 'The settings'}: {cause}. Correct the recipe or the flag.")
