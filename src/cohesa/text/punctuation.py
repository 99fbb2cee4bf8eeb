"""A locale's quotation marks, and the spaces around French punctuation."""

import re
from functools import cache

import langcodes

from cohesa.text.languages import get_base_language
from cohesa.text.quotations import mask_code

NO_BREAK_SPACE = "\u00a0"
DEFAULT_QUOTES = "“”‘’"

# CLDR's delimiters, which Babel does not include: the outer pair, then the nested pair.
# Swiss German, and the nested pairs of French and Dutch, follow national usage instead.
_LOCALES_BY_QUOTES = {
    "„“‚‘": "cs de et hr is lb mk sk sl",
    "„“„“": "bg lt",
    "„“«»": "ka",
    "„”«»": "pl ro",
    "„”»«": "hu",
    "„”‘’": "bs",
    "„”’’": "sr",
    "«»“”": "ast br ca el eu fr it kk mg pt-AO pt-MZ pt-PT",
    "«»„“": "be ky ru uk",
    "«»‘’": "nb nn no",
    "«»‹›": "am de-CH de-LI fa fr-CH rm",
    "«»«»": "ht hy oc",
    "””’’": "fi he sv yi",
    "”“’‘": "ar ur",
    "‘’“”": "nl",
    "「」『』": "ja yue zh-Hant",
}
_QUOTES = {locale: quotes for quotes, locales in _LOCALES_BY_QUOTES.items() for locale in locales.split()}
# The gap before punctuation that ends a word. This leaves out 10:30, a::b, (?) and :).
_FRENCH_GAP = re.compile(
    r"""(?<=[^\s?!;:(\[«“"'])[ \u00a0\u202f]?"""
    r"""(?=[?!]{1,9}(?:[\s.,…)\]»›”"\ufff9]|$)|[;:](?:[\s»›”\ufff9]|$))"""
)


@cache
def get_quotes(locale: str) -> str:
    """Return the outer opening and closing marks, followed by the nested ones."""
    tag = langcodes.get(locale).maximize()
    keys = f"{tag.language}-{tag.territory}", f"{tag.language}-{tag.script}", get_base_language(locale)
    return next((_QUOTES[key] for key in keys if key in _QUOTES), DEFAULT_QUOTES)


def format_quote_mark(is_opening: bool, depth: int, locale: str) -> str:
    quote = get_quotes(locale)[depth % 2 * 2 + (not is_opening)]
    if get_base_language(locale) != "fr" or quote not in "«»‹›":
        return quote
    return quote + NO_BREAK_SPACE if is_opening else NO_BREAK_SPACE + quote


def space_punctuation(text: str, locale: str) -> str:
    """In French, put a no-break space before ? ! ; and :. Canadian French has one only before the colon."""
    if get_base_language(locale) != "fr":
        return text
    spaced_punctuation = ":" if langcodes.get(locale).territory == "CA" else "?!;:"
    masked = mask_code(text)
    parts, offset = [], 0
    for gap in _FRENCH_GAP.finditer(masked):
        parts += [text[offset : gap.start()], NO_BREAK_SPACE * (text[gap.end()] in spaced_punctuation)]
        offset = gap.end()
    return "".join(parts) + text[offset:]
