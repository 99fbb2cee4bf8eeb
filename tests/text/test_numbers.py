from decimal import Decimal

import pytest
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from cohesa.text.numbers import localize_entries, localize_numbers
from cohesa.text.protected import END_KEEP, KEEP


@pytest.mark.parametrize(
    ("text", "source", "target", "expected"),
    [
        ("2,300", "en", "de", "2.300"),
        ("1,250.50", "en", "de", "1.250,50"),
        ("1,250.50", "en", "fr", "1\u202f250,50"),
        ("12,345,678.90", "en", "de-CH", "12'345'678.90"),
        ("12,345,678.90", "en", "hi", "1,23,45,678.90"),
        ("-$5.25", "en", "de", "-5,25\u00a0$"),
        ("12.5%", "en", "de", "12,5\u00a0%"),
        ("(1,200–1,500.5)", "en", "de", "(1.200–1.500,5)"),
        (".5", "en", "de", "0,5"),
        ("1.250,50 €", "de", "en", "€1,250.50"),
        ("10 000,5", "fr", "en", "10,000.5"),
        (f"{KEEP}1.5{END_KEEP} 1.5", "en", "de", f"{KEEP}1.5{END_KEEP} 1,5"),
        ("1,250.50", "en", "tlh", "1,250.50"),  # CLDR has no Klingon.
    ],
)
def test_numbers_get_the_notation_of_the_target(text, source, target, expected):
    assert localize_numbers(text, source, target) == expected


@pytest.mark.parametrize(
    "text",
    [
        *["1.2.3", "10.0.0.1", "§ 4.2", "2.1.", "[1.2] - 2026-07-01", "06/07/2026", "2026-07-01", "12:30"],
        *["1999", "90210", "007", "+1 212 555 0199", "555 123 456", "1,2,3", "$5-10", "9" * 40 + ".5"],
    ],
)
def test_identifiers_stay(text):
    assert localize_numbers(text, "en", "de") == text


@settings(max_examples=60)
@given(st.decimals(0, 10**12, places=2), st.sampled_from(["de", "fr", "it", "pt", "hi"]))
def test_notation_matches_babel_and_round_trips(value: Decimal, language):
    english = f"{value:,}"
    pattern = "#,##,##0.00" if language == "hi" else "#,##0.00"
    localized = localize_numbers(english, "en", language)
    assert localized == format_decimal(value, pattern, locale=language)
    assert localize_numbers(localized, language, "en") == english


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("Name|Version|Price|Ant|3.10|12.50|Bee|1.2|8.25", "Name|Version|Price|Ant|3.10|12,50|Bee|1.2|8,25"),
        ("Item|Amount|Rent|12.50|Power|3.10", "Item|Amount|Rent|12,50|Power|3,10"),
        ("1.1|Scope|1.2|Terms|2.1|It costs 2.5.|7.05", "1.1|Scope|1.2|Terms|2.1|It costs 2.5.|7,05"),
        ("2.1|2.2|Version|Name|3.10|Ant|1.2|Bee", "2.1|2.2|Version|Name|3.10|Ant|1.2|Bee"),
        ("2.1|It rains.|Depth|1,200.5", "2.1|It rains.|Depth|1.200,5"),
        ("Depth|2.1|Width|30", "Depth|2,1|Width|30"),
        ("Rating|4.5|4.6|3.9|4.2", "Rating|4,5|4,6|3,9|4,2"),
    ],
)
def test_other_entries_tell_versions_and_sections_from_decimals(entries, expected):
    assert "|".join(localize_entries(entries.split("|"), "en", "de")) == expected
