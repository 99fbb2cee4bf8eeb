"""The term memory: finds the names and terms that repeat in a document, and their first translations."""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from cohesa.backends.protocol import Alignment, TextPair
from cohesa.cohesion.tags import tag_document
from cohesa.cohesion.words import Token, get_token_texts, stop_words
from cohesa.language.inflection import COMPOUNDING, lemmatize_term
from cohesa.pipeline.terminology.terms import TermMatch, get_term_key, is_plural, tokenize_unprotected

MAX_TERM_WORDS = 4
MIN_ALIGNMENT_RATIO = 0.5  # of a target word's alignment weight that must fall on the term
_WORD = re.compile(r"\w+(?:-\w+)*")

AlignPairs = Callable[[list[TextPair]], list[Alignment]]


class Mention(NamedTuple):
    sentence_index: int
    words: list[Token]
    is_name: bool

    @property
    def span(self) -> tuple[int, int]:
        return self.words[0].start, self.words[-1].end


@dataclass
class TermMemory:
    source: str
    target: str
    is_rare_word: Callable[[str], bool]
    align_pairs: AlignPairs | None  # Without it, only names that were copied are found.

    def resolve_terms(
        self, sources: Sequence[str], targets: Sequence[str], protected_names: Set[str] = frozenset()
    ) -> tuple[dict[str, str], dict[int, list[TermMatch]]]:
        """Return the first translation of each term, and its later matches by sentence index.

        `protected_names` were mistranslated in `targets`, so their translations are not propagated.
        """
        terms, matches = {name: name for name in sorted(protected_names)}, dict[int, list[TermMatch]]()
        repeated = [
            mentions
            for mentions in self.find_repeated_terms(sources)
            if all(protected_names.isdisjoint(get_token_texts(mention.words)) for mention in mentions)
        ]
        translations = self.find_translations([mentions[0] for mentions in repeated], sources, targets)
        for (first, *later), translation in zip(repeated, translations):
            if not translation:
                continue
            term = sources[first.sentence_index][slice(*first.span)]
            if not first.is_name:
                *modifiers, head = (term if term.isupper() else term.lower()).split()
                singular = get_term_key([head], self.source) if is_plural([head], self.source) else (head,)
                term, translation = (
                    " ".join([*modifiers, *singular]),
                    lemmatize_term(translation, self.target),
                )
            terms[term] = translation
            for mention in later:
                plural = not mention.is_name and is_plural(get_token_texts(mention.words), self.source)
                match = TermMatch(*mention.span, translation, plural, first.sentence_index)
                matches.setdefault(mention.sentence_index, []).append(match)
        return terms, matches

    def find_repeated_terms(self, sources: Sequence[str]) -> list[list[Mention]]:
        """Return the mentions of each term that occurs in more than one sentence."""
        groups: dict[tuple[str, ...], list[Mention]] = {}
        sentences = list(map(tokenize_unprotected, sources))
        for index, (tokens, tags) in enumerate(zip(sentences, self._tag_sentences(sentences))):
            for mention in self._find_mentions(index, tokens, tags):
                words = get_token_texts(mention.words)
                key = tuple(words) if mention.is_name else get_term_key(words, self.source)
                groups.setdefault(key, []).append(mention)
        return [group for group in groups.values() if group[0].sentence_index != group[-1].sentence_index]

    def find_translations(
        self, mentions: Sequence[Mention], sources: Sequence[str], targets: Sequence[str]
    ) -> list[str]:
        """Return the target words of each mention, or "" where the alignment is ambiguous."""
        pairs = [(sources[mention.sentence_index], targets[mention.sentence_index]) for mention in mentions]
        copies = [_find_copied_name(mention, *pair) for mention, pair in zip(mentions, pairs)]
        if not self.align_pairs:
            return copies
        unresolved = [pair for pair, copy in zip(pairs, copies) if not copy]
        alignments = dict(zip(unresolved, self.align_pairs(unresolved)))
        return [
            copy or self._extract_aligned_words(mention, pair[1], alignments[pair])
            for mention, pair, copy in zip(mentions, pairs, copies)
        ]

    def _find_mentions(self, sentence_index: int, tokens: list[Token], tags: list[str]) -> Iterator[Mention]:
        """Yield names, noun sequences, and single nouns that are rare."""
        for kind, group in groupby(zip(tokens, tags), key=lambda item: self._classify_token(*item)):
            words = [token for token, _ in group]
            if (
                kind
                and len(words) <= MAX_TERM_WORDS
                and (kind == "name" or words[1:] or self._is_rare(*words))
            ):
                yield Mention(sentence_index, words, kind == "name")

    def _is_rare(self, noun: Token) -> bool:
        return self.is_rare_word(*get_term_key([noun.text], self.source))

    def _tag_sentences(self, sentences: list[list[Token]]) -> list[list[str]]:
        """Only English has a tagger. Elsewhere, a capital inside a sentence marks a name or a German noun."""
        if self.source == "en":
            return tag_document(list(map(get_token_texts, sentences)))
        noun_tag = "NN" if self.source == "de" else "NNP"
        return [
            [noun_tag * (index > 0 and token.text.istitle()) for index, token in enumerate(tokens)]
            for tokens in sentences
        ]

    def _classify_token(self, token: Token, tag: str) -> str | None:
        is_noun = tag.startswith("NN") and token.text.isalpha() and len(token.text) > 1
        if not is_noun or token.text.lower() in stop_words(self.source):
            return None
        return "name" if tag.startswith("NNP") and not token.text.islower() else "noun"

    def _extract_aligned_words(self, mention: Mention, target: str, alignment: Alignment) -> str:
        start, end = mention.span
        words = [Token(match[0], *match.span()) for match in _WORD.finditer(target)]
        in_mention = (start <= alignment.sources) & (alignment.sources < end)  # [source spans]
        ratios = alignment.weights[:, in_mention].sum(1) / alignment.weights.sum(1).clip(min=1e-9)
        content_indices, selected = [], []
        for index, word in enumerate(words):
            if word.text.lower() not in stop_words(self.target):
                content_indices.append(index)
                word_ratios = ratios[(word.start <= alignment.targets) & (alignment.targets < word.end)]
                if len(word_ratios) and word_ratios.mean() >= MIN_ALIGNMENT_RATIO:
                    selected.append(index)
        if not selected or selected != [
            index for index in content_indices if selected[0] <= index <= selected[-1]
        ]:
            return ""
        translation = target[words[selected[0]].start : words[selected[-1]].end]
        min_words = 1 if self.target in COMPOUNDING else len(mention.words)  # Fewer would lose meaning.
        if (
            not re.fullmatch(r"[\w '’-]+", translation)
            or not min_words <= len(selected) <= len(mention.words) + 1
        ):
            return ""
        if self.target == "de":
            return translation if words[selected[-1]].text[0].isupper() else ""
        return translation if mention.is_name or selected[0] else translation[0].lower() + translation[1:]


def _find_copied_name(mention: Mention, source: str, target: str) -> str:
    name = source[slice(*mention.span)]
    return name if mention.is_name and re.search(rf"\b{re.escape(name)}\b", target) else ""
