"""English personal names, from Faker's lists. NOTICE.md has their licence."""

import json
from functools import cache
from pathlib import Path

_PATH = Path(__file__).with_name("first_names.json")


@cache
def load_first_names() -> tuple[frozenset[str], frozenset[str]]:
    """Return the female and the male first names, capitalized. Some names are in both sets."""
    lists = json.loads(_PATH.read_bytes())
    return frozenset(lists["female"]), frozenset(lists["male"])


@cache
def load_common_us_names() -> tuple[frozenset[str], frozenset[str]]:
    """Return the most frequent US first names and surnames, in lowercase."""
    lists = json.loads(_PATH.read_bytes())
    return frozenset(map(str.lower, lists["us_first_names"])), frozenset(map(str.lower, lists["us_surnames"]))
