"""Attributes the words of a translation to context, the term memory, the glossary or formality."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import partial
from typing import Literal, NamedTuple

from cohesa.backends.protocol import DecodeTask, try_score_pairs
from cohesa.cohesion.words import Token, get_token_texts, split_words, stop_words
from cohesa.language.inflection import count_term_occurrences
from cohesa.pipeline.documents import DocumentState, DocumentTranslator

MIN_ABLATION_EFFECT = 0.5  # nats by which masking a context phrase must reduce the margin of a change
MAX_ABLATED_PHRASES = 24
_WORD = re.compile(r"\w+['’]?")

Cause = Literal["context", "glossary", "term memory", "address"]
STAGE_CAUSES: tuple[Cause, ...] = ("context", "address", "glossary", "term memory")


class Link(NamedTuple):
    """`translation[start:end]` of an earlier sentence of the document."""

    sentence: int
    start: int
    end: int


class Change(NamedTuple):
    start: int
    end: int  # equals `start` for a deletion
    cause: Cause
    otherwise: str
    links: list[Link]


class SentenceExplanation(NamedTuple):
    source: str
    translation: str
    alone: str  # the translation without context, terms or formality
    changes: list[Change]


class Explainer:
    """Retranslates each sentence, adding one cause at a time. A change is attributed to the last cause."""

    def __init__(self, translator: DocumentTranslator, document: DocumentState) -> None:
        self.translator, self.document, self.language = translator, document, translator.target_language
        self.scheduler = translator.create_scheduler(document)

    def explain_entries(self) -> list[SentenceExplanation]:
        document, translations = self.document, self.document.get_translations()
        stages: dict[int, list[str]] = {index: [] for index in self.scheduler.pending_indices}
        tasks = (self._translate_stages(*item) for item in stages.items())
        self.translator.watch.run_tasks(self.translator.engine, tasks)
        explanations = [
            SentenceExplanation(entry, text, text, []) for entry, text in zip(document.entries, translations)
        ]

        def map_span(index: int, start: int, end: int) -> tuple[int, int]:
            return _map_span(document.targets[index], translations[document.entry_indices[index]], start, end)

        for index, outputs in stages.items():
            changes = [
                Change(
                    *map_span(index, start, end),
                    cause,
                    otherwise,
                    [Link(document.entry_indices[link.sentence], *map_span(*link)) for link in links],
                )
                for start, end, cause, otherwise, links in self._find_changes(index, outputs)
            ]
            entry_index = document.entry_indices[index]
            alone = document.format_translation(entry_index, outputs[0])
            explanations[entry_index] = explanations[entry_index]._replace(alone=alone, changes=changes)
        return explanations

    def _translate_stages(self, index: int, outputs: list[str]) -> DecodeTask[None]:
        """Append the translation that precedes each of `STAGE_CAUSES` to `outputs`."""
        context, formality = self.scheduler.get_context(index), self.translator.formality
        translate = partial(self.translator.translate_sentence, self.document.sources[index])
        glossary_matches = [
            match for match in self.document.term_matches.get(index, []) if match.origin_index is None
        ]
        outputs.append((yield from translate((), [], None)))
        outputs.append((yield from translate(context, [], None)))
        outputs.append((yield from translate(context, [], formality)))
        outputs.append((yield from translate(context, glossary_matches, formality)))

    def _find_changes(self, index: int, outputs: list[str]) -> Iterator[Change]:
        """Links refer to `document.targets`."""
        self.translator.watch.raise_if_cancelled()
        final = self.document.targets[index]
        stage_diffs = [list(_diff_words(output, final)) for output in outputs]
        for start, end, otherwise in stage_diffs[0]:
            *_, cause = (
                cause
                for cause, diffs in zip(STAGE_CAUSES, stage_diffs)
                if any(diff_start <= end and start <= diff_end for diff_start, diff_end, _ in diffs)
            )
            if cause == "context":
                alternative = f"{final[:start]}{otherwise}{' ' * (start == end)}{final[end:]}"
                links = self._find_context_links(index, " ".join(alternative.split()))
            else:
                links = list(self._find_term_links(index, final[start:end])) if cause == "term memory" else []
            yield Change(start, end, cause, otherwise, links)

    def _find_term_links(self, index: int, changed_text: str) -> Iterator[Link]:
        for match in self.document.term_matches.get(index, []):
            if match.origin_index is None:
                continue
            origin_words = split_words(self.document.targets[match.origin_index])
            for part in match.target.split():
                if count_term_occurrences(part, changed_text, self.language):
                    words = (
                        word
                        for word in origin_words
                        if count_term_occurrences(part, word.text, self.language)
                    )
                    if word := next(words, None):
                        yield Link(match.origin_index, word.start, word.end)

    def _find_context_links(self, index: int, alternative: str) -> list[Link]:
        """Return the context phrase whose ablation most reduces the model's margin over `alternative`."""
        document, backend = self.document, self.translator.backend
        first_index = max(0, index - backend.info.context_size)
        sources, context = document.sources[first_index : index + 1], document.targets[first_index:index]
        phrases = [
            Link(position, *span)
            for position, text in enumerate(context)
            for span in self._find_phrases(text)
        ][-MAX_ABLATED_PHRASES:]
        pairs = [
            (sources, [*targets, candidate])
            for targets in [context, *(_mask_phrase(phrase, context) for phrase in phrases)]
            for candidate in (document.targets[index], alternative)
        ]
        if not phrases or not (scores := try_score_pairs(backend, pairs)):
            return []
        margin, *ablated_margins = (actual - other for actual, other in zip(scores[::2], scores[1::2]))
        min_margin, phrase = min(zip(ablated_margins, phrases))
        link = phrase._replace(sentence=first_index + phrase.sentence)
        return [link] if margin - min_margin >= MIN_ABLATION_EFFECT else []

    def _find_phrases(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the span of each content word with a preceding stop word: an article marks gender too."""
        words = split_words(text)
        is_stop_word = [word.text.lower() in stop_words(self.language) for word in words]
        for index, word in enumerate(words):
            if not is_stop_word[index]:
                max_distance = 1 if words[index - 1].text.istitle() else 2  # allows for an adjective
                preceding = range(index)[::-1][:max_distance]
                yield (
                    words[next((other for other in preceding if is_stop_word[other]), index)].start,
                    word.end,
                )


def _map_span(raw: str, typeset: str, start: int, end: int) -> tuple[int, int]:
    """Map a span of words from the model's output to its typeset form, which has the same words."""
    offsets = {len(raw): len(typeset)}  # for a deletion at the end
    for raw_word, word in zip(_WORD.finditer(raw), _WORD.finditer(typeset)):
        offsets.update(zip(range(raw_word.start(), raw_word.end() + 1), range(word.start(), word.end() + 1)))
    return offsets.get(start, start), offsets.get(end, end)


def _mask_phrase(phrase: Link, context: list[str]) -> list[str]:
    index, start, end = phrase
    return [*context[:index], context[index][:start] + "…" + context[index][end:], *context[index + 1 :]]


def _diff_words(before: str, after: str) -> Iterator[tuple[int, int, str]]:
    """Yield each span of `after` that differs, with the text that `before` has there."""
    old, new = (
        [Token(match[0], *match.span()) for match in _WORD.finditer(text)] for text in (before, after)
    )
    matcher = SequenceMatcher(None, get_token_texts(old), get_token_texts(new), autojunk=False)
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            start = new[new_start].start if new_start < len(new) else len(after)
            replaced = before[old[old_start].start : old[old_end - 1].end] if old_end > old_start else ""
            yield start, new[new_end - 1].end if new_end > new_start else start, replaced


def format_changes(sentences: Sequence[SentenceExplanation]) -> Iterator[tuple[int, str]]:
    """Yield the sentence index and a description of each change."""
    for index, sentence in enumerate(sentences):
        for start, end, cause, otherwise, links in sentence.changes:
            antecedents = " and ".join(
                f"{sentences[origin].translation[slice(*span)]!r} ({index - origin} back)"
                for origin, *span in links
            )
            description = f"{cause} gives {sentence.translation[start:end]!r} for {otherwise!r}"
            yield index, f"{description}, after {antecedents}" if links else description
