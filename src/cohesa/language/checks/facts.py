"""Checks and repairs the facts of a translation: its numbers, units, currencies and times of day."""

import re
from functools import lru_cache

from cohesa.language.checks.clock_times import TimeComparison
from cohesa.language.checks.finding import Finding, Status
from cohesa.language.checks.quantities import MAX_PARAPHRASED_NUMBER, QuantityComparison
from cohesa.text.numbers.clock_times import find_clock_times, mask_clock_times
from cohesa.text.numbers.numerals import NUMERAL, Span, apply_edits, get_locale

_OTHER_DIGIT = re.compile(r"[^\D0-9]")  # Arabic-Indic, full-width and so on


@lru_cache(256)  # A translation is repaired, and then checked.
def compare_facts(
    source: str, target: str, source_language: str | None, target_language: str | None
) -> tuple[Finding, ...]:
    """Return a finding for each fact of `source`. Without both locales, only digits are compared."""
    source, target = (_OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text) for text in (source, target))
    source_locale, target_locale = get_locale(source_language), get_locale(target_language)
    if not (source_locale and target_locale):
        return _compare_digits(source, target)
    times = TimeComparison(source, target, source_locale, target_locale)
    quantities = QuantityComparison(
        times.masked_source, times.masked_target, source_locale, target_locale, times.extra_values
    )
    return (*times.findings, *quantities.findings)


def repair_facts(source: str, target: str, source_language: str, target_language: str) -> str:
    """Write the numbers of `target` in its locale's notation, and restore changed units, scales and hours."""
    findings = compare_facts(source, target, source_language, target_language)
    return apply_edits(target, [edit for finding in findings for edit in finding.edits])


def _compare_digits(source: str, target: str) -> tuple[Finding, ...]:
    def parse_digits(numeral: str) -> str:
        return re.sub("[^0-9]", "", numeral).lstrip("0")

    def list_digits(text: str) -> set[str]:
        return set(map(parse_digits, re.findall(NUMERAL, text) + re.findall("[0-9]+", text)))

    times = [time for time in find_clock_times(source, "en") if time.is_explicit]
    numerals = list_digits(target)
    has_new_number = not numerals <= list_digits(source)
    small_numbers = set() if has_new_number else {str(number) for number in range(MAX_PARAPHRASED_NUMBER + 1)}
    findings = []
    for match in re.finditer(NUMERAL, mask_clock_times(source, times)):
        groups = set(map(parse_digits, re.findall("[0-9]+", match[0])))
        is_preserved = parse_digits(match[0]) in numerals or groups <= numerals or match[0] in small_numbers
        status = Status.PRESERVED if is_preserved else Status.CHANGED
        findings.append(Finding(Span(*match.span(), match[0]), status))
    return tuple(findings)
