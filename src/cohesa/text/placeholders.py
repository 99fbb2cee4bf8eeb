"""Detection and masking of protected text: URLs, paths, placeholders and code."""

import re
from functools import reduce

# Invisible markers that enclose the spans that a file format protects, such as inline code.
PROTECT_START, PROTECT_END = "\ufff9", "\ufffb"
MASK_CODES = range(0x100000, 0x10FFF0)  # private-use code points, in no vocabulary
MASK = f"[{chr(MASK_CODES[0])}-\U0010fff0]"  # matches one of them

_URL_PART = r"(?:[^\s<>\"()\ufff9]|\([^\s<>\"()]{0,200}\))"
MARKED_SPAN = f"{PROTECT_START}[^{PROTECT_START}{PROTECT_END}]*{PROTECT_END}"
_IN_BRACKETS = rf"(?:[^\[\]\n{PROTECT_START}]|{MARKED_SPAN})"
WIKI_LINK = rf"!?\[\[{_IN_BRACKETS}{{1,300}}+\]\]"
# Pandoc syntax. A bracket that is followed by a target or a label is a link.
CITATION = rf"\[(?:[^\s@\[\]\ufff9]{{1,12}}+ ){{0,3}}-?@[\w{{]{_IN_BRACKETS}{{0,300}}+\](?![(\[])"
LINK_TARGET = rf"""\((?:<[^<>\n\ufff9]{{1,300}}>|{_URL_PART}{{1,2000}}+)(?: "[^"\n\ufff9]{{0,200}}")?\)"""
_BALANCED = reduce(  # text with balanced braces
    lambda inner, _: rf"(?:[^{{}}{PROTECT_START}]++|{MARKED_SPAN}|\{{{inner}\}}){{0,200}}+", range(7), ""
)
_EXTENSION = r"\.(?:[a-z][a-z0-9]{1,9}|7z|TXT|PDF|JPE?G|PNG|GIF|EXE|BAT|DLL|ZIP|CSV|DOCX?|XLSX?|MP[34])\b"
_FRAGMENT = r"(?:[#?][\w=&,%-]*\w)?"
_ESCAPED_LETTER = r"\\(?:u00|x)[c-fC-F][0-9a-fA-F]|\\u0[1-5][0-9a-fA-F]{2}"

# These start with a symbol, so one lookahead rejects them all at most offsets.
_SYMBOL_PATTERNS = [
    MARKED_SPAN,
    r"`[^`\n]{1,200}`",
    WIKI_LINK,
    CITATION,
    rf"(?<=\]){LINK_TARGET}",
    r"(?<![\w@])@[A-Za-z]\w*(?:[:./-]\w+)*",  # a citation key or a user name
    rf"\{{(?= *\w+ *, *(?:plural|select|selectordinal) *,){_BALANCED}\}}",  # unless its format has split it
    r"\{\{[^{}\n]{0,200}\}\}|\{%[^{}\n]{0,200}%\}|[$%#]?\{[^{}\s]{0,200}\}",
    r"\{ *\w+ *, *(?:number|date|time|spellout|ordinal|duration) *(?:,[^{}\n\ufff9]{0,200})?\}",  # ICU
    r"(?<!\d)%(?:\d+\$|\(\w+\))?[-+#0]?\d*(?:\.\d+)?(?:ll?|z)?(?:d|[siufgxXcr@](?![a-z]))|(?<!\w)%\d\b",
    r"\$[A-Za-z_]\w*|</?[A-Za-z][\w:-]*/?>",
    r"\x1b\[[0-9;]{0,30}m",  # an ANSI color code
    r"(?<![\w-])--[a-z][\w-]*",  # an option
    r"(?<![\w/.~])(?:(?:~|\.\.?)(?:/[\w.-]*\w)+|(?:/[\w.-]*\w){2,})/?" + _FRAGMENT,  # a path
    rf"(?<![^\s(\"'“‘{PROTECT_END}])(?:\*|/[\w-]++)?(?:{_EXTENSION})+",  # *.txt, .gitignore
    r"\\\\[\w.-]+(?:\\[\w.$-]*\w)+",  # a UNC path
    r"\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|u\{[0-9a-fA-F]{1,6}\}|[0-7]{1,3})",
    # A command such as \times, unless it reads as an escape between two words.
    r"(?:(?<!\S)\\[a-z]{2,}|\\[a-z]{2,}(?=\{)|(?:\\[nrt])+|\\[A-Za-z]+|\\[^\w\s\ufff9\ufffb])",
    f"[{chr(MASK_CODES[0])}-\U0010ffff]",
]
# These start with a word that contains or precedes a symbol.
_WORD_PATTERNS = [
    rf"(?:[a-z][a-z0-9+]{{1,15}}://|www\.|mailto:){_URL_PART}+(?<![.,;:!?'’”»\]])",
    r"(?<![.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    r"[A-Z]:(?:\\[\w.-]*\w)+",  # a Windows path
    rf"(?<![\\-])(?:[\w-]{{1,64}}+[/.]){{0,16}}[\w-]{{2,64}}+{_EXTENSION}{_FRAGMENT}",  # a file name
    r"(?=\w*[^\W_]_+[^\W_])\w+(?:\.\w+)*",  # an identifier
    rf"\w*+(?:(?:{_ESCAPED_LETTER})\w*+)+",
]
PROTECTED = re.compile(
    rf"(?![\w\s])(?:{'|'.join(_SYMBOL_PATTERNS)})|\b(?=[^\W_]*+[_.:@+/\\-]\S)(?=\w)(?:{'|'.join(_WORD_PATTERNS)})"
)


class PlaceholderMasker:
    """`text` has one private-use character per protected span, which the model copies as `<unk>`."""

    def __init__(self, original: str, pattern: re.Pattern[str] = PROTECTED) -> None:
        self._originals: dict[int, str] = {}
        used_codes = set(map(ord, re.findall(MASK, original)))
        unused_codes = (code for code in MASK_CODES if code not in used_codes)

        def mask_match(match: re.Match[str]) -> str:
            if (code := next(unused_codes, None)) is None:
                return match[0]
            self._originals[code] = match[0]
            return chr(code)

        self.text = pattern.sub(mask_match, original)

    def unmask_text(self, translation: str) -> str:
        return translation.translate(self._originals)


def mask_protected(text: str, first: str, fill: str) -> str:
    """Replace each protected span by `first`, padded with `fill` so that offsets are preserved."""
    return PROTECTED.sub(lambda match: first.ljust(len(match[0]), fill), text)


def remove_protected(text: str) -> str:
    return PROTECTED.sub(" ", text)


def strip_protection_markers(text: str) -> str:
    return text.replace(PROTECT_START, "").replace(PROTECT_END, "")
