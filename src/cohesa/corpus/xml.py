"""Bilingual XML: TMX, and WMT's format since 2021."""

from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from cohesa.corpus.rows import LineError, Row, match_label
from cohesa.text.files import open_text
from cohesa.text.lines import unwrap_lines

_XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_NATIVE_CODES = ("{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut")  # TMX inline codes
_DOCUMENT_PROPERTIES = {"x-document", "x-document-id", "x-doc-id", "x-docid", "txt::doc. no."}

Element = etree._Element


def read_tmx(path: Path, source: str, target: str) -> Iterator[Row]:
    for unit in _iter_elements(path, "{*}tu"):
        etree.strip_elements(unit, *_NATIVE_CODES, with_tail=False)
        texts: dict[str, str] = {}
        for variant in unit.iterchildren("{*}tuv"):
            language = variant.get(_XML_LANGUAGE) or variant.get("lang")
            segment = next(variant.iterchildren("{*}seg"), None)
            if not language or segment is None:
                raise LineError(path, variant.sourceline or 0, "give each <tuv> an xml:lang and a <seg>.")
            texts.setdefault(language, _get_text(segment))
        left, right = (texts.get(match_label(code, tuple(texts)) or "") for code in (source, target))
        yield _get_document_key(unit), left, right


def _get_document_key(unit: Element) -> str | None:
    """TMX has no document element, so exporters use a property, or a `tuid` such as `name:12`."""
    for property in unit.iterchildren("{*}prop"):
        if property.get("type", "").lower() in _DOCUMENT_PROPERTIES:
            return _get_text(property)
    name, _, position = unit.get("tuid", "").rpartition(":")
    return name if name and position.isdigit() else None


def read_wmt(path: Path, source: str, target: str) -> Iterator[Row]:
    """Use the first `src` or `ref` element of each language, and never a system output."""
    for key, document in enumerate(_iter_elements(path, "doc")):
        versions: dict[str, dict[str, str]] = {}
        for version in document.iterchildren("src", "ref"):
            segments = {}
            for position, segment in enumerate(version.iter("seg"), 1):
                if (name := segment.get("id", str(position))) in segments:
                    raise LineError(path, segment.sourceline or 0, f"id {name!r} is used twice. Renumber it.")
                segments[name] = _get_text(segment)
            versions.setdefault(version.get("lang", ""), segments)
        left, right = (versions.get(match_label(code, tuple(versions)) or "") for code in (source, target))
        if left is None or right is None:
            yield from ((key, None, None) for _ in next(iter(versions.values()), ()))
        elif left.keys() != right.keys():
            message = f"segment {min(left.keys() ^ right.keys())!r} is in one language only. Add the other."
            raise LineError(path, document.sourceline or 0, message)
        else:
            yield from ((key, text, right[name]) for name, text in left.items())


def _get_text(element: Element) -> str:
    return unwrap_lines("".join(map(str, element.itertext())))


def _iter_elements(path: Path, tag: str) -> Iterator[Element]:
    """Stream the `tag` elements, freeing each one after use so that memory stays constant."""
    parser = etree.XMLPullParser(
        tag=tag, encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True
    )
    try:
        with open_text(path) as file:
            while chunk := file.read(1 << 16):
                parser.feed(chunk.encode())
                for _, element in parser.read_events():
                    for entity in element.iter(etree.Entity):
                        message = f"the entity {entity.text} is not loaded. Replace it with its text."
                        raise LineError(path, element.sourceline or 0, message)
                    yield element
                    element.clear()
                    if (parent := element.getparent()) is not None:
                        del parent[: parent.index(element)]
        parser.close()
    except etree.XMLSyntaxError as error:
        cause = error.msg.partition(", line ")[0].strip()
        raise LineError(path, error.lineno or 1, f"{cause}. Repair the XML, or export it again.") from error
