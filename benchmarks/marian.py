"""A model of Opus-MT's shape with random weights, at fixed output lengths and with no pruning."""

import json
import math
import shutil
from functools import partial
from pathlib import Path
from unittest.mock import patch

import ctranslate2
import data
import peers
import torch
import transformers
from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor

from cohesa import Translator
from cohesa.backends.engine import Engine
from cohesa.backends.native import beam as search
from cohesa.backends.native.logits_processors import SuppressTokensProcessor

VOCABULARY_SIZE, OUTPUT_LENGTH = 58_101, 24  # tokens


def save_model(directory: Path) -> None:
    directory.mkdir()
    for side in "source", "target":
        shutil.copy(hf_hub_download("google-t5/t5-small", "spiece.model"), directory / f"{side}.spm")
    tokenizer = SentencePieceProcessor(str(directory / "source.spm"))
    tokens = ["</s>", "<unk>", *tokenizer.id_to_piece(list(range(3, len(tokenizer))))]
    tokens += [f"▁filler{index}" for index in range(VOCABULARY_SIZE - len(tokens) - 1)] + ["<pad>"]
    (directory / "vocab.json").write_text(
        json.dumps({token: token_id for token_id, token in enumerate(tokens)})
    )
    shape = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    stacks = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in shape.items()}
    config = transformers.MarianConfig(
        vocab_size=VOCABULARY_SIZE, d_model=512, activation_function="swish", scale_embedding=True, **stacks
    )
    torch.manual_seed(0)
    transformers.MarianMTModel(config).save_pretrained(directory)
    ctranslate2.converters.TransformersConverter(str(directory)).convert(
        str(directory / "peer"), quantization="int8"
    )


def measure_marian_speeds(directory: Path, cores: int, beam: int, sentence_count: int) -> tuple[float, float]:
    """Return sentences per second: Cohesa's, and CTranslate2's at its best batch size."""
    if not (directory := directory / "marian").exists():
        save_model(directory)
    sources = data.read_sentences("newstest2014.en-de", "test", sentence_count)[0]
    translator = Translator(model=directory, context=0, plain=True, threads=cores)
    input_builder, peer = (
        translator._backend.input_builder,
        peers.load_translator(directory / "peer", cores, cores),
    )

    def build_task(text: str):
        yield search.SearchRequest(
            input_builder.build_input(text, ()),
            beam,
            OUTPUT_LENGTH,
            (SuppressTokensProcessor((input_builder.tokenizer.end,)),),
        )

    def run_cohesa(texts: list[str]) -> None:
        with patch.multiple(search, BEAM_PRUNE_THRESHOLD=math.inf, RECOMBINATION_LENGTH=OUTPUT_LENGTH):
            Engine(translator._backend.searcher).run_tasks(map(build_task, texts))

    def run_ctranslate2(batch_size: int, texts: list[str]) -> None:
        tokenizer = input_builder.tokenizer.source
        tokens = [[*(tokenizer.texts[token] for token in tokenizer.encode(text)), "</s>"] for text in texts]
        peer.translate_batch(
            tokens,
            beam_size=beam,
            max_batch_size=batch_size,
            min_decoding_length=OUTPUT_LENGTH,
            max_decoding_length=OUTPUT_LENGTH,
        )

    def measure_speed(translate) -> float:
        translate(sources[:2])
        return sentence_count / peers.time_call(translate, sources)[0]

    return measure_speed(run_cohesa), max(
        measure_speed(partial(run_ctranslate2, batch_size)) for batch_size in (16, 64)
    )
