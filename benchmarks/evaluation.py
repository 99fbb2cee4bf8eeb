"""Contrastive scoring against `transformers`, and the bootstrap against sacreBLEU's, in one run."""

import argparse
import logging
import random
from collections.abc import Callable
from statistics import median

import data
import numpy as np
import torch
import transformers
from peers import time_call
from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

from cohesa import Translator
from cohesa.corpus import read_side
from cohesa.evaluation import read_contrastive
from cohesa.evaluation.bootstrap import Bootstrap
from cohesa.evaluation.contrastive import compute_credit
from cohesa.evaluation.overlap import NGramMetric, create_bleu

BASE_MODEL = "google-t5/t5-small"
CONTRASTIVE_SETS = {"de": ("contrapro-dev.en-de", "German"), "fr": ("large-pronoun-dev.en-fr", "French")}
BATCH_SIZES = (8, 16, 32, 64)
TUNING_ITEMS = 100
SYSTEMS = ("baseline", "cache", "HA-enc", "HA-dec", "HA-enc-dec")
SAMPLE_COUNT = 10_000


def compare_timings(
    functions: dict[str, Callable[[], object]], rounds: int, format_result: Callable[..., str]
) -> None:
    """The first function is the baseline. Runs are interleaved, so that load changes affect all equally."""
    results = [{name: time_call(function) for name, function in functions.items()} for _ in range(rounds)]
    peer = next(iter(functions))
    for name in functions:
        seconds = median(timings[name][0] for timings in results)
        ratio = median(timings[peer][0] / timings[name][0] for timings in results)
        print(
            f"  {name:36} {seconds:7.2f} s {ratio:6.2f}x   {format_result(results[0][name][1])}", flush=True
        )


def get_scoring_pairs(items: list) -> list[tuple]:
    return [(item.sources, candidate) for item in items for candidate in item.candidates]


def build_peer_scorer(language: str) -> Callable[[list, int], list[float]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE_MODEL)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(BASE_MODEL).eval()

    @torch.inference_mode()
    def score_items(items: list, batch_size: int) -> list[float]:
        pairs = get_scoring_pairs(items)
        sources = tokenizer(
            [f"translate English to {language}: {sentences[-1]}" for sentences, _ in pairs]
        ).input_ids
        targets = tokenizer(text_target=[sentences[-1] for _, sentences in pairs]).input_ids
        order = sorted(range(len(pairs)), key=lambda index: (len(targets[index]), len(sources[index])))
        scores = np.empty(len(pairs))
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            inputs, labels = (
                tokenizer.pad({"input_ids": [side[index] for index in batch]}, return_tensors="pt")
                for side in (sources, targets)
            )
            decoder_input_ids = model.prepare_decoder_input_ids_from_labels(labels.input_ids)
            logits = model(**inputs, decoder_input_ids=decoder_input_ids, use_cache=False).logits
            log_probabilities = logits.log_softmax(-1).gather(-1, labels.input_ids[..., None])[..., 0]
            scores[batch] = (log_probabilities * labels.attention_mask).sum(-1).numpy()
        return scores.tolist()

    return score_items


def measure_contrastive(options: argparse.Namespace) -> None:
    for target in options.to:
        score_set(target, options)


def score_set(target: str, options: argparse.Namespace) -> None:
    directory, language = CONTRASTIVE_SETS[target]
    items = read_contrastive(data.DATA_DIRECTORY / "contrastive" / directory)[0].items
    items = random.Random(0).sample(items, min(options.size or len(items), len(items)))
    peer = build_peer_scorer(language)
    peer(items[:2], 2)
    batch_size = min(BATCH_SIZES, key=lambda size: time_call(lambda: peer(items[:TUNING_ITEMS], size))[0])
    print(f"{directory}: {len(items)} items, {len(get_scoring_pairs(items))} candidates")

    def build_scorer(**settings: object) -> Callable[[], object]:
        translator = Translator(target=target, threads=options.cores, device="cpu", **settings)
        translator.score(get_scoring_pairs(items[:2]))
        return lambda: translator.score(get_scoring_pairs(items))

    def format_accuracy(scores: list[float]) -> str:
        rows = np.split(np.array(scores), np.cumsum([len(item.candidates) for item in items])[:-1])
        return f"accuracy {100 * np.mean(list(map(compute_credit, items, rows))):.2f}"

    functions = {
        f"transformers, float32, batches of {batch_size}": lambda: peer(items, batch_size),
        "Cohesa, the same model": build_scorer(model=BASE_MODEL, context=0),
        "Cohesa, the same model, float32": build_scorer(model=BASE_MODEL, context=0, precision="float32"),
        "Cohesa, small with context": build_scorer(model="small"),
    }
    compare_timings(functions, options.rounds, format_accuracy)


def measure_bootstrap(options: argparse.Namespace) -> None:
    """From text to p-values. sacreBLEU holds all its resamples at once: 2 GB for the whole set."""
    directory = data.DATA_DIRECTORY / "han-outputs" / "TED_es-en"
    references = [read_side(directory / "IWSLT14.TED.tst.tc.en.gz").lines[: options.size]]
    systems = {
        name: read_side(directory / f"TED_es-en_{name}.en.gz").lines[: options.size] for name in SYSTEMS
    }
    print(f"TED es-en: {len(references[0])} sentences, {len(systems)} systems, {SAMPLE_COUNT} samples")

    def run_sacrebleu() -> list[float]:
        metrics = {"BLEU": BLEU(lowercase=True, tokenize="none", force=True, references=references)}
        _, results = PairedTest(
            list(systems.items()), metrics, None, test_type="bs", n_samples=SAMPLE_COUNT
        )()
        return [result.score for result in results["BLEU"]]

    def run_cohesa() -> list[float]:
        row = NGramMetric(create_bleu(references, "en", "none", True), systems).compare(
            Bootstrap(SAMPLE_COUNT)
        )
        return [score.value for score in row.values()]

    compare_timings(
        {"sacreBLEU": run_sacrebleu, "Cohesa": run_cohesa},
        options.rounds,
        lambda row: " ".join(f"{x:.2f}" for x in row),
    )


if __name__ == "__main__":
    measures = {"contrastive": measure_contrastive, "bootstrap": measure_bootstrap}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    parser.add_argument("--to", nargs="+", choices=CONTRASTIVE_SETS, default=CONTRASTIVE_SETS)
    parser.add_argument("--size", type=int, help="items or sentences; default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cores", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    torch.set_num_threads(options.cores)
    logging.getLogger("sacrebleu").setLevel(logging.ERROR)
    transformers.logging.disable_progress_bar()
    print(f"{options.cores} cores, transformers {transformers.__version__}")
    for name in options.only:
        measures[name](options)
