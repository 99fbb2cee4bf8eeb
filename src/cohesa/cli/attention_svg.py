"""Renders HAN attention as SVG: a bar for each context sentence, and an opacity for each of its words."""

import re
from collections.abc import Sequence
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element, SubElement, tostring

from cohesa.cli.attention_weights import Panel, WeightedWords

IMAGE_WIDTH, MARGIN, BAR_WIDTH, TEXT_LEFT, LINE_HEIGHT, CHARACTER_WIDTH = 760, 16, 70, 140, 28, 9  # pixels
SENTENCE_COLOR, WORD_COLOR, QUERY_COLOR = "#d9534f", "#2f7ed8", "#f0ad4e"
SVG_NAMESPACE = "http://www.w3.org/2000/svg"


def render_svg(panels: Sequence[Panel]) -> bytes:
    svg = Element("svg", {"xmlns": SVG_NAMESPACE, "font-family": "monospace", "font-size": "15"})
    SubElement(svg, "rect", width="100%", height="100%", fill="white")
    top = MARGIN
    for panel in panels:
        title = f"{panel.title}: sentences in red, words in blue"
        _add_text(svg, MARGIN, top, title).set("font-weight", "bold")
        top += LINE_HEIGHT
        for weight, words in panel.context_sentences:
            _add_box(svg, MARGIN, top, BAR_WIDTH, SENTENCE_COLOR, 0.12)
            _add_box(svg, MARGIN, top, BAR_WIDTH * weight, SENTENCE_COLOR, 1)
            _add_text(svg, MARGIN + BAR_WIDTH + 6, top, f"{weight:.2f}")
            top = _add_sentence(svg, top, words, WORD_COLOR)
        _add_text(svg, MARGIN, top, "asked by")
        top = _add_sentence(svg, top, panel.query_words, QUERY_COLOR) + MARGIN
    svg.attrib |= {"width": str(IMAGE_WIDTH), "height": str(top)}
    return tostring(svg, "utf-8")


def _add_sentence(svg: Element, top: int, words: WeightedWords, color: str) -> int:
    """Return the y coordinate of the next line."""
    left = TEXT_LEFT
    for word, weight in words:
        width = CHARACTER_WIDTH * sum(1 + (east_asian_width(character) == "W") for character in word)
        if left > TEXT_LEFT and left + width > IMAGE_WIDTH - MARGIN:
            left, top = TEXT_LEFT, top + LINE_HEIGHT
        _add_box(svg, left - 3, top, width + 6, color, 0.8 * weight)
        SubElement(_add_text(svg, left, top, word), "title").text = f"{weight:.3f}"
        left += width + CHARACTER_WIDTH
    return top + LINE_HEIGHT


def _add_box(svg: Element, left: int, top: int, width: float, color: str, opacity: float) -> None:
    size = {"width": f"{width:.1f}", "height": str(LINE_HEIGHT - 6)}
    SubElement(svg, "rect", size, x=str(left), y=str(top), fill=color, opacity=f"{opacity:.3f}")


def _add_text(svg: Element, left: int, top: int, text: str) -> Element:
    element = SubElement(svg, "text", x=str(left), y=str(top + 16))
    element.text = re.sub(r"[\x00-\x1f]", "", text)  # XML forbids control characters.
    return element
