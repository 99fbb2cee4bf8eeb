"""Times of day, on the 12-hour and the 24-hour clock."""

import re
from datetime import time
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from babel import Locale
from babel.dates import format_time

from cohesa.text.numbers.numerals import Span, apply_edits

DAY_PERIOD_DISTANCE = 30  # characters between a time and a word such as "abends" that qualifies it
_MERIDIEM = r"[ap](?:\.\s?m(?:\.(?!\s*$)|\b)|m\b)"
_TIME = re.compile(
    r"(?<![A-Za-z0-9.,:/$€£])(?P<hour>[01]?[0-9]|2[0-4])"
    r"(?:(?P<separator>[:.]|\s?h\s?|\s(?:Uhr|heures?)\s)(?P<minutes>[0-5][0-9](?::[0-5][0-9])?))?"
    r"(?![.,:]?[0-9])"
    rf"(?:\s?(?P<meridiem>(?i:{_MERIDIEM}))|\s?(?P<suffix>Uhr|o['’]clock|h|heures?)\b|(?![A-Za-z]))"
)
_RANGE_GAP = re.compile(r"\s?[-–]\s?|\s(?:to|and|until|till|bis|und|à|et)\s")
# CLDR has the form for tables, "17:30". These languages have another one for prose.
_PROSE_FORMATS = {"de": ("{hour} Uhr", "{hour}:{minutes} Uhr"), "fr": ("{hour} h", "{hour} h {minutes}")}


class ClockTime(NamedTuple):
    start: int
    end: int
    hour: int  # on the 24-hour clock, if `has_meridiem`
    minutes: str  # with the seconds, if any: "30" or "30:15"
    has_meridiem: bool
    is_explicit: bool  # False for "5" or "7.30", which may be any number


def find_clock_times(text: str, language: str) -> list[ClockTime]:
    """Return every numeral that may be a time of day."""
    times = [_parse_time(match, language) for match in _TIME.finditer(text)]
    for index, (first, last) in enumerate(pairwise(times)):
        if last.is_explicit and not first.has_meridiem and _RANGE_GAP.fullmatch(text, first.end, last.start):
            times[index] = first._replace(is_explicit=True)
            if last.has_meridiem and first.hour <= 12:  # "3-5 pm" starts at 15:00, and "9-5 pm" at 9:00.
                hour = (last.hour - (last.hour - first.hour) % 12) % 24
                first_dial, last_dial = (first.hour % 12, first.minutes), (last.hour % 12, last.minutes)
                is_full_turn = first_dial >= last_dial and hour == last.hour
                times[index] = times[index]._replace(hour=(hour + 12 * is_full_turn) % 24, has_meridiem=True)
    return times


def _parse_time(match: re.Match[str], language: str) -> ClockTime:
    hour, end, meridiem = int(match["hour"]), match.end(), match["meridiem"]
    # The German "am Montag" has no meridiem.
    if meridiem == "am" and language == "de" and re.match(r"\s\w", match.string[end : end + 2]):
        meridiem, end = None, match.end("minutes" if match["minutes"] else "hour")
    if meridiem and hour <= 12:
        hour = hour % 12 + 12 * (meridiem[0] in "pP")
    is_explicit = (
        meridiem
        or (match["separator"] or "").strip() in (":", "h")
        or match["suffix"] in ("Uhr", "o'clock", "o’clock")
        or (match["suffix"] == "h" and language == "fr")
    )
    return ClockTime(
        match.start(), end, hour % 24, match["minutes"] or "00", bool(meridiem), bool(is_explicit)
    )


def mask_clock_times(text: str, clock_times: list[ClockTime]) -> str:
    """Replace them by spaces, which keeps the offsets."""
    return apply_edits(text, (Span(start, end, " " * (end - start)) for start, end, *_ in clock_times))


def get_possible_hours(clock_time: ClockTime, text: str, locale: Locale) -> set[int]:
    """The hours on the 24-hour clock that a reader may take `clock_time` for: "5 Uhr abends" may be 17."""
    if clock_time.has_meridiem or not 1 <= clock_time.hour <= 12:
        return {clock_time.hour}
    periods = ("night", "midnight") if clock_time.hour == 12 else ("afternoon", "evening", "night")
    is_shifted = has_day_period(clock_time, text, locale, periods)
    return {clock_time.hour, (clock_time.hour + 12 * is_shifted) % 24}


def has_day_period(clock_time: ClockTime, text: str, locale: Locale, periods: tuple[str, ...]) -> bool:
    """Return True if `text` has a name of one of CLDR's `periods` near `clock_time`."""
    stems = _get_day_period_stems(locale, periods)
    if "afternoon" in periods:  # CLDR's French night is "du matin".
        stems = stems - _get_day_period_stems(locale, ("morning",))
    nearby = text[max(0, clock_time.start - DAY_PERIOD_DISTANCE) : clock_time.end + DAY_PERIOD_DISTANCE]
    return any(stem in nearby.lower() for stem in stems)


def is_named(clock_time: ClockTime, text: str, locale: Locale) -> bool:
    """Return True if `clock_time` is midnight or noon, and `text` has the word for it."""
    periods = {0: ("midnight",), 12: ("noon", "afternoon1")}.get(clock_time.hour)
    if not periods or clock_time.minutes != "00":
        return False
    return any(stem in text.lower() for stem in _get_day_period_stems(locale, periods))


def format_clock_time(clock_time: ClockTime, locale: Locale) -> str:
    hour, minutes = clock_time.hour, clock_time.minutes
    if formats := _PROSE_FORMATS.get(locale.language):
        return formats[minutes != "00"].format(hour=hour, minutes=minutes)
    minute, _, second = minutes.partition(":")
    return format_time(
        time(hour, int(minute), int(second or 0)), "medium" if second else "short", locale=locale
    )


@cache
def _get_day_period_stems(locale: Locale, periods: tuple[str, ...]) -> set[str]:
    """The last word of each name, without the "s" of "abends"."""
    names = [
        entry for width in ("wide", "abbreviated") for entry in locale.day_periods["format"][width].items()
    ]
    return {
        re.split(r"[\s’']", name.lower())[-1].removesuffix("s")
        for key, name in names
        if key.startswith(periods)
    }
