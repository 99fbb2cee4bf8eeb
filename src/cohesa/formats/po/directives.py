"""Finds format directives, and keeps them valid in a translation."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count, pairwise

from cohesa.formats.icu import ARGUMENT, get_literal_pattern

_PRINTF = (
    r"%(?:\([^()]*\)|\d+\$)?[-+#0'{space}]*+(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?)?)?"
    r"(?:<PRI\w+>|(?:hh|ll|[hlLqjzt](?=[diouxXeEfFgGaAcsn]))?[a-zA-Z@])"
)
_BRACE = r"\$?\{(?:[\w.\[\]]*)(?:![rsa])?(?:[:,](?:[^{}]|\{[^{}]*\})*+)?\}"
_QT = r"%L?(?:\d{1,2}|n)"
_TEMPLATE_VARIABLE = r"\{\{[^{}]*\}\}|%\{\w+\}|\$[A-Za-z_]\w*"
_NUMBERED_PRINTF = {"c", "objc", "php", "perl", "awk", "tcl", "javascript", "java-printf", "ruby"}
_PRINTF_FORMATS = _NUMBERED_PRINTF | {"python", "lua", "gcc-internal", "elisp", "librep"}
_NEEDS_SPACE = re.compile(r"(?a)^%L?\d\0\d|^\$\w+\0\w")  # The next character would extend the directive.
_UNSAFE_APOSTROPHE = re.compile(r"(?<![\w ])'|'(?![\w ])")  # could start an ICU quoted literal
_UNNUMBERED = re.compile(r"%(?![(%m{]|\d+\$|L?\d+$)|\{[!:}]")


class Directives:
    """The directive syntax that an entry's flags declare. Without a format flag, every syntax applies."""

    def __init__(self, flags: frozenset[str]) -> None:
        self.formats = {flag.removeprefix("possible-").removesuffix("-format") for flag in flags}
        self.has_printf = bool(self.formats & _PRINTF_FORMATS)
        self.has_braces = bool(self.formats & {"python-brace", "csharp"})
        self.has_qt = bool(self.formats & {"qt", "qt-plural", "kde"})
        self.doubled_chars = ["%"] * self.has_printf + ["{", "}"] * self.has_braces  # escaped by doubling
        printf = _PRINTF.format(space=" " if self.has_printf else "")
        patterns = [_QT, printf] if self.has_qt else [printf, _QT]
        self.has_icu, self.in_plural = "icu" in self.formats, "icu-plural" in self.formats
        if self.has_icu:
            self.doubled_chars = ["%"] * self.has_printf + ["'"]
            patterns += [get_literal_pattern(self.in_plural), ARGUMENT, *["#"] * self.in_plural]
        self.pattern = "|".join(["%%", *[_TEMPLATE_VARIABLE] * (not self.has_braces), *patterns, _BRACE])

    def find_all(self, message: str) -> list[re.Match[str]]:
        matches = re.finditer(r"\{\{|\}\}|" * self.has_braces + self.pattern, message)
        return [match for match in matches if match[0] not in ("%%", "{{", "}}")]

    def escape(self, text: str) -> str:
        for char in self.doubled_chars:
            text = _UNSAFE_APOSTROPHE.sub("''", text) if char == "'" else text.replace(char, char * 2)
        if self.has_icu:
            text = re.sub(r"[{}#][{}#']*" if self.in_plural else r"[{}][{}']*", r"'\g<0>'", text)
        return re.sub(r"%(?=L?[\dn])", "% ", text) if self.has_qt else text

    def join(self, chunks: Sequence[tuple[str, int | None]], warn: Callable[[str], None]) -> str:
        """Join (text, source offset or None) `chunks`. Positional directives keep their arguments."""
        chunks = [chunk for chunk in chunks if chunk[0]]
        texts = [text for text, _ in chunks]
        for index, ((markup, offset), (next_text, _)) in enumerate(pairwise(chunks)):
            needs_space = offset is not None and _NEEDS_SPACE.search(markup + "\0" + next_text[0])
            texts[index] += " " if needs_space else ""
        positional = [
            (offset, index, match)
            for index, (text, offset) in enumerate(chunks)
            if offset is not None
            for match in self.find_all(text)
            if _UNNUMBERED.match(match[0])
        ]
        ordered = sorted(positional, key=lambda item: item[0])
        if ordered == positional:
            return "".join(texts)
        if all(self._can_number(match[0]) for _, _, match in positional):
            counters = {"%": count(1), "{": count()}
            renamed = {match: _add_number(match[0], counters[match[0][0]]) for _, _, match in ordered}
        else:
            warn("the translation needs its placeholders in another order, but they have no names. Check it.")
            renamed = {slot[2]: item[2][0] for slot, item in zip(positional, ordered)}
        for _, index, match in reversed(positional):
            texts[index] = texts[index][: match.start()] + renamed[match] + texts[index][match.end() :]
        return "".join(texts)

    def _can_number(self, directive: str) -> bool:
        return self.has_braces if directive[0] == "{" else bool(self.formats & _NUMBERED_PRINTF)


def _add_number(directive: str, numbers: Iterator[int]) -> str:
    if directive[0] == "{":
        return re.sub(r"\{(?=[!:}])", lambda _: f"{{{next(numbers)}", directive)
    specifier = re.sub(r"\*", lambda _: f"*{next(numbers)}$", directive[1:])  # The width argument is first.
    return f"%{next(numbers)}${specifier}"
