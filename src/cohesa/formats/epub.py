"""EPUB 2 and 3. The title, the spine and the tables of contents form one document."""

import posixpath
from collections.abc import Mapping, Sequence
from html.entities import html5
from urllib.parse import unquote

from cohesa.errors import CohesaError
from cohesa.formats.archive import read_archive, write_archive
from cohesa.formats.document import Edit, OutputFile, ParsedFile, Segment, Settings, Text, splice
from cohesa.formats.html.encoding import decode_html
from cohesa.formats.html.page import Page
from cohesa.formats.html.passage import collapse_whitespace
from cohesa.formats.xml import Element, Tree, escape, parse_xml
from cohesa.formats.xml_languages import is_foreign_text, is_same_language

CONTAINER_PATH, ENCRYPTION_PATH = "META-INF/container.xml", "META-INF/encryption.xml"
FONT_OBFUSCATION = {"http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC"}
XHTML, HTML, NCX = "application/xhtml+xml", "text/html", "application/x-dtbncx+xml"
SVG = "image/svg+xml"


def read_epub(data: bytes, name: str, settings: Settings) -> ParsedFile:
    book = _Book(read_archive(data, name), name)
    book.check_no_drm()
    parts = book.read_parts(settings)
    segments = [
        segment._replace(location=f"{path}, {segment.location}")
        for path, part in parts.items()
        for segment in part.segments
    ]

    def write(translations: Sequence[Text]) -> OutputFile:
        remaining = iter(translations)
        files = {path: part.write([next(remaining) for _ in part.segments]) for path, part in parts.items()}
        warnings = [f"{path}, {warning}" for path, output in files.items() for warning in output.notes]
        return OutputFile(write_archive(data, {path: file.data for path, file in files.items()}), warnings)

    return ParsedFile([segments], write)


class _PlainTextPart:
    """The package document or the NCX: the elements named `tag_name` contain plain text to translate."""

    def __init__(self, tree: Tree, tag_name: str, settings: Settings) -> None:
        self.tree, self.settings = tree, settings
        self.nodes: list[Element] = []
        self.segments: list[Segment] = []
        for element in tree.root.find_all(tag_name):
            text, tag = (
                collapse_whitespace(element.get_text()).strip(),
                element.attributes.get("xml:lang", ""),
            )
            is_plain_text = text and not any(element.iter_elements())
            if is_plain_text and not is_foreign_text(element.get_text(), tag, settings.source):
                self.nodes.append(element)
                self.segments.append(Segment(Text(text), f"line {element.line}"))

    def write(self, translations: Sequence[Text]) -> OutputFile:
        source, target = self.settings.source, self.settings.target
        edits: list[Edit] = [
            (element.inner_start, element.inner_end, escape(translation.text))
            for element, segment, translation in zip(self.nodes, self.segments, translations, strict=True)
            if translation != segment.source
        ]
        languages = list(self.tree.root.find_all("language"))
        # If no dc:language matches the source language, the first is a wrong template default.
        matching = [element for element in languages if is_same_language(element.get_text().strip(), source)]
        edits += (self.tree.replace_content(element, target) for element in matching or languages[:1])
        for node in self.tree.root.walk():
            if isinstance(node, Element) and is_same_language(node.attributes.get("xml:lang", ""), source):
                edits.append(self.tree.set_attributes(node, {"xml:lang": target}))
        return OutputFile(splice(self.tree.source, sorted(edits)).encode())


class _Book:
    def __init__(self, files: Mapping[str, bytes], name: str) -> None:
        self.files, self.name = files, name

    def check_no_drm(self) -> None:
        if ENCRYPTION_PATH not in self.files:
            return
        methods = self._parse_file(ENCRYPTION_PATH).root.find_all("EncryptionMethod")
        if any(method.attributes.get("Algorithm") not in FONT_OBFUSCATION for method in methods):
            raise CohesaError(f"{self.name} is encrypted with DRM. Use a DRM-free copy.")

    def read_parts(self, settings: Settings) -> dict[str, Page | _PlainTextPart]:
        """Return the translatable parts by path, in reading order."""
        rootfile = next(self._parse_file(CONTAINER_PATH).root.find_all("rootfile"), None)
        if not rootfile or "full-path" not in rootfile.attributes:
            raise self._build_error(f"{CONTAINER_PATH} names no package file")
        package_path = self._resolve_path("", rootfile.attributes["full-path"])
        package = self._parse_file(package_path)
        items = [item.attributes for item in package.root.find_all("item")]
        items_by_id = {item.get("id"): item for item in items}
        references = (reference.attributes.get("idref") for reference in package.root.find_all("itemref"))
        spine = [items_by_id[reference] for reference in references if reference in items_by_id]
        if not spine:
            raise self._build_error(f"{package_path} lists no chapters")
        language = next((element.get_text().strip() for element in package.root.find_all("language")), "")
        parts: dict[str, Page | _PlainTextPart] = {package_path: _PlainTextPart(package, "title", settings)}
        for index, item in enumerate(spine + items):
            path = self._resolve_path(posixpath.dirname(package_path), item.get("href", ""))
            media_type = item.get("media-type")
            if path in parts or (path not in self.files and index >= len(spine)):
                continue
            if media_type == NCX:
                parts[path] = _PlainTextPart(self._parse_file(path), "text", settings)
            elif media_type in (XHTML, HTML) or (media_type == SVG and index < len(spine)):
                name = f"{self.name}: {path}"
                text = decode_html(self._read_file(path), name, is_xml=True)
                parts[path] = Page(text, name, settings, is_xml=True, default_language=language)
        return parts

    def _resolve_path(self, directory: str, href: str) -> str:
        path = posixpath.normpath(posixpath.join(directory, href))  # Some writers do not URL-encode.
        return path if path in self.files else unquote(path.partition("#")[0]).lstrip("/")

    def _read_file(self, path: str) -> bytes:
        if path not in self.files:
            raise self._build_error(f"{path!r} is missing")
        return self.files[path]

    def _parse_file(self, path: str) -> Tree:
        return parse_xml(self._read_file(path), f"{self.name}: {path}", html5)

    def _build_error(self, cause: str) -> CohesaError:
        return CohesaError(f"{self.name} is not a valid EPUB: {cause}. Copy or export the book again.")
