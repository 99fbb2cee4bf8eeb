"""HTML and XHTML. A page is one document, and translations are spliced into its source."""

from cohesa.formats.document import ParsedFile, Settings
from cohesa.formats.html.encoding import decode_html
from cohesa.formats.html.page import Page
from cohesa.formats.html.tokens import PROLOG


def read_html(data: bytes, name: str, settings: Settings) -> ParsedFile:
    return parse_html(decode_html(data, name), name, settings)


def parse_html(source: str, name: str, settings: Settings) -> ParsedFile:
    is_xml = bool(PROLOG.match(source)) or name.lower().endswith((".xhtml", ".xht"))
    page = Page(source, name, settings, is_xml)
    return ParsedFile([page.segments], page.write)
