"""ASS override tags. They set state; two blocks that set and reset the same property form a style."""

import re

from cohesa.formats.subtitles.glyphs import GENERIC, KARAOKE, GlyphBuilder, Style

# A drawing, from \p1 through \p0, is a single token.
_DRAWING = r"\{(?=[^{}]*\\p[1-9])(?![^{}]*\\p0)[^{}]*\}.*?(?:\{(?=[^{}]*\\p0)[^{}]*\}|$)"
_TOKEN = re.compile(rf"({_DRAWING}|(?<!\\)\{{[^{{}}]*\}}|\\N)")
_TAG = re.compile(r"\\[^\\(}]*(?:\([^)]*\)?)?")
_INLINE = re.compile(
    r"\\(?:([ibus]|fs|fsc[xy]|fsp|bord|shad)[-\d.]*|1?(c|[234]c|alpha)[&H\dA-Fa-f]*|(fn).*)\s*"
)
_KARAOKE = re.compile(r"\\(?:k[fot]?|K)\d")
_ENABLE_TAGS = ("i1", "b1", "u1", "s1")
_RESET = r"{\r}"
_UNESCAPES = {r"\h": "\xa0", r"\n": " ", r"\{": "{", r"\}": "}"}
_ESCAPED = re.compile(r"\\[hn{}]")
# Few players support \{ and none supports \\, so use homoglyphs and a word joiner.
_ESCAPES = str.maketrans({"{": "｛", "}": "｝", "\xa0": r"\h"})
_BACKSLASH = re.compile(r"\\(?=[Nnh]|$)")


def escape_text(text: str) -> str:
    return _BACKSLASH.sub("\\\\\u2060", text).translate(_ESCAPES)


def add_text(builder: GlyphBuilder, text: str) -> None:
    parts = _TOKEN.split(text)
    nonblank = [index for index in range(0, len(parts), 2) if parts[index].strip()] or [0]
    block_indices = (index for index in range(1, len(parts), 2) if parts[index][0] == "{")
    blocks = {index: _get_properties(parts[index]) for index in block_indices}
    closers = _find_closers(parts, blocks)
    openers: dict[int, list[int]] = {}
    for index, part in enumerate(parts):
        if index % 2 == 0:
            builder.add_text(_ESCAPED.sub(lambda match: _UNESCAPES[match[0]], part))
        elif index in openers:
            for opener in openers[index]:
                builder.close_style(opener)
        elif index not in blocks and nonblank[0] < index < nonblank[-1]:  # An outer \N only moves the text.
            builder.add_text("\n")
        elif properties := _get_span_properties(index, closers.get(index), parts, blocks, nonblank):
            tags = [tag for tag in _TAG.findall(part) if _get_property(tag) in properties]
            if properties != blocks[index]:  # Other tags, such as \pos, apply to the whole event.
                builder.add_marker(_remove_tags(part, tags), _get_marker_kind(part))
            closer = closers.get(index)
            closing = _create_reset_block(tags) if closer is None or closer in openers else parts[closer]
            builder.open_style(index, Style("{" + "".join(tags) + "}", closing))
            openers.setdefault(closer or -1, []).append(index)
        else:
            builder.add_marker(part, _get_marker_kind(part))


def _get_marker_kind(block: str) -> str:
    return KARAOKE if _KARAOKE.search(block) else GENERIC


def _get_property(tag: str) -> str:
    """Return the property that `tag` sets, or "" if it cannot apply to a span."""
    match = _INLINE.fullmatch(tag)
    return match[1] or match[2] or match[3] if match else ""


def _get_properties(block: str) -> set[str]:
    tags = _TAG.findall(block)
    has_only_tags = "".join(tags) == block[1:-1] and tags
    return set(map(_get_property, tags)) | (set() if has_only_tags else {""})


def _find_closers(parts: list[str], blocks: dict[int, set[str]]) -> dict[int, int]:
    """Map each block's index to that of the next block that changes one of its properties."""
    closers: dict[int, int] = {}
    next_index: dict[str, int] = {}
    for index, properties in reversed(blocks.items()):
        if indices := [next_index[key] for key in (properties - {""}) | {"r"} if key in next_index]:
            closers[index] = min(indices)
        next_index |= dict.fromkeys(["r"] if r"\r" in parts[index] else properties, index)
    return closers


def _get_span_properties(
    index: int, closer: int | None, parts: list[str], blocks: dict[int, set[str]], nonblank: list[int]
) -> set[str]:
    """Return the properties that the block at `index` sets for a span; empty if it is only a marker."""
    properties = blocks.get(index, {""})
    if index > nonblank[-1] or (index < nonblank[0] and (closer is None or closer > nonblank[-1])):
        return set()
    if closer is None or parts[closer] == _RESET:
        return set() if "" in properties else properties
    reset = blocks[closer]
    return reset if "" not in reset and reset <= properties and "}" not in parts[index][:-1] else set()


def _remove_tags(block: str, tags: list[str]) -> str:
    excluded = set(tags)
    return _TAG.sub(lambda tag: "" if tag[0] in excluded else tag[0], block)


def _create_reset_block(tags: list[str]) -> str:
    """Return a block that resets `tags`. A tag without a value restores the event's style."""
    resets = (tag[:2] + "0" if tag[1:] in _ENABLE_TAGS else "\\" + _get_property(tag) for tag in tags)
    return "{" + "".join(resets) + "}"
