"""The term memory, glossaries, formality and guided decoding, on whole generated documents."""

import argparse
from collections import Counter
from itertools import chain

from quality import (
    BASE_MODELS,
    CORPORA,
    build_argument_parser,
    compute_bleu,
    measure_pronoun_accuracy,
    read_sides,
    translate_corpora,
)
from sacrebleu import CHRF

from cohesa import Translator
from cohesa.cli.evaluate import DEFAULT_ALIGNER
from cohesa.cohesion.tags import tag_words
from cohesa.cohesion.words import lemma, split_words
from cohesa.evaluation.aligned import count_consistent_terms
from cohesa.evaluation.aligner import Aligner
from cohesa.language.formality import FORMALITIES, detect_formality

MIN_TERMS = 100
DIALOGUES = {"de": "bcontrast.en-de", "fr": "diabla.en-fr"}


def compute_chrf(translations: list[list[str]], references: list[list[str]]) -> float:
    return CHRF().corpus_score(list(chain(*translations)), [list(chain(*references))]).score


def measure_terms(options: argparse.Namespace) -> None:
    """SimAlign aligns the words, independently of the term memory."""
    aligner = Aligner(DEFAULT_ALIGNER)
    for translator, sources, references, translations in translate_corpora(options):
        without_memory, language = translator.with_options(), translator.target
        without_memory._uses_term_memory = False
        texts = {
            "without": without_memory.translate_documents(sources),
            "with": translations,
        }
        alignments = aligner.align(sources, texts | {"reference": references})
        for name, documents in alignments.items():
            consistent_count, repeat_count = map(
                sum, zip(*(count_consistent_terms(document, "en", language) for document in documents))
            )
            score = f", chrF {compute_chrf(texts[name], references):.2f}" if name in texts else ""
            ratio = consistent_count / repeat_count
            print(f"  {name:10} {consistent_count} of {repeat_count} repeats agree: {ratio:.1%}{score}")

        entries = extract_glossary(list(chain(*alignments["reference"])), language)
        if len(entries) < MIN_TERMS:
            continue
        constrained = translator.with_options(glossary=entries).translate_documents(sources)
        for name, documents in ("no glossary", texts["with"]), (f"{len(entries)} terms", constrained):
            used_count, expected_count = count_terms(entries, chain(*sources), chain(*documents), language)
            score = compute_chrf(documents, references)
            ratio = used_count / expected_count
            print(f"  {name:12} {used_count} of {expected_count} uses: {ratio:.1%}, chrF {score:.2f}")


def extract_glossary(references: list, language: str) -> dict[str, str]:
    """Return the nouns that the references translate by the same single word in over half of their uses."""
    pair_counts, lemma_counts = Counter(), Counter()
    for sentence in references:
        for index, (word, pos_tag) in enumerate(zip(sentence.source, tag_words(sentence.source))):
            lemma_counts[lemma(word)] += 1
            targets = sentence.get_aligned([index])
            if pos_tag in ("NN", "NNS") and len(word) > 3 and len(targets) == 1 and len(targets[0]) > 3:
                target = lemma(targets[0], language)
                if targets[0].istitle() == (language == "de"):
                    pair_counts[lemma(word), target.capitalize() if language == "de" else target] += 1
    return {
        term: target
        for (term, target), count in pair_counts.items()
        if count > max(1, lemma_counts[term] / 2)
    }


def count_terms(entries: dict[str, str], sources, translations, language: str) -> tuple[int, int]:
    """Return (used, expected) counts. A term is used if a word or its lemma contains it."""
    used_count = expected_count = 0
    for source, translation in zip(sources, translations):
        words = [(word.text.lower(), lemma(word.text, language)) for word in split_words(translation)]
        for term, count in Counter(lemma(word.text) for word in split_words(source)).items():
            if target := entries.get(term, "").lower():
                used_count += min(
                    count, sum(target in word or target in word_lemma for word, word_lemma in words)
                )
                expected_count += count
    return used_count, expected_count


def measure_formality(options: argparse.Namespace) -> None:
    """Count only sentences whose reference has a second-person form."""
    for language in options.languages:
        sources, references = read_sides(DIALOGUES[language], options)
        translator = Translator(target=language, model=options.model)
        for requested in FORMALITIES:
            translations = translator.with_options(formality=requested).translate_documents(sources)
            rows = zip(chain(*sources), chain(*references), chain(*translations))
            forms = [
                detect_formality(source, translation, language)
                for source, reference, translation in rows
                if detect_formality(source, reference, language)
            ]
            wrong_count, neutral_count = (
                sum(bool(detected - {requested}) for detected in forms),
                forms.count(set()),
            )
            score = compute_chrf(translations, references)
            counts = f"{wrong_count} other form, {neutral_count} neither"
            print(f"  {requested:9} of {len(forms)}: {counts}; chrF {score:.2f}")


def measure_guided(options: argparse.Namespace) -> None:
    sources, references = read_sides(CORPORA["talks"]["de"], options)
    for context in options.contexts:
        translator = Translator(model=BASE_MODELS["small"], context=context, plain=True)
        score = compute_bleu(list(chain(*translator.translate_documents(sources))), list(chain(*references)))
        pronouns = measure_pronoun_accuracy(translator, options.size) if context < 2 else ""
        print(f"  --context {context}: BLEU {score:.2f}  {pronouns}", flush=True)


if __name__ == "__main__":
    measures = {"terms": measure_terms, "formality": measure_formality, "guided": measure_guided}
    parser = build_argument_parser(__doc__, measures)
    parser.add_argument("--contexts", nargs="+", type=int, default=[0, 1, 3, 32])
    options = parser.parse_args()
    for name in options.only:
        measures[name](options)
