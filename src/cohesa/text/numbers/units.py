"""The names of units, currencies and scale words in a locale, from CLDR."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache

from babel import Locale
from babel.numbers import get_currency_name

# For each dimension, CLDR's units and their sizes in a common unit.
_SIZES: dict[str, dict[str, float]] = {
    "length": {
        "millimeter": 0.001, "centimeter": 0.01, "meter": 1, "kilometer": 1000,
        "inch": 0.0254, "foot": 0.3048, "yard": 0.9144, "mile": 1609.3, "nautical-mile": 1852,
    },
    "area": {
        "square-centimeter": 0.0001, "square-meter": 1, "hectare": 1e4, "square-kilometer": 1e6,
        "square-inch": 0.000645, "square-foot": 0.0929, "square-yard": 0.836, "acre": 4047,
        "square-mile": 2.59e6,
    },
    "volume": {
        "milliliter": 0.001, "liter": 1, "cubic-meter": 1000, "teaspoon": 0.005, "tablespoon": 0.015,
        "fluid-ounce": 0.0296, "cup": 0.237, "pint": 0.473, "quart": 0.946, "gallon": 3.785,
        "cubic-foot": 28.32,
    },
    "mass": {
        "milligram": 1e-6, "gram": 0.001, "kilogram": 1, "tonne": 1000,
        "ounce": 0.02835, "pound": 0.4536, "stone": 6.35,
    },
    "speed": {"kilometer-per-hour": 1, "meter-per-second": 3.6, "mile-per-hour": 1.609, "knot": 1.852},
    "temperature": {"celsius": 1, "fahrenheit": 5 / 9},
    "angle": {"degree": 1},
    "pressure": {"bar": 100, "kilopascal": 1, "pound-force-per-square-inch": 6.895},
    "power": {"watt": 1, "kilowatt": 1e3, "megawatt": 1e6, "gigawatt": 1e9, "horsepower": 746},
    "digital": {"kilobyte": 1e3, "megabyte": 1e6, "gigabyte": 1e9, "terabyte": 1e12},
    "duration": {
        "second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800, "month": 2.63e6,
        "year": 3.156e7,
    },
    "concentr": {"percent": 1},
}  # fmt: skip
UNIT_SIZES = {f"{dimension}-{name}": size for dimension in _SIZES for name, size in _SIZES[dimension].items()}
# A translation may add or omit these ("aged 21", "21 Jahre alt"), or they have other senses.
OPTIONAL_UNITS = {"angle-degree", "speed-knot", "pressure-bar", "volume-cup", "volume-pint"} | {
    unit for unit in UNIT_SIZES if unit.startswith("duration")
}
CURRENCY_SYMBOLS = {
    "USD": "$ USD US$ $US", "CAD": "$ CAD", "AUD": "$ AUD", "EUR": "€ EUR", "GBP": "£ GBP", "JPY": "¥ JPY",
    "CNY": "¥ CNY RMB", "CHF": "CHF", "INR": "₹ INR", "RUB": "₽ RUB", "KRW": "₩ KRW", "cent": "¢",
}  # fmt: skip
_EXTRA_SYMBOLS = {
    "mass-pound": "lbs", "speed-kilometer-per-hour": "kph kmh", "temperature-celsius": "℃",
    "temperature-fahrenheit": "℉", "area-square-meter": "qm m2", "area-square-kilometer": "qkm km2",
    "volume-cubic-meter": "m3", "volume-liter": "l", "volume-milliliter": "ml",
    "length-kilometer": "kms", "mass-kilogram": "kgs", "digital-megabyte": "MBs", "digital-gigabyte": "GBs",
}  # fmt: skip
# Common names that CLDR lacks. Those under "" hold in every language.
_EXTRA_NAMES = {
    "": {
        "USD CAD AUD": "dollar, dollars", "EUR": "euro, euros", "JPY": "yen, yens", "CNY": "yuan, yuans",
        "mass-kilogram": "kilo, kilos",
    },
    "en": {
        "USD CAD AUD": "buck, bucks", "GBP": "pound, pounds, quid, pounds sterling", "CHF": "franc, francs",
        "INR": "rupee, rupees", "RUB": "rubles, roubles", "cent": "cent, cents", "mass-tonne": "ton, tons",
        "speed-mile-per-hour": "miles an hour", "concentr-percent": "pct",
        "speed-kilometer-per-hour": "kilometers an hour, kilometres an hour, km an hour, km per hour",
        "temperature-celsius": "centigrade, degree centigrade, degrees centigrade",
    },
    "de": {
        "GBP": "Pfund", "CHF": "Franken", "INR": "Rupien", "RUB": "Rubel", "cent": "Cent",
        "length-inch": "Inch, Inches", "area-acre": "Morgen",
        "speed-mile-per-hour": "Meilen in der Stunde, Meilen die Stunde",
        "speed-kilometer-per-hour": "Stundenkilometer, Kilometer in der Stunde, Kilometern pro Stunde",
    },
    "fr": {
        "GBP": "livre, livres", "CHF": "franc, francs", "INR": "roupies", "RUB": "roubles",
        "cent": "cents, centime, centimes", "length-mile": "milles", "length-yard": "verges",
        "area-acre": "acre, acres", "area-square-mile": "miles carrés, milles carrés",
        "speed-mile-per-hour": "miles par heure, miles à l'heure, milles à l'heure",
        "speed-kilometer-per-hour": "kilomètres à l'heure, kilomètres par heure, kilomètres-heure",
        "concentr-percent": "pourcent, pourcents", "volume-tablespoon": "c. à soupe",
    },
}  # fmt: skip
# After a number, these are words more often than units.
_AMBIGUOUS_NAMES = {
    "in",
    "st",
    "ac",
    "a",
    "c",
    "d",
    "j",
    "s",
    "t",
    "M",
    "W",
    "pt",
    "stones",
    "quart",
    "quarts",
}
# They are scales only next to a currency symbol: "$5m" is five million, and "5m" may be five meters.
SCALE_SUFFIXES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "md": 10**9, "tn": 10**12}
_EXTRA_SCALES = {"en": {"lakh": 10**5, "crore": 10**7}, "fr": {"millier": 1000, "milliers": 1000}}
_INFLECTION = {"de": "[nse]?", "en": "s?"}  # "Metern", "millions"
_WORD_END = (
    r"(?:(?!\w|['’]\w)|(?<![A-Za-zÀ-ɏА-я0-9])(?![0-9]))"  # Symbols and Chinese words need no boundary.
)
MIN_STEM_LENGTH = 4


def is_currency(unit: str) -> bool:
    return unit in CURRENCY_SYMBOLS


def get_dimension(unit: str) -> str:
    """A plain degree counts as a temperature, with which translations confuse it."""
    return "currency" if is_currency(unit) else unit.partition("-")[0].replace("angle", "temperature")


def convert_to_common_unit(value: Decimal, unit: str) -> float:
    """A temperature is converted to degrees Celsius. `unit` is not a currency."""
    return (float(value) - 32 * (unit == "temperature-fahrenheit")) * UNIT_SIZES[unit]


class UnitLexicon:
    """Maps the text after a number to the units that it may mean: "pounds" is a mass or a currency."""

    def __init__(self, locale: Locale) -> None:
        self.locale = locale
        self._names: dict[str, tuple[str, ...]] = {}  # matched in any case
        self._symbols: dict[str, tuple[str, ...]] = {}
        for table, entries in (self._names, _list_names(locale)), (self._symbols, _list_symbols(locale)):
            for unit, name in entries:
                if (key := _normalize_name(name)) and name not in _AMBIGUOUS_NAMES:
                    table[key] = tuple(dict.fromkeys((*table.get(key, ()), unit)))
        self._scales = {
            _normalize_name(name): scale for style in ("long", "short")
            for scale, _, name in _list_scales(locale, style) if style == "long" or len(name) > 2
        } | _EXTRA_SCALES.get(locale.language, {})  # fmt: skip
        self._inflection = _INFLECTION.get(locale.language, "")
        self.unit_pattern = self._build_pattern([*self._names, *self._symbols])
        self.scale_pattern = self._build_pattern(self._scales)

    def get_units(self, name: str) -> tuple[str, ...]:
        key = _normalize_name(name)
        key = "$" if "$" in key and key not in self._symbols else key  # HK$
        return self._symbols.get(key) or self._names.get(key) or self._names.get(key[:-1], ())

    def get_scale(self, name: str) -> int:
        key = _normalize_name(name)
        return self._scales.get(key) or self._scales.get(key[:-1]) or SCALE_SUFFIXES.get(key, 1)

    def is_symbol(self, name: str) -> bool:
        return "$" in name or _normalize_name(name) in self._symbols

    def get_unit_name(self, unit: str, count: Decimal) -> str:
        if is_currency(unit):
            return CURRENCY_SYMBOLS[unit].split()[0]
        names = _get_unit_names(self.locale, unit, "long") or _get_unit_names(Locale("en"), unit, "short")
        return names.get(self.locale.plural_form(count), names["other"])

    def get_scale_name(self, scale: int, count: Decimal) -> str | None:
        """Return None if the locale has no word for `scale`, as Chinese has none for a million."""
        scales = reversed(list(_list_scales(self.locale, "long")))  # "00 millions" has no singular
        names = {plural: name for size, plural, name in scales if size == scale}
        return names.get(self.locale.plural_form(count), names.get("other"))

    def is_mentioned(self, units: Iterable[str], text: str) -> bool:
        """Return True if `text` has a symbol or the stem of a name of one of `units`, at any offset."""
        return any(self._compile_mention(unit).search(text.casefold()) for unit in units)

    @cache  # noqa: B019 (lexicons are cached for the life of the process)
    def _compile_mention(self, unit: str) -> re.Pattern[str]:
        names = [name for name, units in self._names.items() if unit in units]
        stems = {
            word[: MIN_STEM_LENGTH + 1]
            for name in names
            for word in name.split()
            if len(word) >= MIN_STEM_LENGTH or word == name
        }
        symbols = [symbol for symbol_unit, symbol in _list_symbols(self.locale) if symbol_unit == unit]
        patterns = [
            rf"(?<![^\W\d])(?<!\w['’]){re.escape(symbol)}(?![^\W\d])"
            if symbol.isalpha()
            else re.escape(symbol)
            for symbol in symbols
        ]
        return re.compile("|".join([*map(re.escape, stems), *patterns]), re.IGNORECASE)

    def _build_pattern(self, keys: Iterable[str]) -> str:
        def build_alternative(key: str) -> str:
            pattern = (
                r"[\s-]".join(map(re.escape, key.split()))
                .replace("'", "['’]")
                .replace("°", r"[°º]\s?")
                .replace("/", " ?/ ?")
                .replace("ss", "(?:ss|ß)")
            )
            if key not in self._symbols:
                return pattern + self._inflection
            return pattern.removesuffix(r"\s?")

        alternatives = "|".join(map(build_alternative, sorted(keys, key=len, reverse=True)))
        return f"(?i:{alternatives or '(?!)'}){_WORD_END}"


@cache
def get_lexicon(locale: Locale) -> UnitLexicon:
    return UnitLexicon(locale)


def _normalize_name(name: str) -> str:
    name = re.sub(r"[°º]\s?", "°", re.sub(" ?/ ?", "/", name.casefold()).replace("’", "'").replace("-", " "))
    return " ".join(name.split()).rstrip(".")


def _get_unit_names(locale: Locale, unit: str, style: str) -> dict[str, str]:
    """By plural category. Babel's public interface only formats units, and does not list their names."""
    patterns = locale._data["unit_patterns"].get(unit, {}).get(style, {})
    return {plural: text.replace("{0}", "").strip() for plural, text in patterns.items() if plural != "per"}


def _list_names(locale: Locale) -> Iterator[tuple[str, str]]:
    for variant in [locale, Locale("en", "GB"), Locale("en")] if locale.language == "en" else [locale]:
        for unit in UNIT_SIZES:
            yield from ((unit, name) for name in _get_unit_names(variant, unit, "long").values())
    for degree in "°", *_get_unit_names(locale, "angle-degree", "long").values():  # "Grad F"
        for name in "Celsius", "Fahrenheit":
            yield from (
                (f"temperature-{name.lower()}", text)
                for text in (name, f"{degree} {name}", f"{degree} {name[0]}")
            )
    for currency in CURRENCY_SYMBOLS.keys() - {"cent"}:
        yield from ((currency, get_currency_name(currency, count, locale)) for count in (1, 2, 5))
    for language in "", locale.language:
        for units, names in _EXTRA_NAMES.get(language, {}).items():
            yield from ((unit, name) for unit in units.split() for name in names.split(", "))


def _list_symbols(locale: Locale) -> Iterator[tuple[str, str]]:
    """English symbols, such as "mph", hold in every language."""
    for unit, symbols in (CURRENCY_SYMBOLS | _EXTRA_SYMBOLS).items():
        yield from ((unit, symbol) for symbol in symbols.split())
    for variant in locale, Locale("en"):
        for unit in UNIT_SIZES:
            names = _get_unit_names(locale, unit, "long").values()
            short_names = _get_unit_names(variant, unit, "short").values()
            yield from ((unit, symbol) for symbol in short_names if symbol not in names)


def _list_scales(locale: Locale, style: str) -> Iterator[tuple[int, str, str]]:
    """The scale, the plural category and the name. The pattern "00 lakh" for 10⁶ makes a lakh 10⁵."""
    for plural, patterns in locale.compact_decimal_formats[style].items():
        for magnitude, pattern in sorted(patterns.items(), key=lambda item: int(item[0])):
            zero_count, name = pattern.pattern.count("0"), re.sub("[0']", "", pattern.pattern).strip()
            if zero_count and name and ";" not in name:
                yield int(magnitude) // 10 ** (zero_count - 1), plural, name
