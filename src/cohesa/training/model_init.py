"""Initializes a run's model: from a pretrained base, from an earlier run, or randomly."""

import io
import json
import logging
from itertools import chain, islice
from pathlib import Path

import sentencepiece
import torch

from cohesa.errors import CohesaError, summarize_error
from cohesa.model.files import ModelFiles
from cohesa.systems.model import (
    CONFIG_FILE,
    ModelConfig,
    TranslationModel,
    load_model,
    read_config,
    read_weights,
)
from cohesa.systems.registry import get_system
from cohesa.text.files import write_atomically
from cohesa.text.languages import get_base_language
from cohesa.training.preparation import open_corpus
from cohesa.training.recipe import Recipe

# A model from scratch stores its config and vocabulary in Marian's layout. The last file marks completion.
SCRATCH_FILES = ("source.spm", "target.spm", "vocab.json", "config.json")
MAX_VOCABULARY_SENTENCES = 1_000_000

log = logging.getLogger(__name__)


def initialize_model(recipe: Recipe, directory: Path) -> TranslationModel:
    is_scratch = recipe.tuning == "scratch"
    config = ModelConfig(
        **recipe.model_dump(include={"tuning", "rank", "system", "options", "context", "length_penalty"}),
        base=str(directory) if is_scratch else recipe.base,
        added_tokens=get_system(recipe.system).needs_separator or recipe.mask_ratio > 0,
        cues=recipe.context_words * recipe.cued,
        choices=recipe.listed_words * get_system(recipe.system).is_logit_bias_only,
        pairs=sorted(
            {(get_base_language(data.source), get_base_language(data.target)) for data in recipe.train}
        ),
    )
    init_config = read_config(str(recipe.init)) if recipe.init else config
    for field in ["tuning", "rank"] + ["base"] * (not is_scratch):
        if (actual := getattr(init_config, field)) != (expected := getattr(config, field)):
            raise CohesaError(
                f"init={recipe.init} has {field}={actual}, but the recipe has {field}={expected}. "
                f"Set {field}={actual}."
            )
    pinned_config = (
        read_config(str(directory)) if (directory / CONFIG_FILE).exists() else init_config
    )  # A resumed run keeps its base.
    config = config.model_copy(update={"revision": pinned_config.revision})
    if is_scratch and not (directory / SCRATCH_FILES[-1]).exists():
        files = _copy_vocabulary(ModelFiles(str(recipe.init))) if recipe.init else _train_vocabulary(recipe)
        for name, content in zip(SCRATCH_FILES, files):
            write_atomically(directory / name, content)

    if recipe.init:
        load_model(str(recipe.init))  # raises for missing or unknown tensors
    torch.manual_seed(recipe.seed)
    try:
        model = TranslationModel(config)
    except TypeError as error:
        raise CohesaError(f"{error}. Correct the recipe's options.") from error
    if recipe.init:
        _transfer_weights(str(recipe.init), init_config, model)
        if not init_config.added_tokens:
            model.init_added_tokens()
    if recipe.freeze_base:
        model.freeze_base()
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise CohesaError(f"{recipe.system} has no weights of its own to train. Let the base learn too.")
    model.set_dropout(recipe.dropout)
    return model


def _transfer_weights(init: str, init_config: ModelConfig, model: TranslationModel) -> None:
    """Another system's modules and added tokens are dropped. With the same system, that is an error."""
    tensors = read_weights(init)
    with ModelFiles(init).wrap_read_errors("its weights"):
        unused = model.load_state_dict(tensors, strict=False).unexpected_keys
    if unused and (init_config.system, init_config.added_tokens) == (
        model.config.system,
        model.config.added_tokens,
    ):
        raise CohesaError(
            f"init={init} has the tensor {unused[0]}, which the recipe's options omit. Match its options."
        )
    if unused:
        log.warning("system=%s does not use %d tensors of init=%s.", model.config.system, len(unused), init)


def _copy_vocabulary(files: ModelFiles) -> list[bytes]:
    return [files.require_file(name).read_bytes() for name in SCRATCH_FILES]


def _train_vocabulary(recipe: Recipe) -> list[bytes]:
    """Trains one SentencePiece vocabulary for all languages, and returns `SCRATCH_FILES`."""
    shape, model_buffer = recipe.shape, io.BytesIO()
    corpora = [open_corpus(data) for data in recipe.train]
    sentence_count = sum(
        2 * len(document) for corpus in corpora for document in corpus
    )  # also raises data errors early
    pairs = (pair for corpus in corpora for document in corpus for pair in document)
    sample = islice(pairs, 0, None, 1 + sentence_count // MAX_VOCABULARY_SENTENCES)
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=chain.from_iterable(sample),
            model_writer=model_buffer,
            model_type=shape.pieces,
            vocab_size=shape.vocabulary,
            hard_vocab_limit=False,
            character_coverage=1.0,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise CohesaError(
            f"Cannot learn a vocabulary: {summarize_error(error)}. Raise shape.vocabulary."
        ) from error
    processor = sentencepiece.SentencePieceProcessor(model_proto=model_buffer.getvalue())
    targets = sorted({get_base_language(data.target) for data in recipe.train})
    tokens = processor.id_to_piece(list(range(len(processor)))) + [
        f">>{code}<<" for code in targets if targets[1:]
    ]
    stack = {"layers": shape.layers, "attention_heads": shape.heads, "ffn_dim": shape.feed_forward}
    config = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in stack.items()} | {
        "model_type": "marian",
        "d_model": shape.width,
        "vocab_size": len(tokens),
        "activation_function": "relu",
        "scale_embedding": True,
        "norm_first": shape.norm_first,
        "decoder_start_token_id": processor.bos_id(),
        "eos_token_id": processor.eos_id(),
    }
    ids = {token: id for id, token in enumerate(tokens)}
    return [
        model_buffer.getvalue(),
        model_buffer.getvalue(),
        json.dumps(ids).encode(),
        json.dumps(config, indent=2).encode(),
    ]
