"""Compares the quantities of a sentence and its translation: values, scale words and units."""

import re
from collections.abc import Callable
from decimal import Decimal
from itertools import pairwise
from math import isclose

from babel import Locale

from cohesa.language.checks.finding import MAX_FACT_COUNT, Finding, Status
from cohesa.text.numbers.localization import (
    get_notation_edit,
    localize_numeral,
    localize_quantity,
    localize_unit,
)
from cohesa.text.numbers.numerals import Span
from cohesa.text.numbers.quantities import Kind, Quantity, find_quantities
from cohesa.text.numbers.units import (
    OPTIONAL_UNITS,
    SCALE_SUFFIXES,
    UNIT_SIZES,
    convert_to_common_unit,
    get_dimension,
    get_lexicon,
    is_currency,
)

MAX_PARAPHRASED_NUMBER = 12  # A translation may say "both" for 2, or "a dozen" for 12.
CONVERSION_TOLERANCE = 0.2  # relative; "20 feet" may be "7 mètres"
_MINUS = re.compile(r"(?i)[-−–]|minus|moins|menos?|n[eé]gati|unter|sous")
_DECADE_OR_ORDINAL = re.compile(r"(?:['’]?s|st|nd|rd|th)\b")  # "in my 20s", "le XXe siècle"
# What may follow an amount without being a currency that the lexicon lacks.
_NO_NOUN = re.compile(
    r"\s*(?:[^\w\s-]|$)|\s(?:an?|and|at|by|each|for|from|in|is|last|more|on|or|per|this|to|was)\b"
)


class QuantityComparison:
    def __init__(
        self,
        source: str,
        target: str,
        source_locale: Locale,
        target_locale: Locale,
        extra_values: set[Decimal],
    ) -> None:
        """`extra_values` are numbers that `target` states other than as quantities."""
        self._source, self._target, self._locales = source, target, (source_locale, target_locale)
        self._source_lexicon, self._target_lexicon = map(get_lexicon, self._locales)
        self.findings: list[Finding] = []
        quantities = find_quantities(source, source_locale)[:MAX_FACT_COUNT]
        if not (facts := _select_facts(quantities)):
            return
        others = find_quantities(target, target_locale)[: 2 * MAX_FACT_COUNT]
        pairs, self._unpaired = _pair_quantities(quantities, others)
        self._target_values = extra_values.union(*map(_get_values, others))
        readings = map(self._get_readings, quantities)
        source_values = {quantity.mantissa for quantity in quantities}.union(*readings)
        self._new_numbers = [other for other in self._unpaired if not _get_values(other) & source_values]
        for quantity in facts:
            text = "-" * quantity.is_negative + localize_quantity(quantity, *self._locales)
            expected = Span(quantity.start - quantity.is_negative, quantity.end, text)
            other = pairs.get(quantity)
            status, edits = (
                self._compare_pair(quantity, other) if other else (self._check_unpaired(quantity), [])
            )
            self.findings.append(Finding(expected, status, tuple(edits)))

    def _get_readings(self, quantity: Quantity) -> set[Decimal]:
        """The values by which a translation may render `quantity`."""
        values, (start, end, _) = _get_values(quantity), quantity.numeral
        if mantissa := quantity.mantissa:
            suffix = re.split(r"\W", self._source[end : end + 4].lstrip("'’"))[0]
            if suffix == "s" or self._source.endswith(("'", "’"), 0, start):  # "the 1990s", "in '71"
                values |= {mantissa % 100, mantissa // 100 + 1}
                values |= {mantissa + century for century in (1800, 1900, 2000)}
            if suffix.lower() in SCALE_SUFFIXES:  # "10k"
                values.add(mantissa * SCALE_SUFFIXES[suffix.lower()])
        return values

    def _check_unpaired(self, quantity: Quantity) -> Status:
        text, values = quantity.numeral.text, self._get_readings(quantity)
        if quantity.kind is Kind.IDENTIFIER and not text.isdigit():
            is_spelled_date = _is_date(quantity) and len(values - self._target_values) <= 1  # the month
            return Status.PRESERVED if text in self._target or is_spelled_date else Status.CHANGED
        if values & self._target_values:  # It is not repeated.
            return Status.PRESERVED
        if any(_is_conversion(quantity, other) for other in self._unpaired):
            return Status.CONVERTED
        is_contradicted = any(_contradicts(quantity, other) for other in self._new_numbers)
        return (
            Status.PRESERVED if self._may_be_paraphrased(quantity) and not is_contradicted else Status.CHANGED
        )

    def _may_be_paraphrased(self, quantity: Quantity) -> bool:
        if quantity.kind is Kind.WORDS or _DECADE_OR_ORDINAL.match(self._source, quantity.end):
            return True
        is_small = quantity.numeral.text.isdigit() and max(_get_values(quantity)) <= MAX_PARAPHRASED_NUMBER
        return is_small and self._is_unit_stated(quantity)

    def _is_unit_stated(self, quantity: Quantity) -> bool:
        is_optional = set(quantity.units) <= OPTIONAL_UNITS
        return is_optional or self._target_lexicon.is_mentioned(quantity.units, self._target)

    def _compare_pair(self, quantity: Quantity, other: Quantity) -> tuple[Status, list[Span]]:
        numeral = self._choose_numeral(quantity, other)
        is_same_numeral = numeral == other.numeral.text or _is_read_correctly(quantity, other)
        is_same_scale = self._has_same_scale(quantity, other)
        is_same_unit = self._has_same_unit(quantity, other)
        is_same_sign = not quantity.is_negative or _MINUS.search(self._target)
        edits = [] if is_same_scale else self._repair_scale(quantity, other)
        edits += [] if is_same_unit else self._repair_unit(quantity, other)
        if edits or other.kind is Kind.WORDS:
            edits.append(other.numeral._replace(text=numeral))
        elif self._has_copied_suffix(quantity, other):
            edits.append(Span(other.start, other.end, localize_quantity(quantity, *self._locales)))
        else:
            edits.append(get_notation_edit(other, numeral, self._target, self._locales[1]))
        is_preserved = is_same_numeral and is_same_scale and is_same_unit and is_same_sign
        return Status.PRESERVED if is_preserved else Status.CHANGED, edits

    def _has_copied_suffix(self, quantity: Quantity, other: Quantity) -> bool:
        """Return True for the English "£10m" in a translation."""
        texts = self._source[quantity.start : quantity.end], self._target[other.start : other.end]
        has_suffix = other.scale_name and other.scale_name.text.lower() in SCALE_SUFFIXES
        return bool(has_suffix) and texts[0] == texts[1] and self._locales[1].language != "en"

    def _choose_numeral(self, quantity: Quantity, other: Quantity) -> str:
        is_model_choice = (
            Kind.WORDS in (quantity.kind, other.kind)
            or not _has_same_mantissa(quantity, other)  # "2.4 million" for "2,400,000"
            or (quantity.kind is Kind.AMBIGUOUS and other.mantissa == quantity.mantissa)
        )
        return other.numeral.text if is_model_choice else localize_numeral(quantity, *self._locales)

    def _has_same_scale(self, quantity: Quantity, other: Quantity) -> bool:
        # The scale word of "les six derniers millions" is not next to its numeral.
        detached_scales = {number.scale for number in self._unpaired if not number.numeral.text}
        return (
            quantity.scale == other.scale
            or (other.scale == 1 and quantity.scale in detached_scales)
            or bool(self._get_readings(quantity) & _get_values(other))
        )

    def _has_same_unit(self, quantity: Quantity, other: Quantity) -> bool:
        if quantity.units and other.units:
            is_plain_celsius = (quantity.units[0], other.units[0]) == ("temperature-celsius", "angle-degree")
            return is_plain_celsius or _shares_unit(quantity, other)
        if set(quantity.units + other.units) <= OPTIONAL_UNITS:
            return True
        if other.units:
            return self._source_lexicon.is_mentioned(other.units, self._source)
        is_million = quantity.unit_name and quantity.unit_name.text in "mM" and quantity.value != other.value
        is_noun = quantity.kind is Kind.WORDS  # "two feet" may be "zwei Füße"
        return is_noun or bool(is_million) or self._is_unit_stated(quantity)

    def _repair_scale(self, quantity: Quantity, other: Quantity) -> list[Span]:
        if not other.scale_name or min(quantity.scale, other.scale) <= 1000:  # "mille" is not a noun
            return []
        count = other.mantissa if other.numeral.text and other.mantissa else Decimal(2)
        name = self._target_lexicon.get_scale_name(quantity.scale, count)
        return [other.scale_name._replace(text=name)] if name else []

    def _repair_unit(self, quantity: Quantity, other: Quantity) -> list[Span]:
        """Replace or delete the unit of `other`, unless that may break the grammar or lose a word."""
        if not other.unit_name or (other.kind is Kind.WORDS and (other.value or 0) <= 1):  # "ein Meter"
            return []
        is_prefix = other.unit_name.start < other.numeral.start
        if not quantity.units:
            if not (is_currency(other.units[0]) and _NO_NOUN.match(self._source, quantity.end)):
                return []
            amount_end = (other.scale_name or other.numeral).end
            return [Span(other.start, other.numeral.start) if is_prefix else Span(amount_end, other.end)]
        if is_prefix or other.scale_name or not _shares_dimension(quantity, other):
            return []
        space = " " * (other.unit_name.start == other.numeral.end)
        return [other.unit_name._replace(text=space + localize_unit(quantity, *self._locales))]


def _select_facts(quantities: list[Quantity]) -> list[Quantity]:
    """Leave out the numerals in words that are often paraphrased, or that only state a number together."""
    adjacent = {
        quantity
        for first, second in pairwise(quantities)
        if first.kind is second.kind is Kind.WORDS and second.start - first.end <= 1  # "nineteen ten"
        for quantity in (first, second)
    }

    def is_fact(quantity: Quantity) -> bool:
        if quantity.numeral.text.lower() in ("hundreds", "thousands"):
            return False
        if quantity.kind is not Kind.WORDS or quantity.scale > 1:
            return True
        if quantity.numeral.text.lower() in ("a", "an"):  # not "a stone bench"
            return get_dimension(quantity.units[0]) in ("length", "area")
        return (quantity.value or 0) > MAX_PARAPHRASED_NUMBER or not set(quantity.units) <= OPTIONAL_UNITS

    return [quantity for quantity in quantities if quantity not in adjacent and is_fact(quantity)]


def _pair_quantities(
    quantities: list[Quantity], others: list[Quantity]
) -> tuple[dict[Quantity, Quantity], list[Quantity]]:
    """Return the pairs, and the `others` that are in none."""
    rules: list[Callable[[Quantity, Quantity], bool]] = [  # in order of priority
        lambda a, b: _has_same_digits(a, b) and a.scale == b.scale and _shares_unit(a, b),
        lambda a, b: _has_same_value(a, b) and _shares_unit(a, b),
        lambda a, b: _has_same_digits(a, b) and a.scale == b.scale,
        lambda a, b: _has_same_value(a, b) and _is_comparable(a, b),
        lambda a, b: _has_same_mantissa(a, b) and _is_comparable(a, b),
    ]
    pairs, unpaired = dict[Quantity, Quantity](), list(others)
    for is_pair in rules:
        for quantity in (quantity for quantity in quantities if quantity not in pairs):
            if other := next((other for other in unpaired if is_pair(quantity, other)), None):
                pairs[quantity] = other
                unpaired.remove(other)
    return pairs, unpaired


def _get_values(quantity: Quantity) -> set[Decimal]:
    """The values that `quantity` may state. The 2 of "2 to 3 million" is 2 or 2,000,000."""
    if quantity.value is None or quantity.kind is Kind.IDENTIFIER:
        return set(map(Decimal, quantity.digit_groups))
    shared_scale = quantity.range_end.scale if quantity.range_end and not quantity.scale_name else 1
    return {quantity.value, quantity.value * shared_scale}


def _is_date(quantity: Quantity) -> bool:
    return quantity.kind is Kind.IDENTIFIER and bool(re.search("[/-]", quantity.numeral.text))


def _has_same_digits(quantity: Quantity, other: Quantity) -> bool:
    if _is_date(quantity):
        return len(other.digit_groups) == 3 and _get_values(quantity) == _get_values(other)
    return Kind.WORDS not in (quantity.kind, other.kind) and quantity.digit_groups == other.digit_groups


def _has_same_mantissa(quantity: Quantity, other: Quantity) -> bool:
    return _has_same_digits(quantity, other) or (
        quantity.mantissa is not None and quantity.mantissa == other.mantissa
    )


def _has_same_value(quantity: Quantity, other: Quantity) -> bool:
    has_values = quantity.kind is not Kind.IDENTIFIER and other.value is not None
    return has_values and bool(_get_values(quantity) & _get_values(other))


def _is_read_correctly(quantity: Quantity, other: Quantity) -> bool:
    """Return True if a reader gets the right value from `other`, whose notation is not the expected one."""
    if quantity.kind is Kind.IDENTIFIER:
        return _is_date(quantity)
    if other.mantissa is not None:
        return other.mantissa == quantity.mantissa
    # The target's notation has no reading of it: "2.5" in German, or "10.000" in French.
    return other.numeral.text == quantity.numeral.text or (quantity.mantissa or 0) % 1 == 0


def _shares_unit(quantity: Quantity, other: Quantity) -> bool:
    return quantity.units == other.units or bool(set(quantity.units) & set(other.units))


def _shares_dimension(quantity: Quantity, other: Quantity) -> bool:
    return bool(set(map(get_dimension, quantity.units)) & set(map(get_dimension, other.units)))


def _is_comparable(quantity: Quantity, other: Quantity) -> bool:
    """The word for 1 is often an article or a pronoun, so it needs a scale or a unit in common."""
    if Kind.WORDS not in (quantity.kind, other.kind) or 1 not in (quantity.mantissa, other.mantissa):
        return True
    return min(quantity.value or 0, other.value or 0) > 1 or _shares_dimension(quantity, other)


def _is_conversion(quantity: Quantity, other: Quantity) -> bool:
    unit, other_unit = (
        next(iter(side.units or (side.range_end or side).units), "") for side in (quantity, other)
    )
    unit = "temperature-fahrenheit" if unit == "angle-degree" else unit
    if unit == other_unit or quantity.value is None or other.value is None:
        return False
    return (
        unit in UNIT_SIZES
        and get_dimension(unit) == get_dimension(other_unit)
        and isclose(
            convert_to_common_unit(quantity.value, unit),
            convert_to_common_unit(other.value, other_unit),
            rel_tol=CONVERSION_TOLERANCE,
        )
    )


def _contradicts(quantity: Quantity, other: Quantity) -> bool:
    """Return True if `other`, a number that the source lacks, may be a wrong rendering of `quantity`."""
    if not other.numeral.text:  # "zweieinhalb Milliarden", whose numeral is not parsed
        return 1 < quantity.scale != other.scale
    if other.kind is Kind.WORDS and (other.value or 0) <= 2 and not other.units:
        return False
    if quantity.kind is Kind.WORDS and (quantity.value or 0) <= 1:
        return _shares_dimension(quantity, other) and not _shares_unit(quantity, other)
    return bool(quantity.numeral.text)
