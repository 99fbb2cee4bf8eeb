"""Translates one entry: splits it if it is long, verifies each result, and retries on quality issues."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

from cohesa.backends.protocol import (
    Backend,
    Context,
    DecodeTask,
    DecodingHints,
    TranslationRequest,
    try_score_pairs,
)
from cohesa.language import french, german
from cohesa.language.checks.facts import compare_facts, repair_facts
from cohesa.language.checks.finding import Status
from cohesa.language.checks.quality_checks import QualityIssue, detect_issues, lacks_final_punctuation
from cohesa.language.formality import FORMAL_PREFIXES, INFORMAL_PRONOUNS, detect_formality, invert_formality
from cohesa.pipeline.placeholders import translate_masked
from cohesa.text.labels import is_roman_numeral, remove_added_punctuation
from cohesa.text.languages import get_base_language
from cohesa.text.numbers.numerals import Span, apply_edits
from cohesa.text.placeholders import PROTECT_END, PROTECT_START, PlaceholderMasker, strip_protection_markers
from cohesa.text.sentences import find_sentence_spans, get_sentence_separator, split_in_half
from cohesa.text.typography import (
    balance_quotes,
    is_uppercase_sentence,
    remove_quotes,
    split_outer_quotes,
    to_sentence_case,
)

MIN_WORDS_TO_SPLIT = 8
_FATAL_ISSUES = {QualityIssue.EMPTY, QualityIssue.REPETITION, QualityIssue.HALLUCINATION}

TranslateRequest = Callable[[TranslationRequest], DecodeTask[str]]


class SentenceTranslator:
    def __init__(self, backend: Backend, source: str, target: str, *, plain: bool = False) -> None:
        self.backend, self.source, self.target, self.plain = backend, source, target, plain

    def __call__(self, request: TranslationRequest) -> DecodeTask[str]:
        """Preserve the whitespace around `request.text` and between its sentences."""
        if self.plain:
            stripped = request.text.strip()
            normalized = request._replace(text=unicodedata.normalize("NFC", stripped))
            return request.text.replace(stripped, (yield from self._translate_with_retries(normalized)), 1)
        masker = PlaceholderMasker(request.text)
        text = unicodedata.normalize("NFC", masker.text)
        context = tuple(
            (PlaceholderMasker(source).text, PlaceholderMasker(target).text)
            for source, target in request.context
            if self._is_usable_context(source, target)
        )

        def translate(sentence: str) -> DecodeTask[str]:
            return self._translate_sentence(request._replace(text=sentence, context=context))

        parts: list[str] = []
        offset = 0
        for start, end in find_sentence_spans(text, self.source):
            parts.append(get_sentence_separator(text[offset:start], self.target) if parts else text[:start])
            parts.append(
                (yield from translate_masked(translate, text[start:end], masker.unmask_text, self.source))
            )
            context, offset = self._extend_context(context, text[start:end], parts[-1]), end
        return masker.unmask_text("".join(parts) + text[offset:])

    def _translate_sentence(self, request: TranslationRequest) -> DecodeTask[str]:
        """The back end gets the sentence without its outer quotation marks, and not in uppercase."""
        if is_roman_numeral(request.text):
            return request.text
        opening, inner, closing = split_outer_quotes(request.text)
        is_uppercase = is_uppercase_sentence(inner)
        text = to_sentence_case(inner, get_base_language(self.source)) if is_uppercase else inner
        request = request._replace(text=text)
        translation = yield from self._translate_with_retries(request)
        if has_wrong_formality(request, translation, self.target):
            if request.formality == "formal":
                translation = yield from self._retranslate_formal(request, translation)
            elif get_base_language(self.target) == "de":
                translation = german.rewrite_as_informal(text, translation)
            else:
                translation = french.rewrite_as_informal(
                    text, translation, partial(self._select_most_probable, text)
                )
        translation = remove_added_punctuation(text, balance_quotes(text, translation), self.target)
        return opening + (translation.upper() if is_uppercase else translation) + closing

    def _retranslate_formal(self, request: TranslationRequest, translation: str) -> DecodeTask[str]:
        """Prime the model with a formal opening, and remove it from the result."""
        text, language = request.text, get_base_language(self.target)
        if self.backend.exceeds_max_length(text):
            return (yield from self._translate_halves(request, self._translate_sentence))
        for banned_words, (source_prefix, prefix) in product(
            [(), INFORMAL_PRONOUNS[language]], FORMAL_PREFIXES[language]
        ):
            output = yield from _decode_text(
                request, f"{source_prefix} {text}", prefix=prefix, banned_words=banned_words
            )
            candidate = self._repair_facts(text, output.removeprefix(prefix).lstrip())
            candidate = candidate[:1].upper() + candidate[1:] if translation[:1].isupper() else candidate
            if (
                output.startswith(prefix)
                and self._find_issues(text, candidate) <= self._find_issues(text, translation)
                and not has_wrong_formality(request, candidate, language)
            ):
                return candidate
        return translation

    def _select_most_probable(self, text: str, translations: list[str]) -> int:
        scores = try_score_pairs(self.backend, [([text], [translation]) for translation in translations])
        return scores.index(max(scores)) if scores else 0

    def _translate_with_retries(self, request: TranslationRequest) -> DecodeTask[str]:
        """Return the source text if every attempt has a fatal issue."""
        text = request.text
        if not self.backend.has_known_words(text):
            return self._repair_facts(text, text)
        if self.backend.exceeds_max_length(text) and len(text) > 1:
            return (yield from self._translate_halves(request, self._translate_with_retries))
        best = self._repair_facts(text, (yield request))
        if self.plain or not (best_issues := self._find_issues(text, best)):
            return best or text
        for attempt in self._generate_retries(request, best, best_issues):
            translation = self._repair_facts(text, (yield from attempt))
            if _get_severity(issues := self._find_issues(text, translation)) < _get_severity(best_issues):
                best, best_issues = translation, issues
            if not best_issues:
                break
        return text if best_issues & _FATAL_ISSUES else best

    def _repair_facts(self, text: str, translation: str) -> str:
        return translation if self.plain else repair_facts(text, translation, self.source, self.target)

    def _find_issues(self, text: str, translation: str) -> set[QualityIssue]:
        """Stricter than `detect_issues`: a unit conversion or a missing final stop is retried too."""
        issues = set(detect_issues(text, translation, self.source, self.target))
        if self._find_changed_facts(text, translation):
            issues.add(QualityIssue.NUMBER)
        if lacks_final_punctuation(text, translation):
            issues.add(QualityIssue.OMISSION)
        return issues

    def _find_changed_facts(self, text: str, translation: str) -> tuple[Span, ...]:
        findings = compare_facts(text, translation, self.source, self.target)
        return tuple(finding.expected for finding in findings if finding.status is not Status.PRESERVED)

    def _generate_retries(
        self, request: TranslationRequest, translation: str, issues: set[QualityIssue]
    ) -> Iterator[DecodeTask[str]]:
        text, isolated = request.text, request._replace(context=())
        if issues == {QualityIssue.NUMBER}:
            yield from self._generate_fact_retries(request, translation)
        if issues & {QualityIssue.EMPTY, QualityIssue.HALLUCINATION}:
            # Models translate quoted speech closely, where a bare sentence may recall memorized text.
            if text == remove_quotes(text):
                yield _decode_text(isolated, f'"{text}"', remove_quotes)
            yield _decode_text(isolated, text, greedy=True)
            yield _decode_text(isolated, f"- {text}", lambda output: output.lstrip("-–— "), greedy=True)
        if text[-1].isalnum() or text[0].islower():  # Models translate sentences better than headings.
            stop = "." * text[-1].isalnum()
            sentence = text[0].upper() + text[1:] + stop
            yield _decode_text(request, sentence, lambda output: output.removesuffix(stop))
        if len(text.split()) >= MIN_WORDS_TO_SPLIT or QualityIssue.OMISSION in issues:
            yield self._translate_halves(request, self._translate_with_retries)
        if QualityIssue.REPETITION in issues:
            yield _decode_text(isolated, text, no_repeat_ngram_size=1 if len(text.split()) <= 2 else 2)
        if QualityIssue.UNTRANSLATED in issues:
            yield _decode_text(isolated, text, no_repeat_ngram_size=3, ban_source_ngrams=True)

    def _generate_fact_retries(
        self, request: TranslationRequest, translation: str
    ) -> Iterator[DecodeTask[str]]:
        """Inject the changed facts into the source in the target language: as text, and then masked."""
        text = request.text
        changed_facts = self._find_changed_facts(text, translation)
        if (injected := apply_edits(text, changed_facts)) != text:
            yield _decode_text(request, injected)
        findings = compare_facts(text, translation, self.source, self.target)
        for facts in dict.fromkeys([changed_facts, tuple(finding.expected for finding in findings)]):
            yield _decode_with_masked_facts(request, facts)

    def _translate_halves(self, request: TranslationRequest, translate: TranslateRequest) -> DecodeTask[str]:
        first, second = split_in_half(request.text)
        head = yield from translate(request._replace(text=first.strip()))
        context = self._extend_context(request.context, first, head)
        tail = yield from translate(request._replace(text=second.strip(), context=context))
        splits_word = first[-1].isascii() and not first[-1].isspace() and not second[0].isspace()
        head = head.removesuffix(".") if first.rstrip()[-1] != "." else head
        return head + ("" if splits_word else get_sentence_separator(" ", self.target)) + tail

    def _extend_context(self, context: Context, source: str, target: str) -> Context:
        context_size = self.backend.info.source_context_size
        return (*context, (source, target))[-context_size:] if context_size else ()

    def _is_usable_context(self, source: str, target: str) -> bool:
        """An error must not propagate. A short translation is harmless, and user-supplied ones often are."""
        issues = detect_issues(source, target, self.source, self.target) if target else ()
        return set(issues) <= {QualityIssue.OMISSION}


def has_wrong_formality(request: TranslationRequest, translation: str, target: str) -> bool:
    if not request.formality:
        return False
    return invert_formality(request.formality) in detect_formality(
        request.text, translation, get_base_language(target)
    )


def _decode_text(
    request: TranslationRequest, text: str, postprocess: Callable[[str], str] = str, **hints: Any
) -> DecodeTask[str]:
    return postprocess((yield request._replace(text=text, hints=DecodingHints(**hints))))


def _decode_with_masked_facts(request: TranslationRequest, facts: tuple[Span, ...]) -> DecodeTask[str]:
    protected_facts = (fact._replace(text=PROTECT_START + fact.text + PROTECT_END) for fact in facts)
    masker = PlaceholderMasker(apply_edits(request.text, protected_facts))
    return strip_protection_markers(masker.unmask_text((yield request._replace(text=masker.text))))


def _get_severity(issues: set[QualityIssue]) -> int:
    """A changed fact outweighs all other issues of a usable translation."""
    return len(issues) + 4 * (QualityIssue.NUMBER in issues) + 10 * bool(issues & _FATAL_ISSUES)
