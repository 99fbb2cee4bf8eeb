"""Drop caps: spans that cover only the first letter of a paragraph and the punctuation before it."""

import regex

from cohesa.formats.document import Span, Text

# Group 1 is the letter: one grapheme cluster, so that combining marks stay attached.
INITIAL_LETTER = regex.compile(r"[^\p{L}\p{N}]{0,4}+(?=[\p{L}\p{N}])(\X)")


def covers_initial(text: str, span: Span) -> bool:
    """Return True if `text` starts with a letter that is not lowercase, and `span` covers no other."""
    initial = INITIAL_LETTER.match(text)
    if not initial or span.is_protected or not span.start <= initial.start(1) < initial.end() == span.end:
        return False
    return initial[1][0].isalpha() and not initial[1].islower()


def find_drop_caps(source: Text) -> set[int]:
    """Return the indices of the nested spans that form the drop cap of `source`, if it has one."""
    text, spans = source
    ends = {
        index: span.end
        for index, span in enumerate(spans)
        # A span that ends inside the first word needs no flag from its format.
        if span.is_drop_cap or (text[span.end : span.end + 1].isalpha() and covers_initial(text, span))
    }
    cap_end = min(ends.values(), default=0)
    if any(span.is_protected and span.start < cap_end for span in spans):
        return set()
    return {index for index, end in ends.items() if end == cap_end}
