"""OntoGUM's documents as Cohesa splits them, with their gold chains, and the resolver's scores on them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import conllu

from cohesa.cohesion.annotations import keep_alphanumeric, read_annotations
from cohesa.cohesion.mentions import PRONOUNS, THIRD_PERSON
from cohesa.cohesion.pronouns import ANTECEDENT_WINDOW, PronounResolver
from cohesa.cohesion.words import Position, Token, split_tokens

_CHAIN_TAG = re.compile(r"#\d")


class GoldDocument(NamedTuple):
    sentences: list[list[Token]]
    chains: dict[Position, set[str]]  # of the mentions that a word heads; all words of a name head it
    tags: dict[Position, str]


def read_gold(directory: Path) -> list[GoldDocument]:
    return [_read_document(file) for file in sorted(directory.glob("*.conllu"))]


def read_passages(file: Path) -> list[GoldDocument]:
    """One passage per line, with ` | ` between sentences and `#1` after each word of chain 1."""
    passages = []
    for line in file.read_text(encoding="utf-8").splitlines():
        gold = GoldDocument([], defaultdict(set), {})
        for sentence_index, tagged_text in enumerate(line.split(" | ")):
            gold.sentences.append(split_tokens(_CHAIN_TAG.sub("", tagged_text)))
            for match in _CHAIN_TAG.finditer(tagged_text):
                token_index = len(split_tokens(_CHAIN_TAG.sub("", tagged_text[: match.start()]))) - 1
                gold.chains[sentence_index, token_index].add(match[0])
        passages.append(gold)
    return passages


def _read_document(file: Path) -> GoldDocument:
    parsed = conllu.parse(file.read_text(encoding="utf-8"))
    words = [
        (index, word)
        for index, sentence in enumerate(parsed)
        for word in sentence
        if isinstance(word["id"], int)
    ]
    starts = list(accumulate((len(keep_alphanumeric(word["form"])) for _, word in words), initial=0))
    words_by_offset = {
        start: word for start, word in zip(starts, words) if keep_alphanumeric(word[1]["form"])
    }
    heads = defaultdict(set)
    for start, end, chain in next(read_annotations(file)).mentions:
        mention_words = {
            offset: words_by_offset[offset][1] for offset in range(start, end) if offset in words_by_offset
        }
        ids = {word["id"] for word in mention_words.values()}
        head_ids = {word["id"] for word in mention_words.values() if word["head"] not in ids}
        for offset, word in mention_words.items():
            is_name_part = word["upos"] == "PROPN" and word["deprel"] in (
                "flat",
                "compound",
                "amod",
                "nmod:desc",
            )
            if word["id"] in head_ids or (is_name_part and word["head"] in head_ids):
                heads[offset].add(chain)
    gold, offset = (
        GoldDocument([split_tokens(sentence.metadata["text"]) for sentence in parsed], defaultdict(set), {}),
        0,
    )
    for sentence_index, tokens in enumerate(gold.sentences):
        for token_index, token in enumerate(tokens):
            if token.is_word and offset in words_by_offset:
                gold.chains[sentence_index, token_index] = heads[offset]
                gold.tags[sentence_index, token_index] = words_by_offset[offset][1]["xpos"]
            offset += len(keep_alphanumeric(token.text))
    return gold


def count_outcomes(
    resolver: PronounResolver, documents: list[GoldDocument], third_person: bool = True
) -> Counter[str]:
    counts: Counter[str] = Counter()
    for gold in documents:
        links = defaultdict(list)
        for location, antecedent in resolver.find_links(gold.sentences, ANTECEDENT_WINDOW):
            links[location].append(bool(gold.chains[location] & gold.chains[antecedent]))
        predictions = {
            (pronoun.sentence, pronoun.words[0]): max(probabilities, key=probabilities.__getitem__)
            for pronoun, probabilities in resolver.resolve(gold.sentences)
            if probabilities
        }
        for location in _find_pronouns(gold, third_person):
            antecedent_sentences = [
                sentence_index
                for sentence_index in range(max(0, location[0] - ANTECEDENT_WINDOW), location[0] + 1)
                for token_index in range(
                    location[1] if sentence_index == location[0] else len(gold.sentences[sentence_index])
                )
                if gold.chains[location] & gold.chains[sentence_index, token_index]
            ]
            if antecedent_sentences:
                prediction = predictions.get(location)
                counts["anaphoric"] += 1
                counts["resolved"] += bool(
                    prediction
                    and gold.chains[location] & gold.chains[prediction.sentence, prediction.words[-1]]
                )
            counts["links"] += len(links[location])
            counts["right links"] += sum(links[location])
            counts["crossing"] += bool(antecedent_sentences) and antecedent_sentences[0] < location[0]
            counts["found"] += any(links[location])
    return counts


def _find_pronouns(gold: GoldDocument, third_person: bool) -> Iterator[Position]:
    for sentence_index, tokens in enumerate(gold.sentences):
        for token_index, token in enumerate(tokens):
            group = PRONOUNS.get(token.text.lower())
            if group and token.text != "US" and (group in THIRD_PERSON) == third_person:
                yield sentence_index, token_index


def format_scores(counts: Counter[str]) -> str:
    ratios = [
        ("accuracy", "resolved", "anaphoric"),
        ("cross-sentence precision", "right links", "links"),
        ("recall", "found", "crossing"),
    ]
    return ", ".join(
        f"{name} {counts[numerator] / max(1, counts[denominator]):.1%} of {counts[denominator]}"
        for name, numerator, denominator in ratios
    )
