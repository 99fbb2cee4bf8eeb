"""Exports and imports bilingual XLIFF and TMX files, for post-editing in a CAT tool."""

from collections.abc import Container, Iterator, Sequence
from functools import cache
from importlib.metadata import version
from itertools import count, groupby

from cohesa.errors import CohesaError
from cohesa.formats.document import Settings
from cohesa.formats.xliff import REVIEW_STATE_V1, get_files, is_source_copy, iter_units
from cohesa.formats.xliff_codes import get_equivalent_text
from cohesa.formats.xml import Element, TextNode, escape, parse_xml, quote_value, set_tag_attributes
from cohesa.text.languages import find_closest_language
from cohesa.text.lines import unwrap_lines

SUFFIXES = (".xlf", ".xliff", ".tmx")
FILE_PROPERTY = "x-document"  # The TMX corpus reader also uses it as the document ID.

Pair = tuple[str, str]
BilingualFiles = Sequence[tuple[str, Sequence[Pair]]]  # (file name, pairs)

_INLINE_CODES = {"bpt", "ept", "it", "ph", "ut", "x"}  # Their content is markup of the original format.


def write_exchange(suffix: str, files: BilingualFiles, settings: Settings) -> bytes:
    if suffix.lower() not in SUFFIXES:
        raise CohesaError(f"Cannot write a bilingual {suffix!r} file. Use the suffix .xlf, .xliff or .tmx.")
    lines = (_format_tmx if suffix.lower() == ".tmx" else _format_xliff)(files, settings)
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *lines, ""]).encode()


def _format_xliff(files: BilingualFiles, settings: Settings) -> Iterator[str]:
    yield '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
    for name, pairs in files:
        yield from format_xliff_file(name, pairs, settings)
    yield "</xliff>"


def format_xliff_file(name: str, pairs: Sequence[Pair], settings: Settings) -> Iterator[str]:
    source, target = quote_value(settings.source), quote_value(settings.target)
    languages = f"source-language={source} target-language={target}"
    yield f'  <file original={quote_value(name)} {languages} datatype="plaintext">'
    yield "    <body>"
    yield from format_xliff_units(pairs)
    yield "    </body>"
    yield "  </file>"


def format_xliff_units(pairs: Sequence[Pair], used_ids: Container[str | None] = ()) -> Iterator[str]:
    target = set_tag_attributes("<target>", REVIEW_STATE_V1)
    unused_ids = (unit_id for unit_id in count(1) if str(unit_id) not in used_ids)
    for (source, translation), unit_id in zip(pairs, unused_ids):
        yield f'      <trans-unit id="{unit_id}" xml:space="preserve">'
        yield f"        <source>{escape(source)}</source>"
        yield f"        {target}{escape(translation)}</target>"
        yield "      </trans-unit>"


def _format_tmx(files: BilingualFiles, settings: Settings) -> Iterator[str]:
    yield '<tmx version="1.4">'
    yield (
        f'  <header creationtool="Cohesa" creationtoolversion={quote_value(version("cohesa"))}'
        f' segtype="sentence" o-tmf="Cohesa" adminlang="en" srclang={quote_value(settings.source)}'
        ' datatype="plaintext"/>'
    )
    yield "  <body>"
    yield from format_tmx_units(files, settings)
    yield "  </body>"
    yield "</tmx>"


def format_tmx_units(files: BilingualFiles, settings: Settings) -> Iterator[str]:
    for name, pairs in files:
        for pair in pairs:
            yield "    <tu>"
            yield f'      <prop type="{FILE_PROPERTY}">{escape(name)}</prop>'
            for language, text in zip((settings.source, settings.target), pair):
                yield f"      <tuv xml:lang={quote_value(language)}><seg>{escape(text)}</seg></tuv>"
            yield "    </tu>"


def read_exchange(data: bytes, name: str, settings: Settings) -> list[tuple[str | None, list[Pair]]]:
    """Return (file name or None, pairs) for each file. Units without a target are skipped."""
    tree = parse_xml(data, name)
    if tree.root.name == "tmx":
        return _read_tmx(tree.root, name, settings)
    if tree.root.name != "xliff":
        raise CohesaError(f"{name} is neither XLIFF nor TMX. Export it as one of the two.")
    result = []
    for file in get_files(tree, name, settings):
        pairs = [pair for unit in iter_units(file) if (pair := _read_pair(unit.element))]
        result.append((file.attributes.get("original"), pairs))
    return result


def normalize_source(sentence: str) -> str:
    """Return the lookup key for the translations of `sentence`."""
    return " ".join(sentence.split())


def _read_pair(unit: Element) -> Pair | None:
    """Join the segments of `unit` into one (source, target) pair; None if a segment has no target."""
    sources, targets = [], []
    for position, part in enumerate(list(unit.iter_elements("segment", "ignorable")) or [unit], 1):
        source, target = part.find_child("source"), part.find_child("target")
        is_required = part.name != "ignorable"
        if not source or (is_required and (not target or is_source_copy(part) or _has_empty_segment(target))):
            return None
        order = (target or source).attributes.get("order", "")
        sources.append(_extract_text(source))
        targets.append((int(order[:9]) if order.isdecimal() else position, _extract_text(target or source)))
    pair = unwrap_lines("".join(sources)), unwrap_lines("".join(text for _, text in sorted(targets)))
    return pair if all(pair) else None


def _has_empty_segment(target: Element) -> bool:
    segments = [marker for marker in target.find_all("mrk") if marker.attributes.get("mtype") == "seg"]
    return not all(_extract_text(part).strip() for part in segments or [target])


def _read_tmx(root: Element, name: str, settings: Settings) -> list[tuple[str | None, list[Pair]]]:
    @cache
    def match_languages(tags: tuple[str, ...]) -> list[str | None]:
        return [find_closest_language(language, tags) for language in (settings.source, settings.target)]

    rows: list[tuple[str | None, Pair]] = []
    seen_tags: set[str] = set()
    for unit in root.find_all("tu"):
        texts: dict[str, str] = {}
        for variant in unit.iter_elements("tuv"):
            language = variant.attributes.get("xml:lang") or variant.attributes.get("lang", "")
            for segment in variant.iter_elements("seg"):
                texts[language] = unwrap_lines(_extract_text(segment))
        seen_tags.update(texts)
        source, target = (texts.get(tag) if tag else None for tag in match_languages(tuple(texts)))
        props = (prop for prop in unit.iter_elements("prop") if prop.attributes.get("type") == FILE_PROPERTY)
        if source and target:
            rows.append((next((prop.get_text() for prop in props), None), (source, target)))
    if len(seen_tags) > 1 and not all(match_languages(tuple(seen_tags))):
        raise CohesaError(
            f"{name} has the languages {sorted(seen_tags)[:10]}, not {settings.source} and {settings.target}."
            " Use a file for this language pair."
        )
    return [(file, [pair for _, pair in group]) for file, group in groupby(rows, lambda row: row[0])]


def _extract_text(node: Element | TextNode) -> str:
    if isinstance(node, TextNode):
        return node.text
    if node.name in _INLINE_CODES:
        return get_equivalent_text(node)
    is_deleted = node.attributes.get("mtype") == "x-sdl-deleted"
    return "" if is_deleted else "".join(map(_extract_text, node.children))
