"""Enforces terminology by injecting the target terms into the source.

The model then inflects them, and makes the rest of the sentence agree.
"""

from collections.abc import Sequence
from functools import cache, partial

from cohesa.backends.protocol import Backend, Context, DecodeTask, SupportsScoring, try_score_pairs
from cohesa.formats.document import splice
from cohesa.language.checks.quality_checks import detect_issues
from cohesa.language.inflection import count_term_occurrences, pluralize_term
from cohesa.pipeline.scheduler import Translate
from cohesa.pipeline.terminology.terms import TermMatch
from cohesa.text.placeholders import PROTECT_END, PROTECT_START, PlaceholderMasker

# In nats. If a memory term lowers the log-probability by more, the word has another sense here.
# The limit is higher for a user-supplied term, which the model may not know.
MAX_SCORE_LOSS, MAX_SCORE_LOSS_FOR_USER_TERM = 4.0, 15.0


class TermInjector:
    def __init__(self, backend: Backend, language: str) -> None:
        self.language = language
        # A sentence recurs whenever its context changes.
        self._get_score_loss = cache(partial(_compute_score_loss, backend))

    def translate_with_terms(
        self, translate: Translate, sentence: str, context: Context, matches: Sequence[TermMatch]
    ) -> DecodeTask[str]:
        best = yield from translate(sentence, context)
        required = [match for match in matches if match.origin_index is None]
        injected: list[TermMatch] = []
        if self._find_missing(required, best):
            best = yield from self._force_terms(translate, sentence, context, required, best)
            injected = required
        for match in self._find_missing([match for match in matches if match.origin_index is not None], best):
            attempt = yield from translate(self._inject_terms(sentence, [*injected, match]), context)
            max_loss = MAX_SCORE_LOSS_FOR_USER_TERM if match.is_user_supplied else MAX_SCORE_LOSS
            if (
                len(self._find_missing(matches, attempt)) < len(self._find_missing(matches, best))
                and len(self._find_missing(required, attempt)) <= len(self._find_missing(required, best))
                and len(detect_issues(sentence, attempt)) <= len(detect_issues(sentence, best))
                and self._get_score_loss(sentence, best, attempt) <= max_loss
            ):
                best, injected = attempt, [*injected, match]
        return best

    def _force_terms(
        self,
        translate: Translate,
        sentence: str,
        context: Context,
        matches: list[TermMatch],
        translation: str,
    ) -> DecodeTask[str]:
        """As a last resort a term is protected, and is then copied without inflection."""
        attempts = [translation]
        for injected in dict.fromkeys([tuple(self._find_missing(matches, translation)), tuple(matches)]):
            attempts.append((yield from translate(self._inject_terms(sentence, injected), context)))
            if not self._find_missing(matches, attempts[-1]):
                return attempts[-1]
        for protected in dict.fromkeys([tuple(self._find_missing(matches, attempts[-1])), tuple(matches)]):
            attempt = yield from translate(self._inject_terms(sentence, matches, protected), context)
            for term in map(self._inflect_term, protected):
                attempt = attempt.replace(PROTECT_START + term + PROTECT_END, term)
            attempts.append(attempt)
            if not self._find_missing(matches, attempt):
                break
        return min(attempts, key=lambda attempt: len(self._find_missing(matches, attempt)))

    def _find_missing(self, matches: Sequence[TermMatch], translation: str) -> list[TermMatch]:
        """A glossary term must occur as often as in the source, and a memory term once."""
        return [
            match
            for match in matches
            if count_term_occurrences(match.target, translation, self.language)
            < (sum(other.target == match.target for other in matches) if match.origin_index is None else 1)
        ]

    def _inflect_term(self, match: TermMatch) -> str:
        return pluralize_term(match.target, self.language) if match.is_plural else match.target

    def _inject_terms(
        self, sentence: str, matches: Sequence[TermMatch], protected: Sequence[TermMatch] = ()
    ) -> str:
        edits = []
        for match in sorted(matches, key=lambda match: match.start):
            term = self._inflect_term(match)
            if match in protected:
                term = PROTECT_START + term + PROTECT_END
            elif term.islower() and not match.start and sentence[0].isupper():
                term = term[0].upper() + term[1:]
            edits.append((match.start, match.end, term))
        return splice(sentence, edits)


def _compute_score_loss(backend: Backend, sentence: str, before: str, after: str) -> float:
    """Without scoring there is no evidence of another word sense, so the loss is 0."""
    if not isinstance(backend, SupportsScoring):
        return 0.0
    source, *targets = (PlaceholderMasker(text).text for text in (sentence, before, after))
    scores = try_score_pairs(backend, [([source], [target]) for target in targets])
    return scores[0] - scores[1] if scores else float("inf")
