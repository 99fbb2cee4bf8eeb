"""Measures cohesion links: speed on one core, and the built-in coreference and tagger against OntoGUM.

python benchmarks/links.py --corpus TRAIN.tsv.gz --ontogum DIRECTORY
"""

import sys
import time
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

from cohesa.cohesion.links import Linker
from cohesa.cohesion.pronouns import PronounResolver
from cohesa.cohesion.tags import tag_words
from cohesa.cohesion.words import get_token_texts
from cohesa.corpus import Corpus


def measure_speed(corpus: Path) -> None:
    documents = [[source for source, _ in document] for document in Corpus(corpus, "en", "de")]
    sentence_count, start = sum(map(len, documents)), time.process_time()
    linker = Linker()
    print(f"Loading: {time.process_time() - start:.1f} s")
    for name in "empty caches", "full caches":
        start = time.process_time()
        kinds = Counter(
            link.kind for document in documents for links in linker.links(document) for link in links
        )
        print(f"{name}: {sentence_count / (time.process_time() - start):.0f} sentences a CPU-second")
    print(f"{sentence_count} sentences:", dict(kinds))


def measure_accuracy(directory: Path) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "recipes" / "coreference"))
    from gold import count_outcomes, format_scores, read_gold

    documents = read_gold(directory)
    print("he, she, it, they:", format_scores(count_outcomes(PronounResolver(), documents)))
    print("I, we, you:", format_scores(count_outcomes(PronounResolver(), documents, third_person=False)))
    nouns = Counter(
        (pos_tag.startswith("NN"), gold.tags[sentence_index, token_index].startswith("NN"))
        for gold in documents
        for sentence_index, tokens in enumerate(gold.sentences)
        for token_index, pos_tag in enumerate(tag_words(get_token_texts(tokens)))
        if (sentence_index, token_index) in gold.tags
    )
    true_positives = nouns[True, True]
    precision, recall = (
        true_positives / (true_positives + nouns[True, False]),
        true_positives / (true_positives + nouns[False, True]),
    )
    print(f"nouns: precision {precision:.1%}, recall {recall:.1%}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="TSV with an English source")
    parser.add_argument("--ontogum", type=Path, help="a directory of its .conllu files")
    options = parser.parse_args()
    if options.corpus:
        measure_speed(options.corpus)
    if options.ontogum:
        measure_accuracy(options.ontogum)
