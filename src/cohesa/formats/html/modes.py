"""Assigns a `Mode` to each token. The HTML5 tree builder determines the extent of unclosed elements."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from turbohtml import Comment, Element, Node, Text, parse

from cohesa.errors import CohesaError
from cohesa.formats.html.tokens import SVG_TEXT_ELEMENTS, VOID_ELEMENTS, Mode, Token, iter_tokens
from cohesa.formats.xml_languages import is_confirmed, is_mislabelled, is_other_language, is_same_language

MAX_DEPTH = 500  # Like browsers, the tree builder flattens elements deeper than 512.
CODE_ELEMENTS = {"code", "kbd", "listing", "pre", "ruby", "samp", "textarea", "tt", "var", "xmp"}
HIDDEN_ELEMENTS = {"math", "metadata", "rp", "rt", "script", "style"}


class _State(NamedTuple):
    is_excluded: bool = False
    is_code: bool = False
    is_hidden: bool = False
    in_svg: bool = False
    in_svg_text: bool = False
    language_index: int | None = None  # of the token whose `lang` applies


def set_modes(tokens: list[Token], name: str, source: str, default_language: str = "") -> None:
    """`default_language` is the tag of the publication that the page belongs to, if any."""
    states = dict(_find_states(tokens, name))
    foreign = _find_foreign(tokens, states, source, default_language)
    for index, state in states.items():
        _apply_state(tokens[index], state, state.is_excluded or state.language_index in foreign)


def is_translated(start_tag: str, text: str, source: str) -> bool:
    """Return True if `text` would be translated as the content of the element that `start_tag` opens."""
    tokens = [*iter_tokens(start_tag, is_xml=False), Token("text", text, text=text)]
    set_modes(tokens, "", source)
    return tokens[-1].mode == Mode.TRANSLATED


def _find_states(tokens: list[Token], name: str) -> Iterator[tuple[int, _State]]:
    """Yield the index of each token, with the state of the element that it belongs to."""
    skeleton = "".join(_format_skeleton(token, index) for index, token in enumerate(tokens))
    stack: list[tuple[Node, _State, int]] = [(parse("<!DOCTYPE html>" + skeleton), _State(), 0)]
    while stack:
        node, state, depth = stack.pop()
        if isinstance(node, Comment):
            token = tokens[index := int(node.data)]
            if token.name in VOID_ELEMENTS:  # Its marker is a sibling, not a child.
                language_index = index if _has_language(token) else None
                state = _enter_element(state, token.name, _get_translate_value(token), language_index)
            yield index, state
        elif isinstance(node, Text):  # In raw text elements, markers are not parsed as comments.
            yield from ((int(marker.partition("-")[0]), state) for marker in node.data.split("<!--")[1:])
        else:
            if depth > MAX_DEPTH:
                raise CohesaError(f"{name} nests elements over {MAX_DEPTH} deep. Close the open tags.")
            if isinstance(node, Element):
                language_index = int(value) if (value := node.attr("lang")) else None
                state = _enter_element(state, node.tag, node.attr("translate"), language_index)
            stack += [(child, state, depth + 1) for child in node.children]


def _find_foreign(tokens: list[Token], states: dict[int, _State], source: str, default_tag: str) -> set[int]:
    """Return the indices of the tokens whose `lang` marks their text as not being in `source`."""
    parts = defaultdict[int, list[str]](list)
    for index, state in states.items():
        if state.language_index is not None:
            parts[state.language_index].append(tokens[index].text)
    tags = {i: tokens[i].get_keyword("xml:lang") or tokens[i].get_keyword("lang") for i in parts}
    has_source_tag = any(is_same_language(tag, source) for tag in tags.values())
    texts = defaultdict[str, dict[int, str]](dict)
    for index, tag in tags.items():
        if is_other_language(tag, source):
            texts[tag][index] = " ".join(parts[index])

    foreign = set()
    for tag, elements in texts.items():
        is_unreliable = is_mislabelled(" ".join(elements.values()), tag, source)
        # A root tag is often a wrong template default, so the source language overrides it.
        is_default = not has_source_tag and not is_other_language(default_tag, tag)
        for index, text in elements.items():
            if tokens[index].name in ("html", "body"):
                is_foreign = not is_default and is_confirmed(text, tag, source)
            elif is_unreliable:
                is_foreign = is_confirmed(text, tag, source)
            else:
                is_foreign = not is_mislabelled(text, tag, source)
            if is_foreign:
                foreign.add(index)
    return foreign


def _has_language(token: Token) -> bool:
    return "lang" in token.attributes or "xml:lang" in token.attributes


def _format_skeleton(token: Token, index: int) -> str:
    """Return the bare tag of `token`, and a comment with `index` that is parsed into the token's element."""
    marker = f"<!--{index}-->"
    if token.kind == "end":
        return f"{marker}</{token.name}>"
    if token.kind not in ("start", "empty"):
        return "x" + marker if token.text.strip() else marker
    translate = _get_translate_value(token)
    tag = f"<{token.name} translate={translate} " if translate else f"<{token.name}"
    tag += f" lang={index} " if _has_language(token) else ""
    if token.kind == "empty" and token.name not in VOID_ELEMENTS:
        return f"{tag}>{marker}</{token.name}>"
    return tag + ("/>" if token.source.endswith("/>") else ">") + marker  # "/>" is significant in SVG.


def _get_translate_value(token: Token) -> str | None:
    value = token.get_keyword("translate")
    if value == "no" or "notranslate" in token.get_keyword("class").split():
        return "no"
    return "yes" if "translate" in token.attributes and value in ("yes", "") else None


def _enter_element(state: _State, name: str, translate: str | None, language_index: int | None) -> _State:
    is_svg_text = state.in_svg and name.rpartition(":")[2].lower() in SVG_TEXT_ELEMENTS
    return _State(
        is_excluded=translate == "no" or (state.is_excluded and translate != "yes"),
        is_code=translate != "yes" and (state.is_code or name in CODE_ELEMENTS),
        is_hidden=state.is_hidden or name in HIDDEN_ELEMENTS,
        in_svg=state.in_svg or name == "svg",
        in_svg_text=is_svg_text or (state.in_svg_text and name != "svg"),
        language_index=state.language_index if language_index is None else language_index,
    )


def _apply_state(token: Token, state: _State, is_excluded: bool) -> None:
    token.has_labels = not (is_excluded or state.is_hidden)
    mode = Mode.PROTECTED if is_excluded or state.is_code else token.mode  # PROTECTED for custom entities
    mode = Mode.HIDDEN if state.is_hidden else mode
    token.mode = Mode.HIDDEN if state.in_svg else mode
    token.svg_mode = mode if state.in_svg_text else None
