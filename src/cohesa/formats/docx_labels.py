"""Text outside Word's paragraphs: alternative text, tooltips, watermarks, charts, SmartArt and properties."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

from cohesa.formats.document import Edit, splice
from cohesa.formats.xml import Element, Tree, escape

LABEL_ATTRIBUTES = {
    "docPr": ("descr", "title"),
    "cNvPr": ("descr", "title"),
    "hyperlink": ("tooltip",),
    "hlinkClick": ("tooltip",),
    "tblCaption": ("val",),
    "tblDescription": ("val",),
    "listItem": ("displayText",),
    "shape": ("alt",),  # VML, like textpath
    "textpath": ("string",),
}
CORE_PROPERTIES = {"title", "subject", "description"}
DUBLIN_CORE_NAMESPACE = "http://purl.org/dc/elements/1.1/"
CHART_STRINGS = {"strCache", "multiLvlStrCache", "strLit"}

_LINE = re.compile(r"\S(?:[^\n\r\x85\u2028\u2029]*\S)?")


def replace_labels(tree: Tree, translate: Callable[[str], str]) -> str:
    """Return the source of `tree`, with `translate` applied to each line of each label."""

    def translate_lines(text: str) -> str:
        return _LINE.sub(lambda line: translate(line[0]), text)

    edits: list[Edit] = []
    for element in tree.root.find_all(*LABEL_ATTRIBUTES):
        values = {
            key: translation
            for key, value in element.attributes.items()
            if key.rpartition(":")[2] in LABEL_ATTRIBUTES[element.name]
            and (translation := translate_lines(value)) != value
        }
        if values:
            edits.append(tree.set_attributes(element, values))
    for elements in _find_text_elements(tree.root):
        text = "".join(element.get_text() for element in elements)
        if (translation := translate_lines(text)) != text:
            # The whole line takes the formatting of the longest run.
            main_run = max(elements, key=lambda element: len(element.get_text()))
            for run in elements:
                edits.append((run.inner_start, run.inner_end, escape(translation) * (run is main_run)))
    return splice(tree.source, sorted(edits))


def _find_text_elements(root: Element) -> Iterator[list[Element]]:
    """Yield the text elements of each label."""
    for element in root.find_all("p", *CORE_PROPERTIES, *CHART_STRINGS):
        if element.name in CHART_STRINGS:
            yield from ([value] for value in element.find_all("v") if not any(value.iter_elements()))
        elif element.namespace == DUBLIN_CORE_NAMESPACE and not any(element.iter_elements()):
            yield [element]
        elif element.name == "p" and "/drawingml/" in element.namespace:
            for _, children in groupby(element.iter_elements(), lambda child: child.name):
                yield [text for run in children if run.name == "r" for text in run.iter_elements("t")]
