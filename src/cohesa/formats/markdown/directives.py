"""Directive lines of static site generators. Only a directive's title is translated."""

import re

_TYPES = "admonition|attention|caution|danger|dropdown|error|hint|important|note|seealso|tip|warning"
_INDENTED = r"(?:!!!|\?\?\?\+?) ?[\w-]++(?:(?: ++[\w-]++)*+(?: ++\".*\")? *$| ++[A-Z])|===[!+]* +\".*\" *$"
_FENCED = rf"(?:`{{3,}}+|~{{3,}}+) ?(?:\{{(?:{_TYPES})\}}|ad-[a-z]+)"

INDENTED_ADMONITION, FENCED_ADMONITION = re.compile(_INDENTED), re.compile(_FENCED)
DIRECTIVE = re.compile(
    r":::|///(?: |/|$)|\[TOC\]\s*$|-+8<-+(?: |$)|\*\[[^\[\]]+\]:"
    r"|(?:(?:\{[%:][^{}]*+\}|\{\{[<%][^{}]*+\}\})\s*+)++$"
)
API_REFERENCE = re.compile(r"::: +\w+(?:\.\w+)+ *$")  # of mkdocstrings; YAML options follow it
OPTION = re.compile(r":(?:animate|class|collapsible|color|icon|name|open):(?: +[a-z][\w -]*)?$")  # in MyST
ALERT = re.compile(r"\[!\w+\][-+]?(?:[ \t]+|$)")

# Group 1 is the title. The first pattern that matches applies.
_TITLES = [
    re.compile(pattern)
    for pattern in (
        r'(?:!!!|\?\?\?|===)[^"]*+"(.*)" *$',  # MkDocs
        r"(?:!!!|\?\?\?\+?) ?[\w-]++ ++([A-Z].*)",
        r':::.*?\btitle="([^"]*+)"',  # Quarto
        r":::++ *+[\w-]++\[(.*)\]",  # Docusaurus
        r":::++ *+[\w-]++ ++([^\s{:][^{]*)",  # VitePress
        rf"(?:```++|~~~++|:::++) ?\{{(?:{_TYPES})\}} ++(.+)",  # MyST
        r"///++ *+[\w-]++ *+\| *+(.+)",  # PyMdown
        r'\{\{[<%].*?\b(?:title|caption|alt)="([^"]*+)"',  # Hugo
        r"\*\[[^\[\]]+\]: *+(.+)",  # an abbreviation
        rf"{ALERT.pattern}(.+)",
    )
]


def find_title(line: str) -> tuple[int, int] | None:
    """Return the range of the title in the directive `line`."""
    return next((match.span(1) for pattern in _TITLES if (match := pattern.match(line))), None)
