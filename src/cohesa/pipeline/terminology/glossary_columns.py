"""Selects a glossary's term and translation columns from its heading row."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import langcodes
from babel import Locale, localedata

from cohesa.errors import CohesaError
from cohesa.text.languages import MAX_LANGUAGE_DISTANCE, get_base_language

HEADING_LOCALES = ("en", "de", "fr", "es")  # languages that a heading may be written in, besides the pair
MAX_LABEL_WORDS = 8
SOURCE, TARGET = 0, 1

# Each keyword's rank and side. The lowest rank decides, so "Target term" is a target column.
_KEYWORDS = {
    **dict.fromkeys(["source", "src", "original", "quelle"], (0, SOURCE)),
    **dict.fromkeys(["target", "tgt", "ziel", "cible"], (0, TARGET)),
    **dict.fromkeys(["translation", "translations", "übersetzung", "traduction"], (1, TARGET)),
    **dict.fromkeys(["term", "terms", "word", "words", "begriff", "terme"], (2, SOURCE)),
}
_IGNORED_WORDS = {"text", "name", "preferred", "approved"}
_WORD = re.compile(r"[^\W_]+")


class Label(NamedTuple):
    """A parsed heading cell: a language tag, or else a keyword's rank and side, or neither."""

    tag: str | None = None
    rank: int = 0
    side: int | None = None


def select_columns(cells: Sequence[str], location: str, source: str, target: str) -> tuple[int, int] | None:
    """Return the source and target column indices, or None if `cells` is an entry and not a heading."""
    labels = [_parse_label(cell, source, target) for cell in cells]
    sources, targets = _find_candidates(labels, source, SOURCE), _find_candidates(labels, target, TARGET)
    if not (sources and targets) and not _is_partial_heading(cells, labels, source, target):
        return None
    for language, indices in (source, sources), (target, targets):
        if len(indices) != 1 or sources == targets:
            options = ", ".join(repr(cells[index][:40]) for index in (indices or range(len(cells)))[:10])
            raise CohesaError(
                f"{location}: which column holds the {language} terms ({options})? "
                f"Give the headings {source} and {target} to the two columns to use, and to no other."
            )
    return sources[0], targets[0]


def names_both_languages(cells: Sequence[str], source: str, target: str) -> bool:
    """Whether one cell mentions only `source` and another only `target`, as in "DE-Titel,EN-Titel"."""
    names, pair = _load_names(source, target)[0], {get_base_language(source), get_base_language(target)}
    mentioned = []
    for words in map(_WORD.findall, cells):
        # Inside a phrase, a lowercase "de" or "en" is a word and not a code.
        tags = (
            names.get(word.lower(), "")
            for word in words
            if len(word) > 3 or word.isupper() or len(words) == 1
        )
        mentioned.append(pair & set(map(get_base_language, tags)))
    return all({language} in mentioned for language in pair)


def _find_candidates(labels: Sequence[Label], language: str, side: int) -> list[int]:
    """The columns whose tag is closest to `language`, or else those with the best keyword for `side`."""
    costs = {
        index: distance
        for index, label in enumerate(labels)
        if label.tag and (distance := langcodes.tag_distance(language, label.tag)) <= MAX_LANGUAGE_DISTANCE
    } or {index: label.rank for index, label in enumerate(labels) if label.side == side}
    min_cost = min(costs.values(), default=0)
    return [index for index, cost in costs.items() if cost == min_cost]


def _is_partial_heading(cells: Sequence[str], labels: Sequence[Label], source: str, target: str) -> bool:
    """True for "English,French" and "German,Ours". "English,englische" and "it,es" are entries."""
    if names_both_languages(cells, source, target):
        return True
    pair = {get_base_language(source), get_base_language(target)}
    languages = {
        get_base_language(label.tag)
        for cell, label in zip(cells, labels)
        if label.tag and (len(cell) > 2 or get_base_language(label.tag) in pair)
    }
    if len(languages) != 1 or any(label.side is not None for label in labels):
        return bool(languages)
    names = [
        name for name, tag in _load_names(source, target)[0].items() if tag in languages and len(name) > 3
    ]
    is_entry = all(any(name in cell.lower() for name in names) for cell in cells if cell)
    return languages <= pair and not is_entry


def _parse_label(cell: str, source: str, target: str) -> Label:
    """A cell with any other word, such as "German notes", gives an empty label."""
    all_words = _split_words(cell)
    words = [word for word in all_words if word not in _KEYWORDS and word not in _IGNORED_WORDS]
    if not words:
        keywords = (_KEYWORDS[word] for word in all_words if word in _KEYWORDS)
        return Label(None, *min(keywords, default=(0, None)))
    languages, subtags = _load_names(source, target)
    indices = range(len(words), 0, -1) if len(words) <= MAX_LABEL_WORDS else ()
    splits = [(" ".join(words[:index]), " ".join(words[index:])) for index in indices]
    for language, subtag in [*splits, *(split[::-1] for split in splits)]:  # "English (US)", "US English"
        if language in languages and subtag in subtags:
            tag = languages[language]
            return Label(get_base_language(tag) + subtags[subtag] if subtag else tag)
    return Label()


@cache
def _load_names(source: str, target: str) -> tuple[dict[str, str], dict[str, str]]:
    """Language tags, and region or script subtags with their hyphen, by code and by CLDR name."""
    pair = [get_base_language(source), get_base_language(target)]
    languages = {name: code for code in pair for name in (code, langcodes.get(code).to_alpha3())}
    subtags = {"": "", "uk": "-GB", "usa": "-US"}
    for locale in map(Locale, filter(localedata.exists, dict.fromkeys([*HEADING_LOCALES, *pair]))):
        for code, name in locale.languages.items():
            tag = code.replace("_", "-")
            if (
                len(get_base_language(tag)) == 2 or get_base_language(tag) in pair
            ):  # others have names such as "Fang"
                for spelling in code, name:
                    languages.setdefault(" ".join(_split_words(spelling)), tag)
        for code, name in [*locale.territories.items(), *locale.scripts.items()]:
            for spelling in code, name:
                subtags.setdefault(" ".join(_split_words(spelling)), f"-{code}")
    return languages, subtags


def _split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
