"""Mock translators that satisfy the contract of `formats.document.Text`, and nothing more."""

from cohesa.formats.document import Segment, Settings, Span, Text
from cohesa.pipeline.segment import SplitSegment

SETTINGS = Settings("en", "de")
ADVERSARIAL_WORDS = [
    "Wort",
    "Öl",
    "京都",
    "😀",
    "<b>",
    "</p>",
    "&amp;",
    "&",
    "]]>",
    "-->",
    "{\\i1}",
    "\\N",
    "\\",
]
ADVERSARIAL_WORDS += ['"', "'", "*", "_", "`", "[a](b)", "#", "-", "1.", ">", "|", "=", "%s", "<!--"]
ADVERSARIAL_WORDS += ["00:00:01,000", "sehr" * 15]


def run_format(read, data, translate, name="file", settings=SETTINGS):
    parsed = read(data, name, settings)
    return parsed.write([translate(segment.source) for document in parsed.documents for segment in document])


def identity(source):
    return source


def project_spans(source, translation):
    """Return `translation` with the spans of the one-sentence `source`, aligned in the same word order."""
    return SplitSegment(Segment(source, "line 1"), SETTINGS).build_translation([translation], {})


def to_uppercase(source):
    """Uppercase the ASCII letters outside protected spans, which preserves all offsets."""
    protected = {
        offset for span in source.spans if span.is_protected for offset in range(span.start, span.end)
    }
    letters = (
        char.upper() if char.isascii() and offset not in protected else char
        for offset, char in enumerate(source.text)
    )
    return Text("".join(letters), source.spans)


def randomize_text(source, rng, words=ADVERSARIAL_WORDS):
    """Return random `words`, with the spans of `source` in random order. A span may become empty."""
    text, spans = "", list(source.spans)

    def append_content(parent):
        nonlocal text
        children = [index for index, span in enumerate(source.spans) if span.parent == parent]
        parts = children + [None] * rng.randint(parent is None, 4)
        rng.shuffle(parts)
        for index in parts:
            span = None if index is None else source.spans[index]
            if text.strip() and not text.endswith(" ") and (not span or span.start < span.end):
                text += rng.choice([" ", " ", ""])
            start = len(text)
            if not span:
                text += rng.choice(words)
            elif span.is_protected or span.start == span.end:
                text += source.text[span.start : span.end]
                if not span.is_protected:
                    set_point_offsets(index, start)
            else:
                append_content(index)
            if span:
                spans[index] = Span(start, len(text), span.parent, span.is_protected)

    def set_point_offsets(parent, offset):
        for index, span in enumerate(source.spans):
            if span.parent == parent:
                spans[index] = span._replace(start=offset, end=offset)
                set_point_offsets(index, offset)

    append_content(None)
    text += "" if text == text.rstrip() else rng.choice(words)
    return Text(text, tuple(spans))
