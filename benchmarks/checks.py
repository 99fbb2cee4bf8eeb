"""False positives of the quality checks on references, and changed facts that remain in translations."""

import argparse
import random
from collections import Counter

import data

from cohesa import Translator
from cohesa.language.checks.facts import compare_facts
from cohesa.language.checks.quality_checks import QualityIssue, detect_issues

NOVELS = ["novels.en-de", "novels.en-fr"]
# newstest2014 has only a test split, and ted-maruf's dev split is in ted-full.
CORPORA = {
    "test": ["ted-maruf.en-de", "ted.en-fr", "newstest2014.en-de", "newstest2014.en-fr", *NOVELS],
    "dev": ["ted-full.en-de", "ted.en-fr", "wmt21-22.en-de", "tico19.en-fr", *NOVELS],
}


def read_pairs(corpus: str, split: str) -> list[tuple[str, str]]:
    return [pair for document in data.read_documents(corpus, split) for pair in document]


def format_rate(count: int, total: int) -> str:
    return f"{count} of {total} ({count / max(total, 1):.2%})"


def measure_references(options: argparse.Namespace) -> None:
    for corpus in CORPORA[options.split]:
        issues = [detect_issues(*pair, "en", corpus[-2:]) for pair in read_pairs(corpus, options.split)]
        counts = Counter(issue.name.lower() for sentence_issues in issues for issue in sentence_issues)
        print(f"{corpus:20} flagged {format_rate(sum(map(bool, issues)), len(issues))}", dict(counts))


def measure_facts(options: argparse.Namespace) -> None:
    """Translate a seeded sample of the sentences that have a fact, without and with the repairs."""
    for language in "de", "fr":
        corpora = [corpus for corpus in CORPORA[options.split] if corpus.endswith(language)]
        sources = [source for corpus in corpora for source, _ in read_pairs(corpus, options.split)]
        sources = [source for source in sources if compare_facts(source, "", "en", language)]
        sources = random.Random(0).sample(sources, min(options.size, len(sources)))
        for name, plain in ("--plain", True), ("default", False):
            translator = Translator(target=language, model=options.model, plain=plain)
            translations = translator.translate_documents([source] for source in sources)
            count = sum(
                QualityIssue.NUMBER in detect_issues(source, translation, "en", language)
                for source, (translation,) in zip(sources, translations)
            )
            print(f"{language} {name:8} changed facts in {format_rate(count, len(sources))}", flush=True)


if __name__ == "__main__":
    measures = {"references": measure_references, "facts": measure_facts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=measures, default=["references"])
    parser.add_argument("--split", choices=CORPORA, default="test")
    parser.add_argument("--model", choices=["base", "small"], default="base")
    parser.add_argument("--size", type=int, default=300, help="sentences with facts per language")
    options = parser.parse_args()
    for name in options.only:
        measures[name](options)
