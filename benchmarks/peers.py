"""The baselines: CTranslate2, transformers and PEFT, each configured as its documentation recommends."""

import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import ctranslate2
import torch
from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor

TranslateFn = Callable[[list[str]], list[str]]

PROMPT = "translate English to German: "
BATCH_SIZES = (8, 16, 32, 64)
# Takes a model's name, and sentences on standard input.
TRANSFORMERS_SCRIPT = f"""
import sys
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = AutoModelForSeq2SeqLM.from_pretrained(sys.argv[1])
inputs = tokenizer([{PROMPT!r} + line for line in sys.stdin], return_tensors="pt", padding=True)
outputs = model.generate(**inputs, num_beams=4, max_new_tokens=256)
print(*tokenizer.batch_decode(outputs, skip_special_tokens=True))
"""


def time_call(function: Callable, *arguments: object) -> tuple[float, object]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


class CTranslate2:
    def __init__(self, name: str, directory: Path, cores: int) -> None:
        if not directory.exists():
            ctranslate2.converters.TransformersConverter(name).convert(str(directory), quantization="int8")
        self.tokenizer = SentencePieceProcessor(hf_hub_download(name, "spiece.model"))
        self.cores, self.get_translator = cores, cache(partial(load_translator, directory, cores))

    def tokenize(self, text: str) -> list[str]:
        return [*self.tokenizer.encode(PROMPT + text, out_type=str), "</s>"]

    def build_function(self, worker_count: int, batch_size: int = 0, beam: int = 4) -> TranslateFn:
        translate = partial(
            self.get_translator(worker_count).translate_batch, beam_size=beam, max_batch_size=batch_size
        )
        translate([self.tokenize("A first call is not timed.")] * worker_count, max_batch_size=1)
        return lambda sources: [
            self.tokenizer.decode(result.hypotheses[0])
            for result in translate(list(map(self.tokenize, sources)))
        ]

    def find_fastest_settings(self, sources: list[str], beam: int) -> tuple[int, int]:
        """Return the (worker_count, batch_size) that translates `sources` fastest."""
        counts = [count for count in range(1, self.cores + 1) if self.cores % count == 0]
        settings = [(worker_count, batch_size) for worker_count in counts for batch_size in BATCH_SIZES]
        return min(settings, key=lambda setting: time_call(self.build_function(*setting, beam), sources)[0])

    def translate_in_windows(self, sources: list[str], targets: list[str], context_size: int) -> None:
        """Decode each window after a forced prefix, at fixed length: the base is not trained on windows."""
        for index in range(len(sources)):
            window_start = max(0, index - context_size)
            prefix = self.tokenizer.encode(" ".join(targets[window_start:index]), out_type=str)
            length = len(prefix) + len(self.tokenizer.encode(targets[index])) + 1
            window = self.tokenize(" ".join(sources[window_start : index + 1]))
            self.get_translator(1).translate_batch(
                [window], [prefix], beam_size=4, min_decoding_length=length, max_decoding_length=length
            )


def load_translator(directory: Path, cores: int, worker_count: int) -> ctranslate2.Translator:
    threads = cores // worker_count
    return ctranslate2.Translator(
        str(directory), compute_type="int8", inter_threads=worker_count, intra_threads=threads
    )


def measure_peft_speed(name: str, windows: list[list[tuple[str, str]]], batch_size: int = 8) -> float:
    """Return windows per second with a rank-8 LoRA, batched by length. Each window adds one sentence."""
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = get_peft_model(
        AutoModelForSeq2SeqLM.from_pretrained(name), LoraConfig(task_type="SEQ_2_SEQ_LM", r=8)
    )
    optimizer = torch.optim.AdamW(
        (parameter for parameter in model.train().parameters() if parameter.requires_grad), fused=True
    )
    joined = sorted(
        ([" ".join(side) for side in zip(*window)] for window in windows), key=lambda pair: len(pair[0])
    )

    def train_step(pairs: list[list[str]]) -> None:
        sources, targets = [PROMPT + source for source, _ in pairs], [target for _, target in pairs]
        inputs = tokenizer(sources, text_target=targets, return_tensors="pt", padding=True)
        inputs["labels"][inputs["labels"] == tokenizer.pad_token_id] = -100
        model(**inputs).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    train_step(joined[:1])
    return len(joined) / sum(
        time_call(train_step, joined[start : start + batch_size])[0]
        for start in range(0, len(joined), batch_size)
    )
