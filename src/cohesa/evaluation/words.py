"""Word normalization for the metrics. System outputs often still contain Moses escapes."""

from html import unescape

from cohesa.cohesion.words import has_lemmas, lemma, split_words, stop_words


def normalize_text(text: str) -> str:
    """Unescape `text` and drop `<unk>`, which would count as a perfectly consistent term."""
    return unescape(text).replace("<unk>", " ")


def has_word_lists(language: str) -> bool:
    return has_lemmas(language) and bool(stop_words(language))


def get_content_words(text: str, language: str) -> list[str]:
    excluded = stop_words(language)
    return [word.text for word in split_words(normalize_text(text)) if word.text.lower() not in excluded]


def get_content_lemmas(text: str, language: str) -> list[str]:
    return [lemma(word, language) for word in get_content_words(text, language)]
