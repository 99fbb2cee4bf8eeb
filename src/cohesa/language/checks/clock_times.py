"""Compares the times of day of a sentence and its translation."""

import re
from decimal import Decimal

from babel import Locale

from cohesa.language.checks.finding import MAX_FACT_COUNT, Finding, Status
from cohesa.text.numbers.clock_times import (
    ClockTime,
    find_clock_times,
    format_clock_time,
    get_possible_hours,
    has_day_period,
    is_named,
    mask_clock_times,
)
from cohesa.text.numbers.numerals import Span
from cohesa.text.numbers.quantities import Kind, find_quantities


class TimeComparison:
    """`masked_source` and `masked_target` have spaces for their times, which are not quantities."""

    def __init__(self, source: str, target: str, source_locale: Locale, target_locale: Locale) -> None:
        self._source, self._target, self._locale = source, target, target_locale
        times = [time for time in find_clock_times(source, source_locale.language) if time.is_explicit]
        candidates = find_clock_times(target, target_locale.language)
        self._unpaired = sorted(candidates[: 2 * MAX_FACT_COUNT], key=lambda time: not time.is_explicit)
        self._paired: list[ClockTime] = []
        self.findings = [self._compare_time(time) for time in times[:MAX_FACT_COUNT]]
        extra_times = [time for time in self._unpaired if time.is_explicit]
        # The numbers that the other times may stand for: "at 7.30" is "um 19:30 Uhr".
        self.extra_values = {
            Decimal(numeral)
            for time in extra_times
            for hour in (time.hour, time.hour % 12 or 12)
            for numeral in (hour, time.minutes[:2], f"{hour}.{time.minutes[:2]}", f"{hour}{time.minutes[:2]}")
        }
        self.masked_source = mask_clock_times(source, times)
        self.masked_target = mask_clock_times(target, self._paired + extra_times)

    def _compare_time(self, time: ClockTime) -> Finding:
        text = self._source[time.start : time.end]
        is_neutral = re.fullmatch("[0-9:.]+", text)  # It may also be a duration or a ratio.
        expected = Span(time.start, time.end, text if is_neutral else format_clock_time(time, self._locale))
        candidates = [other for other in self._unpaired if _has_same_dial(time, other)]
        correct = [other for other in candidates if self._has_same_hour(time, other)]
        if not candidates:
            return Finding(expected, Status.PRESERVED if self._is_paraphrased(time) else Status.CHANGED)
        other = (correct or candidates)[0]
        self._unpaired.remove(other)
        self._paired.append(other)
        edit = Span(other.start, other.end, self._repair_time(time, other, is_correct=bool(correct)))
        return Finding(expected, Status.PRESERVED if correct else Status.CHANGED, (edit,))

    def _repair_time(self, time: ClockTime, other: ClockTime, *, is_correct: bool) -> str:
        text = self._target[other.start : other.end]
        uses_meridiem = "a" in self._locale.time_formats["short"].pattern
        if is_correct:
            is_copied = time.has_meridiem and other.has_meridiem and not uses_meridiem
            return format_clock_time(time, self._locale) if is_copied else text
        is_other_number = text.isdigit() and not other.is_explicit
        if is_other_number or (
            time.hour > 12 and has_day_period(other, self._target, self._locale, ("morning",))
        ):
            return text
        if uses_meridiem or other.has_meridiem:
            return format_clock_time(time, self._locale)
        return re.sub("[0-9]+", str(time.hour), text, count=1)

    def _has_same_hour(self, time: ClockTime, other: ClockTime) -> bool:
        is_ambiguous = not time.has_meridiem and 1 <= time.hour <= 12  # "5 o'clock" is 5:00 or 17:00
        return is_ambiguous or time.hour in get_possible_hours(other, self._target, self._locale)

    def _is_paraphrased(self, time: ClockTime) -> bool:
        """A repeated time may be written once, and a full hour in words."""
        if any(_has_same_dial(time, other) and self._has_same_hour(time, other) for other in self._paired):
            return True
        spelled_times = [
            ClockTime(quantity.start, quantity.end, int(quantity.value or 0), "00", False, False)
            for quantity in find_quantities(self._target, self._locale)
            if quantity.kind is Kind.WORDS
        ]
        return is_named(time, self._target, self._locale) or any(
            _has_same_dial(time, other) and self._has_same_hour(time, other) for other in spelled_times
        )


def _has_same_dial(time: ClockTime, other: ClockTime) -> bool:
    """Return True if both times are equal on the 12-hour clock."""
    return (time.hour % 12, time.minutes) == (other.hour % 12, other.minutes)
