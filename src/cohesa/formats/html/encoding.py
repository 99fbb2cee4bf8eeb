"""Decodes a page in its declared encoding."""

import codecs
import re
from itertools import islice

import webencodings

from cohesa.errors import CohesaError
from cohesa.formats.html.tokens import Token, iter_tokens
from cohesa.text.files import MAX_FILE_BYTES, decode_text_with_bom

PRESCAN_BYTES = 20_000  # searched for a declaration; the HTML standard requires only 1,024
_ENCODING_DECLARATION = re.compile(r"""\b(?:charset|encoding)\s*+=\s*+["']?\s*+([\w.:-]++)""", re.IGNORECASE)


def decode_html(data: bytes, name: str, is_xml: bool = False) -> str:
    """Decode by the byte order mark, else by the declaration, else as UTF-8. A UTF-8 BOM stays in the text.

    With `is_xml`, only the XML declaration counts, and <meta> elements are ignored.
    """
    tokens = islice(iter_tokens(data[:PRESCAN_BYTES].decode("latin-1"), is_xml=False), 1 if is_xml else None)
    labels = (match[1] for match in map(find_declaration, tokens) if match)
    encoding = next(filter(None, map(webencodings.lookup, labels)), webencodings.UTF8)
    if encoding.name.startswith("utf") or data.startswith(codecs.BOM_UTF8) or len(data) > MAX_FILE_BYTES:
        return decode_text_with_bom(data, name)
    _check_not_utf8(data, name, encoding.name)
    try:
        return webencodings.decode(data, encoding, errors="strict")[0]
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise CohesaError(
            f"{name}, line {line_number}: byte 0x{error.object[error.start]:02X} is not valid "
            f"{encoding.name}, which the page declares. Retype that character, or correct the declaration."
        ) from error


def _check_not_utf8(data: bytes, name: str, declared: str) -> None:
    """A single-byte encoding accepts UTF-8 without an error, and garbles each multi-byte character."""
    text = data.decode("utf-8", "replace")
    non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
    if non_ascii_count and non_ascii_count >= 2 * text.count("\ufffd"):
        raise CohesaError(f"{name} declares {declared}, but is saved as UTF-8. Make it declare UTF-8.")


def find_declaration(token: Token) -> re.Match[str] | None:
    """Return a match in `token.source` whose group 1 is the declared encoding, if there is one."""
    has_charset = "charset" in token.attributes or token.get_keyword("http-equiv") == "content-type"
    is_declaration = token.name == "?xml" or (token.name == "meta" and has_charset)
    return _ENCODING_DECLARATION.search(token.source) if is_declaration else None
