"""Renders documents with their links as terminal text, HTML or JSON."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from cohesa.cohesion.links import KINDS, Link, Word

_TERMINAL_COLOURS = dict(zip(KINDS, (32, 36, 33, 33, 35)))
_PAGE_COLOURS = dict(zip(KINDS, ("#c5ecc9", "#c3e6f5", "#fbe8ae", "#fbd5b5", "#eccdf3")))
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_HTML_HEAD = """<!doctype html>
<html lang="{language}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Cohesion links</title>
<style>
body {{ font: 1.05rem/1.8 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem }}
span {{ border-radius: .2em }}
.lit {{ outline: 2px solid #222 }}
{colours}
</style>
<h1 lang="en">Cohesion links</h1>
<p lang="en">Point at a coloured word, or tab to it, to see its earlier words. {legend}</p>
"""
_SCRIPT = """<script>
function light(event) {
  for (const word of document.querySelectorAll(".lit")) word.classList.remove("lit");
  const ids = event.target.dataset?.to?.split(" ") ?? [];
  for (const id of ids) document.getElementById(id).classList.add("lit");
}
addEventListener("mouseover", light);
addEventListener("focusin", light);
</script>
</html>
"""


class LinkedDocument(NamedTuple):
    sentences: Sequence[str]
    links: Sequence[Sequence[Link]]

    def get_text(self, word: Word) -> str:
        return self.sentences[word.sentence][word.start : word.end]

    def to_dict(self, word: Word) -> dict[str, object]:
        return {"text": self.get_text(word), **word._asdict()}

    def group_links(self, sentence_index: int) -> dict[Word, list[Link]]:
        return {word: list(links) for word, links in groupby(self.links[sentence_index], attrgetter("word"))}

    def format_links(self, links: Sequence[Link]) -> str:
        """Format `links` as `repetition: dog (1); hypernym: pet (1), pet (2)`, with 1-based sentences."""
        parts = []
        for kind in KINDS:
            earlier = [link.earlier for link in links if link.kind == kind]
            if words := dict.fromkeys(f"{self.get_text(word)} ({word.sentence + 1})" for word in earlier):
                parts.append(f"{kind}: {', '.join(words)}")
        return "; ".join(parts)


def render_text(documents: Iterable[LinkedDocument], use_colour: bool) -> Iterator[str]:
    for index, document in enumerate(documents):
        yield "\n" if index else ""
        for sentence_index, sentence in enumerate(document.sentences):
            links_by_word = document.group_links(sentence_index)
            wrappers = {
                word: (f"\x1b[1;{_TERMINAL_COLOURS[_get_main_kind(word_links)]}m", "\x1b[0m")
                for word, word_links in links_by_word.items()
            }
            yield f"{sentence_index + 1:>4}  {_wrap_words(sentence, wrappers if use_colour else {}, str)}\n"
            for word, word_links in links_by_word.items():
                yield f"        {document.get_text(word)} -> {document.format_links(word_links)}\n"


def render_html(documents: Iterable[LinkedDocument], language: str, kinds: Sequence[str]) -> Iterator[str]:
    yield _HTML_HEAD.format(
        language=escape(language),
        colours="\n".join(f".{kind} {{ background: {colour} }}" for kind, colour in _PAGE_COLOURS.items()),
        legend=" ".join(f'<span class="{kind}">{kind}</span>' for kind in kinds),
    )
    for index, document in enumerate(documents):
        yield "<hr>\n<ol>\n"
        wrappers: list[dict[Word, tuple[str, str]]] = [{} for _ in document.sentences]
        for sentence_index, links in enumerate(document.links):
            for link in links:
                start_tag = f'<span id="{_format_id(index, link.earlier)}">'
                wrappers[link.earlier.sentence].setdefault(link.earlier, (start_tag, "</span>"))
            for word, word_links in document.group_links(sentence_index).items():
                targets = " ".join(_format_id(index, link.earlier) for link in word_links)
                wrappers[sentence_index][word] = (
                    f'<span id="{_format_id(index, word)}" class="{_get_main_kind(word_links)}" tabindex="0" '
                    f'data-to="{targets}" title="{escape(document.format_links(word_links))}">',
                    "</span>",
                )
        for sentence, sentence_wrappers in zip(document.sentences, wrappers):
            yield f'<li dir="auto">{_wrap_words(sentence, sentence_wrappers, escape)}</li>\n'
        yield "</ol>\n"
    yield _SCRIPT


def render_json(documents: Iterable[LinkedDocument], language: str, kinds: Sequence[str]) -> Iterator[str]:
    yield f'{{"language": {json.dumps(language)}, "kinds": {json.dumps(kinds)}, "documents": ['
    for index, document in enumerate(documents):
        links = [
            {"word": document.to_dict(word), "earlier": document.to_dict(earlier), "kind": kind}
            for word, earlier, kind in chain(*document.links)
        ]
        yield (",\n" if index else "\n") + json.dumps({"sentences": document.sentences, "links": links})
    yield "\n]}\n"


def _format_id(document: int, word: Word) -> str:
    return f"w{document}-{word.sentence}-{word.start}"


def _get_main_kind(links: Sequence[Link]) -> str:
    return min((link.kind for link in links), key=KINDS.index)


def _wrap_words(
    sentence: str, wrappers: Mapping[Word, tuple[str, str]], escape_text: Callable[[str], str]
) -> str:
    sentence = _CONTROL_CHARACTER.sub(" ", sentence)  # The length must not change, or offsets would shift.
    parts, position = [], 0
    for word, (prefix, suffix) in sorted(wrappers.items()):
        gap, text = escape_text(sentence[position : word.start]), escape_text(sentence[word.start : word.end])
        parts.append(gap + prefix + text + suffix)
        position = word.end
    return "".join(parts) + escape_text(sentence[position:])
