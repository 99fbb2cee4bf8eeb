"""Preserves links to headings, also from other files: a translated heading gets an anchor with its old ID."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import regex

from cohesa.formats.html.tokens import iter_tokens
from cohesa.formats.markdown.blocks import INLINE_KINDS, Block, Edit
from cohesa.formats.markdown.parser import Environment, parse_inline
from cohesa.text.placeholders import WIKI_LINK

_HTML_HEADINGS = {f"h{level}" for level in range(1, 7)}
_EXPLICIT_ID = re.compile(r"[ \t]*\{[^{}\n]*#")
_DEFINED_ID = re.compile(r"""<\w[^<>]*?\s(?:id|name)=["']?([^\s"'<>]+)|\{:? *#([^\s{}]+)""")
_FRAGMENT = re.compile(r"""(?:\]\(<?|\]: *|href=["']?)#([^\s"'<>()]+)""")
_WIKI_HEADING = re.compile(r"!?\[\[(?P<page>[^#|]*)(?<!\.pdf)#(?P<heading>[^#|^][^#|]*?)(?:\||\]\]$)")


class Heading(NamedTuple):
    text: str
    end: int  # file offset of the end of its content
    has_id: bool


def find_headings(text: str, blocks: Iterable[Block], environment: Environment) -> Iterator[Heading]:
    for block in blocks:
        if block.kind == "html":
            yield from _find_html_headings(block)
        elif block.kind in ("heading", "underlined"):
            end = block.get_file_offset(len(block.content))
            has_id = bool(_EXPLICIT_ID.match(text, end))
            yield Heading(_get_visible_text(block.content, environment), end, has_id)


def repair_links(
    text: str, blocks: list[Block], headings: Iterable[Heading], environment: Environment, warnings: list[str]
) -> list[Edit]:
    """Return edits to the translated `text`, given the source's `headings`. Broken links go to `warnings`."""
    pairs = list(zip(headings, find_headings(text, blocks, environment)))
    renamed = {old.text.casefold(): new for old, new in reversed(pairs) if old.text != new.text}
    anchors = {anchor[0]: anchor for anchor in _create_anchors(text, blocks, pairs)}
    edits: list[Edit] = []
    for block in (block for block in blocks if block.kind in INLINE_KINDS):
        for page, target, start in _find_wiki_headings(block, environment):
            if page:
                line_number = block.get_line_number(start)
                link = f"[[{page}#{target}]]"
                warnings.append(f"line {line_number}: update the heading in {link} if {page} is translated.")
            elif heading := renamed.get(target.casefold()):
                # A wiki link matches the source of its heading, which an anchor would change.
                anchors.pop(heading.end, None)
                new_target = " ".join(re.sub(r"[\[\]#|^]", " ", heading.text).split())
                edits.append(block.create_file_edit(start, start + len(target), new_target))
    return [*edits, *anchors.values()]


def _create_anchors(text: str, blocks: list[Block], pairs: list[tuple[Heading, Heading]]) -> Iterator[Edit]:
    """Yield insertions into the translated file `text`. `pairs` holds (source, translated) headings."""
    pairs = [(old, new) for old, new in pairs if not old.has_id]
    defined_ids = {"".join(ids) for block in blocks for ids in _DEFINED_ID.findall(block.content)}
    old_ids, new_ids = (_list_ids([pair[side].text for pair in pairs]) for side in (0, 1))
    generated_ids = {slug_id for ids in old_ids for slug_id in ids}
    # Other generators treat digits and punctuation differently; infer their IDs from this file's links.
    linked_ids: dict[str, list[str]] = {}
    for fragment in dict.fromkeys(map(unquote, _FRAGMENT.findall(text))):
        if fragment not in generated_ids and re.fullmatch(r"[\w.:-]+", fragment):
            linked_ids.setdefault(_get_letters(fragment), []).append(fragment)
    for (old, new), source_ids, target_ids in zip(pairs, old_ids, new_ids):
        changed_ids = [old_id for old_id, new_id in zip(source_ids, target_ids) if old_id != new_id]
        if new.text != old.text:
            changed_ids += linked_ids.pop(_get_letters(old.text), [])
        missing_ids = (old_id for old_id in dict.fromkeys(changed_ids) if old_id not in defined_ids)
        anchors = "".join(f'<a id="{old_id}"></a>' for old_id in missing_ids if old_id)
        slug = _slugify_github(new.text)
        # GitHub turns the space into a hyphen, so the new ID does not shadow another heading's.
        is_duplicate = slug != _slugify_github(old.text) and slug in generated_ids
        if anchors:
            yield new.end, new.end, " " * is_duplicate + anchors


def _find_wiki_headings(block: Block, environment: Environment) -> Iterator[tuple[str, str, int]]:
    """Yield the page, the heading and the heading's offset in the block, for each `[[page#heading]]`."""
    for token, start, _ in parse_inline(block.content, environment) if "[[" in block.content else ():
        is_verbatim = token.type == "code_inline" and not token.markup
        is_wiki_link = is_verbatim and re.fullmatch(WIKI_LINK, token.content)
        if is_wiki_link and (link := _WIKI_HEADING.match(token.content)):
            yield link["page"], link["heading"], start + link.start("heading")


def _find_html_headings(block: Block) -> Iterator[Heading]:
    offset, has_id = 0, False
    parts: list[str] | None = None
    for token in iter_tokens(block.content, is_xml=False):
        if token.name in _HTML_HEADINGS and token.kind == "start":
            parts, has_id = [], "id" in token.attributes
        elif token.name in _HTML_HEADINGS and parts is not None:
            yield Heading("".join(parts), block.get_file_offset(offset), has_id)
            parts = None
        elif parts is not None:
            parts.append(token.text)
        offset += len(token.source)


def _get_visible_text(content: str, environment: Environment) -> str:
    parts, image_depth = [], 0
    for token, _, _ in parse_inline(content, environment):
        image_depth += token.nesting * (token.tag == "img")
        if not image_depth and token.type != "html_inline":
            parts.append(token.content)
    return "".join(parts)


def _get_letters(text: str) -> str:
    return "".join(filter(str.isalpha, text)).casefold()


def _list_ids(texts: Sequence[str]) -> list[tuple[str, str]]:
    """Return the IDs that GitHub and MkDocs generate for each heading."""
    github_ids = _deduplicate_slugs(texts, _slugify_github, "-")
    return list(zip(github_ids, _deduplicate_slugs(texts, _slugify_mkdocs, "_")))


def _deduplicate_slugs(texts: Iterable[str], slugify: Callable[[str], str], separator: str) -> Iterator[str]:
    counts: Counter[str] = Counter()
    used: set[str] = set()
    for base in map(slugify, texts):
        slug = base
        while slug in used:
            counts[base] += 1
            slug = f"{base}{separator}{counts[base]}"
        used.add(slug)
        yield slug


def _slugify_github(text: str) -> str:
    return regex.sub(r"[^\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc} -]", "", text.lower()).replace(" ", "-")


def _slugify_mkdocs(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", letters).strip().lower())
