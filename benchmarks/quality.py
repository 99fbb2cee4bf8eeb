"""The gain from context: document translation against the sentence-level base model, and pronoun accuracy."""

import argparse
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import data
import numpy as np
from sacrebleu import BLEU, CHRF

from cohesa import Translator
from cohesa.evaluation import count_faults, has_pronoun, read_contrastive
from cohesa.evaluation.bootstrap import Bootstrap
from cohesa.evaluation.contrastive import compute_credit

BASE_MODELS = {"small": "google-t5/t5-small", "base": "google-t5/t5-base"}
CORPORA = {
    "talks": {"de": "ted-maruf.en-de", "fr": "ted.en-fr"},
    "stories": {"de": "storybooks.en-de", "fr": "storybooks.en-fr"},
    "news": {"de": "newstest2014.en-de", "fr": "newstest2014.en-fr"},
}
DEV_FALLBACKS = {"ted-maruf.en-de": "ted-resplit.en-de"}  # for a corpus that has no dev split

Documents = list[list[str]]


class TranslatedCorpus(NamedTuple):
    translator: Translator
    sources: Documents
    references: Documents
    translations: Documents


def compute_bleu(translations: list[str], references: list[str]) -> float:
    return BLEU().corpus_score(translations, [references]).score


def read_sides(corpus: str, options: argparse.Namespace) -> list[Documents]:
    corpus = DEV_FALLBACKS.get(corpus, corpus) if options.split == "dev" else corpus
    documents = data.read_documents(corpus, options.split, options.size)
    print(f"{corpus} {options.split}: {len(documents)} documents, {sum(map(len, documents))} sentences")
    return [[[pair[side] for pair in document] for document in documents] for side in (0, 1)]


def compare_to_baseline(translations: list[str], baseline: list[str], references: list[str]) -> None:
    """Print BLEU and chrF. p is one-sided, by paired bootstrap resampling."""
    for metric in BLEU(), CHRF():
        statistics = {
            name: metric._extract_corpus_statistics(hypotheses, [references])
            for name, hypotheses in (("ours", translations), ("bare", baseline))
        }

        def compute_scores(sums: np.ndarray, metric=metric) -> np.ndarray:
            return np.array([metric._compute_score_from_stats(row).score for row in sums.tolist()])

        system_score, base_score = Bootstrap(2000).compare(statistics, compute_scores).values()
        baseline_text = f"bare {base_score.value:.2f}, p {base_score.p:.3f}"
        print(f"  {type(metric).__name__} {system_score.value:.2f}, {baseline_text}", flush=True)


def memoize_sentences(translator: Translator) -> Translator:
    """Cache translations by sentence and context, across the copies that `with_options` makes."""
    translate_request, results = translator._sentence_translator, {}

    def translate_cached(request):
        if (key := request._replace(session=None)) not in results:
            results[key] = yield from translate_request(request)
        return results[key]

    translator._sentence_translator = translate_cached
    return translator


def translate_corpora(options: argparse.Namespace) -> Iterator[TranslatedCorpus]:
    """Translate each corpus into each language with default settings, and compare with the base model."""
    pooled: list[tuple[str, str, str]] = []
    for language in options.languages:
        translator = memoize_sentences(Translator(target=language, model=options.model))
        base_translator = Translator(target=language, model=BASE_MODELS[options.model], context=0, plain=True)
        for corpus in options.corpora:
            sources, references = read_sides(CORPORA[corpus][language], options)
            translations = translator.translate_documents(sources)
            baseline = base_translator.translate_documents(sources)
            rows = list(zip(chain(*translations), chain(*baseline), chain(*references)))
            compare_to_baseline(*zip(*rows))
            print(" ", count_faults(translations, baseline))
            pooled += rows
            yield TranslatedCorpus(translator, sources, references, translations)
    print(f"Pooled: {len(pooled)} sentences")
    compare_to_baseline(*zip(*pooled))


def measure_documents(options: argparse.Namespace) -> None:
    list(translate_corpora(options))


def measure_pronoun_accuracy(translator: Translator, size: int | None) -> str:
    """On ContraPro dev, with reference context: the output has the expected er, sie or es, and no other."""
    (contrapro,) = read_contrastive(data.DATA_DIRECTORY / "contrastive" / "contrapro-dev.en-de")
    items = [item for item in contrapro.items if item.pronoun]
    items = items[:: max(1, len(items) // (size or len(items)))]  # The set is sorted by pronoun.
    outputs = translator.translate_documents(
        [item.sources for item in items], known=[item.reference[:-1] for item in items]
    )
    hits = {"all": [], "er": [], "sie": [], "es": []}
    for item, output in zip(items, outputs):
        for group in "all", item.pronoun:
            hits[group].append(has_pronoun(output[-1], item.pronoun, reference="", language="de"))
    accuracies = (
        f"{group} {100 * sum(group_hits) / len(group_hits):.1f}%" for group, group_hits in hits.items()
    )
    return f"{', '.join(accuracies)} of {len(items)} items"


def measure_pronouns(options: argparse.Namespace) -> None:
    print("Generated pronoun on ContraPro dev")
    for name, context in ("with context", None), ("--context 0", 0):
        translator = Translator(model=options.model, context=context)
        print(f"  {name:20}", measure_pronoun_accuracy(translator, options.size), flush=True)


def measure_contrastive(options: argparse.Namespace) -> None:
    """Accuracy with the true context only. `cohesa evaluate --contrastive` adds the controls."""
    for name in options.sets:
        for test_set in read_contrastive(data.DATA_DIRECTORY / "contrastive" / name):
            translator = Translator(target=test_set.target, model=options.model)
            items = test_set.items
            scores = iter(
                translator.score((item.sources, text) for item in items for text in item.candidates)
            )
            credits = [
                compute_credit(item, np.fromiter(scores, float, len(item.candidates))) for item in items
            ]
            print(f"{test_set.name}: {100 * np.mean(credits):.1f}% of {len(credits)} items", flush=True)


def build_argument_parser(description: str, measures: dict) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    parser.add_argument("--model", choices=BASE_MODELS, default="base")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--size", type=int, default=500, help="minimum sentence or generated item count")
    parser.add_argument("--languages", nargs="+", choices=["de", "fr"], default=["de", "fr"])
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    return parser


if __name__ == "__main__":
    measures = {
        "documents": measure_documents,
        "pronouns": measure_pronouns,
        "contrastive": measure_contrastive,
    }
    parser = build_argument_parser(__doc__, measures)
    parser.add_argument("--sets", nargs="+", default=["contrapro-dev.en-de", "large-pronoun-dev.en-fr"])
    options = parser.parse_args()
    for name in options.only:
        measures[name](options)
